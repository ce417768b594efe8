"""What every command gives: rows of plain values, and the names in them."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from monster.errors import SettingsError
from monster.suggestions import close_matches, did_you_mean

Row = dict[str, Any]
_MOST_SUGGESTIONS = 5
# If nothing is like an unknown name, a message lists all names, as long as there are no more than this.
_LISTED_IN_FULL = 12


class Rows(NamedTuple):
    """`fields` are known even when there is no row."""

    fields: Sequence[str]
    rows: Iterable[Row]


def natural(name: str) -> tuple[list[Any], str]:
    """A sort key that puts cpu-9 before cpu-10."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], name


def percent(part: float | None, whole: float | None) -> float | None:
    return round(100 * part / whole, 2) if whole and part is not None else None


def split_list(text: str | None) -> list[str] | None:
    if text is None:
        return None
    if not (names := [name for part in text.split(",") if (name := part.strip())]):
        raise SettingsError("a filter is empty: give it a name, or leave it out")
    return names


def near_matches(name: str, known: Collection[str]) -> str:
    """The end of a sentence that says `name` is unknown."""
    matches = close_matches(name, known, most=_MOST_SUGGESTIONS)
    if name and not matches:
        matches = [each for each in known if name.lower() in each.lower()][:_MOST_SUGGESTIONS]
    if 0 < len(known) <= _LISTED_IN_FULL:
        return did_you_mean(matches, otherwise=f"there are {', '.join(sorted(known, key=natural))}")
    return did_you_mean(matches)


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(f"there is no {kind} {name!r}{near_matches(name, known)}")
