"""Defines the result that every reading command gives: rows of plain values."""

from collections.abc import Mapping, Sequence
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


def percent(part: float | None, whole: float | None) -> float | None:
    if part is None or not whole:
        return None
    return round(100 * part / whole, 2)
