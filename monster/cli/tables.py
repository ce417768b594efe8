"""Prints rows as a table, CSV or JSON."""

import csv
import json
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from types import NoneType
from typing import Any

from monster.cli.layout import ROWS_MEASURED, Column, print_table
from monster.cli.streams import write_utf8
from monster.cli.text import inert

Rows = Iterable[Sequence[Any]]
_NUMBERS = {int, float, Decimal}
_BATCH_ROWS = 1000


def print_rows(columns: Sequence[str], rows: Rows, format: str) -> None:
    rows = iter(rows)
    # A query that fails does so here, before anything is printed.
    first = list(islice(rows, 1))
    {"table": _table, "csv": _csv, "json": _json}[format](columns, chain(first, rows))


def _table(columns: Sequence[str], rows: Rows) -> None:
    rows = iter(rows)
    head = list(islice(rows, ROWS_MEASURED))

    def column(place: int, title: str) -> Column:
        return Column(title, lambda row: _text(row[place]), any(type(row[place]) in _NUMBERS for row in head))

    print_table([column(*each) for each in enumerate(columns)], chain(head, rows))


def _csv(columns: Sequence[str], rows: Rows) -> None:
    write_utf8()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(inert, columns))
    writer.writerows(_by_column(rows, _csv_cells))


def _csv_cells(values: Sequence[Any], kinds: set[type]) -> Iterable[Any]:
    if kinds <= _NUMBERS:
        return values
    if kinds == {datetime}:
        return [value and value.isoformat(" ") for value in values]
    texts = values if kinds == {str} else [None if value is None else _text(value) for value in values]
    return map({text: inert(text) for text in set(texts) if text}.get, texts)


def _json_values(values: Sequence[Any], kinds: set[type]) -> Iterable[Any]:
    if kinds <= {str, int, bool}:
        return values
    return [value and value.isoformat() for value in values] if kinds == {datetime} else map(_plain, values)


def _by_column(
    rows: Rows, convert: Callable[[Sequence[Any], set[type]], Iterable[Any]]
) -> Iterator[tuple[Any, ...]]:
    """Converts a column at a time, given the types in it, which spares most values a look of their own."""
    rows = iter(rows)
    while batch := list(islice(rows, _BATCH_ROWS)):
        columns = zip(*batch, strict=True)
        yield from zip(*(convert(each, set(map(type, each)) - {NoneType}) for each in columns), strict=True)


def _json(columns: Sequence[str], rows: Rows) -> None:
    write_json_list(columns, rows)
    print()


def write_json_list(columns: Sequence[str], rows: Rows) -> None:
    seen: Counter[str] = Counter()
    keys = []
    for column in columns:
        seen[column] += 1
        keys.append(column if seen[column] == 1 else f"{column}_{seen[column]}")
    separator = "[\n"
    for row in _by_column(rows, _json_values):
        sys.stdout.write(separator + json.dumps(dict(zip(keys, row, strict=True))))
        separator = ",\n"
    sys.stdout.write("[]" if separator == "[\n" else "\n]")


def _text(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case datetime():
            return value.isoformat(" ")
        case list() | tuple():
            return ",".join(map(_text, value))
        case dict():
            return json.dumps(value, ensure_ascii=False)
        case _:
            return str(value)


def _plain(value: Any) -> Any:
    match value:
        case str() | int() | None | dict():
            return value
        case float() | Decimal() if not math.isfinite(value):
            return None
        case float():
            return value
        case Decimal():
            return int(value) if value == value.to_integral_value() else float(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case list() | tuple():
            return [_plain(each) for each in value]
        case _:
            return str(value)
