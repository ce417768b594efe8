"""Prints rows as a table, CSV or JSON."""

import csv
import json
import math
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from monster.cli.layout import ROWS_MEASURED, Column, print_table
from monster.cli.text import inert

Rows = Iterable[Sequence[Any]]


def print_rows(columns: Sequence[str], rows: Rows, format: str) -> None:
    rows = iter(rows)
    # A query that fails does so here, before anything is printed.
    first = list(islice(rows, 1))
    {"table": _table, "csv": _csv, "json": _json}[format](columns, chain(first, rows))


def _table(columns: Sequence[str], rows: Rows) -> None:
    rows = iter(rows)
    head = list(islice(rows, ROWS_MEASURED))

    def column(place: int, title: str) -> Column:
        return Column(title, lambda row: _text(row[place]), any(_is_number(row[place]) for row in head))

    print_table([column(*each) for each in enumerate(columns)], chain(head, rows))


def _csv(columns: Sequence[str], rows: Rows) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [value if _is_number(value) else inert(_text(value)) for value in row]
        for row in chain([columns], rows)
    )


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
    for row in rows:
        sys.stdout.write(separator + json.dumps(dict(zip(keys, map(_plain, row), strict=True))))
        separator = ",\n"
    sys.stdout.write("[]" if separator == "[\n" else "\n]")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal)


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
