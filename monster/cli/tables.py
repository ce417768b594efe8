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

from monster.cli.layout import ROWS_MEASURED, TableColumn, print_table
from monster.cli.streams import write_utf8
from monster.cli.text import escape_csv_cell

ValueRows = Iterable[Sequence[Any]]
_NUMBERS = {int, float, Decimal}
_BATCH_ROWS = 1000


def print_rows(columns: Sequence[str], rows: ValueRows, format: str) -> None:
    rows = iter(rows)
    # A query that fails does so here, before anything is printed.
    first = list(islice(rows, 1))
    printers = {"table": _print_table, "csv": _print_csv, "json": _print_json}
    printers[format](columns, chain(first, rows))


def _print_table(columns: Sequence[str], rows: ValueRows) -> None:
    rows = iter(rows)
    head = list(islice(rows, ROWS_MEASURED))

    def column(place: int, title: str) -> TableColumn:
        has_numbers = any(type(row[place]) in _NUMBERS for row in head)
        return TableColumn(title, lambda row: as_text(row[place]), right=has_numbers)

    print_table([column(*each) for each in enumerate(columns)], chain(head, rows))


def _print_csv(columns: Sequence[str], rows: ValueRows) -> None:
    write_utf8()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(escape_csv_cell, columns))
    writer.writerows(_by_column(rows, _csv_cells))


def _csv_cells(values: Sequence[Any], kinds: set[type]) -> Iterable[Any]:
    if kinds <= _NUMBERS:
        return values
    if kinds == {datetime}:
        return [None if value is None else value.isoformat(" ") for value in values]
    texts = values if kinds == {str} else [None if value is None else as_text(value) for value in values]
    # Most texts repeat, so each is escaped once.
    escaped = {text: escape_csv_cell(text) for text in set(texts) if text}
    return map(escaped.get, texts)


def _json_values(values: Sequence[Any], kinds: set[type]) -> Iterable[Any]:
    if kinds <= {str, int, bool}:
        return values
    if kinds == {datetime}:
        return [None if value is None else value.isoformat() for value in values]
    return map(_json_value, values)


def _by_column(
    rows: ValueRows, convert: Callable[[Sequence[Any], set[type]], Iterable[Any]]
) -> Iterator[tuple[Any, ...]]:
    """Converts a column at a time, given the types in it, which spares most values a look of their own."""
    rows = iter(rows)
    while batch := list(islice(rows, _BATCH_ROWS)):
        converted = []
        for values in zip(*batch, strict=True):
            kinds = set(map(type, values)) - {NoneType}
            converted.append(convert(values, kinds))
        yield from zip(*converted, strict=True)


def _print_json(columns: Sequence[str], rows: ValueRows) -> None:
    write_json_list(columns, rows)
    print()


def write_json_list(columns: Sequence[str], rows: ValueRows) -> None:
    """Writes a list with an object on each line. A column's name that repeats gets a number: a, a_2."""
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


def as_text(value: Any) -> str:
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
            return ",".join(map(as_text, value))
        case dict():
            return json.dumps(value, ensure_ascii=False)
        case _:
            return str(value)


def _json_value(value: Any) -> Any:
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
            return [_json_value(each) for each in value]
        case _:
            return str(value)
