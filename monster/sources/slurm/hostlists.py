"""Slurm host lists such as ``cpu-[1-40]``. The only module that imports python-hostlist."""

import math
import re
from collections.abc import Iterable

import hostlist

MAX_HOSTS = 200_000
_NO_HOSTS = frozenset({"", "(null)", "None", "None assigned"})
_PART = re.compile(r"(?:\[[^\]]*\]|[^,])+")
_BRACKETS = re.compile(r"\[([^\]]*)\]")
_RANGE = re.compile(r"(\d+)-(\d+)")


def expand(text: str) -> list[str]:
    """The names in the order written, duplicates kept. Raises ValueError on a bad or oversized list."""
    if text in _NO_HOSTS:
        return []
    # The library limits each part, not their sum.
    if sum(map(_size, _PART.findall(text))) > MAX_HOSTS:
        raise ValueError(f"the host list {text[:60]!r} names more than {MAX_HOSTS:,} hosts")
    try:
        names: list[str] = hostlist.expand_hostlist(text, allow_duplicates=True)
    except (hostlist.BadHostlist, RecursionError) as error:
        raise ValueError(f"{text[:60]!r} is not a host list ({error})") from None
    return names


def fold(names: Iterable[str]) -> str:
    """The shortest spelling of the names, sorted."""
    text: str = hostlist.collect_hostlist(list(names))
    return text


def _size(part: str) -> int:
    return math.prod(
        group.count(",") + 1 + sum(abs(int(last) - int(first)) for first, last in _RANGE.findall(group))
        for group in _BRACKETS.findall(part)
    )
