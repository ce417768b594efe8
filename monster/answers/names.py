"""Splits, sorts and checks the names that users give, such as those of nodes and partitions."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from monster.errors import SettingsError
from monster.suggestions import close_matches, did_you_mean

_MOST_SUGGESTIONS = 5
# If nothing is like an unknown name, a message lists all names, as long as there are no more than this.
_LISTED_IN_FULL = 12


def natural_key(name: str) -> tuple[list[Any], str]:
    """Returns a sort key that puts cpu-9 before cpu-10."""
    # Text and numbers take turns, with text first.
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name


def split_names(text: str | None) -> list[str] | None:
    """Splits a flag's value at its commas. None, for a flag that was not given, stays None."""
    if text is None:
        return None
    names = [part.strip() for part in text.split(",") if part.strip()]
    if not names:
        raise SettingsError("a filter is empty: give it a name, or leave it out")
    return names


def suggest_names(name: str, known: Collection[str]) -> str:
    """Returns the end of a sentence that says that `name` is unknown."""
    matches = close_matches(name, known, most=_MOST_SUGGESTIONS)
    if name and not matches:
        matches = [each for each in known if name.lower() in each.lower()][:_MOST_SUGGESTIONS]
    if 0 < len(known) <= _LISTED_IN_FULL:
        return did_you_mean(matches, otherwise=f"there are {', '.join(sorted(known, key=natural_key))}")
    return did_you_mean(matches)


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(f"there is no {kind} {name!r}{suggest_names(name, known)}")
