"""Defines the result that every reading command gives: rows of plain values."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

# Its keys are the columns of a query in history.sql, or those of a TypedDict beside the code that makes it.
Row = Mapping[str, Any]


class ResultSet(NamedTuple):
    """Holds rows, and the fields that CSV and JSON show of them, which are known even if there is no row."""

    fields: Sequence[str]
    rows: Sequence[Row]


def fields_of(row_type: type) -> list[str]:
    """Returns the keys of a TypedDict, in their order."""
    return list(row_type.__annotations__)


def sum_known(rows: Iterable[Row], key: str) -> float | None:
    """Adds up a field of the rows that have it. The sum is None if none has."""
    known = [row[key] for row in rows if row[key] is not None]
    return sum(known) if known else None


def sum_of_all(rows: Iterable[Row], key: str) -> float | None:
    """Adds up a field. The sum is None if any row lacks it."""
    amounts = [row[key] for row in rows]
    return None if None in amounts else sum(amounts)


def common_source(sources: Iterable[str | None]) -> str | None:
    """Returns where some readings came from together: bmc, slurm or mixed."""
    known = set(sources) - {None}
    return "mixed" if len(known) > 1 else next(iter(known), None)


def percent(part: float | None, whole: float | None) -> float | None:
    if part is None or not whole:
        return None
    return round(100 * part / whole, 2)
