"""Prints tables for people: fitted and coloured on a terminal, whole and plain in a pipe."""

import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Any

from rich.cells import cell_len, set_cell_size

from monster.cli.text import escape_controls

# Gives a column's text for a row. The row may be a mapping or a sequence: only its columns look into it.
Cell = Callable[[Any], str]
UNKNOWN = "-"
# ANSI styles.
BOLD, RED, YELLOW = "1", "31", "33"
# Later rows may stick out, but a list of any length is printed in bounded memory.
ROWS_MEASURED = 10_000
_NARROWEST_TEXT = 12
_GAP = "  "


@dataclass(frozen=True)
class TableColumn:
    title: str
    cell: Cell
    right: bool = False
    # On a narrow terminal, columns are left out from the highest rank down. Rank 0 always stays.
    rank: int = 0
    # Shorter forms, which are tried before any column is left out. The title may have two lines.
    brief_title: str | None = None
    brief_cell: Cell | None = None
    # Whether its text may be cut short.
    elastic: bool = False
    colour: Callable[[Any], str | None] | None = None
    # Whether, on a card, long text goes on in further lines.
    wraps: bool = False


def terminal_width() -> int | None:
    """Returns the width of the terminal, or None if standard output is not one."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def can_print(text: str) -> bool:
    """Tells whether the encoding of standard output has these characters."""
    return b"?" not in text.encode(sys.stdout.encoding or "utf-8", "replace")


def styled(text: str, style: str | None) -> str:
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain or not style else f"\x1b[{style}m{text}\x1b[0m"


def print_title(title: str) -> None:
    print("\n" + styled(escape_controls(title), BOLD))


@dataclass(eq=False)
class _SizedColumn:
    """Holds a column with the texts of the measured rows, and the width that it is given."""

    column: TableColumn
    title: list[str]
    cell: Cell
    texts: list[str]
    width: int

    @classmethod
    def measure(cls, column: TableColumn, rows: Sequence[Any], *, brief: bool) -> "_SizedColumn":
        title = escape_controls(column.title)
        lines = column.brief_title.split("\n") if brief and column.brief_title else [title]
        cell = column.brief_cell if brief and column.brief_cell else column.cell
        texts = [escape_controls(cell(row)) for row in rows]
        return cls(column, lines, cell, texts, max(map(cell_len, {*lines, *texts})))


def print_table(columns: Sequence[TableColumn], rows: Iterable[Any]) -> list[str]:
    """Prints a table, and returns the titles of the columns that had something to show and no room."""
    rows = iter(rows)
    width = terminal_width()
    head = list(islice(rows, ROWS_MEASURED))
    sized = [_SizedColumn.measure(column, head, brief=False) for column in columns]
    hidden: list[str] = []
    if width and _table_width(sized) > width:
        sized = [_SizedColumn.measure(column, head, brief=True) for column in columns]
        if _table_width(sized) > width:
            sized, hidden = _fit(sized, width)
    _print_header(sized)
    measured = zip(head, zip(*(each.texts for each in sized), strict=True), strict=True)
    later = ((row, tuple(escape_controls(each.cell(row)) for each in sized)) for row in rows)
    for row, texts in chain(measured, later):
        print(_line(sized, texts, row if width else None, cut=bool(width)))
    return hidden


def print_card(columns: Sequence[TableColumn], row: Any) -> None:
    """Prints one row, with a line for each column that is not empty."""
    indent = max(len(column.title) for column in columns) + len(_GAP)
    width = terminal_width()
    room = max(width - indent, _NARROWEST_TEXT) if width else None
    for column in columns:
        if text := escape_controls(column.cell(row)):
            lines = textwrap.wrap(text, room) if room and column.wraps else [text]
            colour = column.colour(row) if column.colour else None
            for title, line in zip(chain([column.title], repeat("")), lines, strict=False):
                print(title.ljust(indent) + styled(_cut(line, room) if room else line, colour))


def _print_header(sized: Sequence[_SizedColumn]) -> None:
    height = max(len(each.title) for each in sized)
    padded_titles = [[""] * (height - len(each.title)) + each.title for each in sized]
    for titles in zip(*padded_titles, strict=True):
        print(styled(_line(sized, titles, None, cut=False), BOLD))
    print(_GAP.join("-" * each.width for each in sized))


def _table_width(sized: Sequence[_SizedColumn], *, squeezed: bool = False) -> int:
    widths = (_narrowest(each) if squeezed else each.width for each in sized)
    return sum(widths) + len(_GAP) * (len(sized) - 1)


def _narrowest(each: _SizedColumn) -> int:
    if not each.column.elastic:
        return each.width
    return min(each.width, max(_NARROWEST_TEXT, *map(len, each.title)))


def _fit(sized: list[_SizedColumn], width: int) -> tuple[list[_SizedColumn], list[str]]:
    """Leaves out what is empty, then what matters least, and cuts free text short.

    Returns the columns that stay, and the titles of those that had no room.
    """
    kept = [each for each in sized if not each.column.rank]
    optional = [each for each in sized if each.column.rank]
    hidden = []
    for each in sorted(optional, key=lambda each: each.column.rank):
        if {"", UNKNOWN, "N/A"}.issuperset(each.texts):
            continue
        if _table_width([*kept, each], squeezed=True) <= width:
            kept.append(each)
        else:
            hidden.append(each.column.title)
    sized = [each for each in sized if each in kept]
    _squeeze(sized, width)
    return sized, hidden


def _squeeze(sized: list[_SizedColumn], width: int) -> None:
    """Narrows the elastic columns until the table fits, or until none can be narrower."""
    while (excess := _table_width(sized) - width) > 0:
        widest = max(sized, key=lambda each: each.width - _narrowest(each))
        slack = widest.width - _narrowest(widest)
        if not slack:
            return
        # By half at a time, so that the columns share the loss.
        widest.width -= (min(excess, slack) + 1) // 2


def _cut(text: str, width: int) -> str:
    return (
        text if cell_len(text) <= width else set_cell_size(text, width - 1) + ("…" if can_print("…") else "~")
    )


def _line(sized: Sequence[_SizedColumn], texts: Sequence[str], row: Any | None, *, cut: bool) -> str:
    """Lays out one line of a table. It is coloured only if its `row` is given."""
    cells = []
    for each, text in zip(sized, texts, strict=True):
        column = each.column
        if cut and column.elastic:
            text = _cut(text, each.width)
        padding = " " * (each.width - (len(text) if text.isascii() else cell_len(text)))
        if row and column.colour:
            text = styled(text, column.colour(row))
        cells.append(padding + text if column.right else text + padding)
    return _GAP.join(cells).rstrip()
