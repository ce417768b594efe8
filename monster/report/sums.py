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
    return None if rows and all(getattr(row, column) is None for row in rows) else total(rows, column)
