"""Grouping and adding up a query's rows."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any


def grouped(rows: Iterable[Any], column: str) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row, column)].append(row)
    return groups


def total(rows: Iterable[Any], column: str) -> float:
    return sum(getattr(row, column) or 0 for row in rows)


def known_total(rows: list[Any], column: str) -> float | None:
    """Adds up what is known. Gives None, not 0, if the only amounts there may be are unknown."""
    known = total(rows, column)
    return None if not known and has_unknown(rows, column) else known


def has_unknown(rows: Iterable[Any], column: str) -> bool:
    return any(getattr(row, column) is None for row in rows)
