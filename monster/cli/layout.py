"""Tables for people: fitted and coloured on a terminal, whole and plain in a pipe."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from rich.cells import cell_len, set_cell_size

from monster.cli.text import visible

# A mapping or a sequence: only its columns look into it.
Row = Any
Cell = Callable[[Row], str]
UNKNOWN = "-"
BOLD, RED, YELLOW = "1", "31", "33"
# Later rows may stick out, but a list of any length is printed in bounded memory.
ROWS_MEASURED = 10_000
_NARROWEST_TEXT = 12
_GAP = "  "


@dataclass(frozen=True)
class Column:
    title: str
    cell: Cell
    right: bool = False
    # On a narrow terminal, columns go from the highest rank down. Rank 0 stays.
    rank: int = 0
    # What is used there before any column goes. The title may have two lines.
    brief_title: str | None = None
    brief_cell: Cell | None = None
    # Whether its text may be cut short.
    elastic: bool = False
    colour: Callable[[Row], str | None] | None = None


def terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def styled(text: str, style: str | None) -> str:
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if plain or not style else f"\x1b[{style}m{text}\x1b[0m"


def print_title(title: str) -> None:
    print("\n" + styled(visible(title), BOLD))


@dataclass(eq=False)
class _Laid:
    column: Column
    title: list[str]
    cell: Cell
    texts: list[str]
    width: int

    @classmethod
    def of(cls, column: Column, rows: Sequence[Row], *, brief: bool) -> "_Laid":
        title = visible(column.title)
        lines = column.brief_title.split("\n") if brief and column.brief_title else [title]
        cell = (brief and column.brief_cell) or column.cell
        texts = [visible(cell(row)) for row in rows]
        return cls(column, lines, cell, texts, max(map(cell_len, {*lines, *texts})))


def print_table(columns: Sequence[Column], rows: Iterable[Row]) -> list[str]:
    """Gives the titles of the columns that had something to show and no room."""
    rows, width = iter(rows), terminal_width()
    head = list(islice(rows, ROWS_MEASURED))
    laid = [_Laid.of(column, head, brief=False) for column in columns]
    hidden: list[str] = []
    if width and _needed(laid) > width:
        laid = [_Laid.of(column, head, brief=True) for column in columns]
        if _needed(laid) > width:
            laid, hidden = _fit(laid, width)
    depth = max(len(each.title) for each in laid)
    for titles in zip(*([""] * (depth - len(each.title)) + each.title for each in laid), strict=True):
        print(styled(_line(laid, titles, None, cut=False), BOLD))
    print(_GAP.join("-" * each.width for each in laid))
    measured = zip(head, zip(*(each.texts for each in laid), strict=True), strict=True)
    later = ((row, tuple(visible(each.cell(row)) for each in laid)) for row in rows)
    for row, texts in chain(measured, later):
        print(_line(laid, texts, row if width else None, cut=bool(width)))
    return hidden


def print_card(columns: Sequence[Column], row: Row) -> None:
    """One row, a line for each column."""
    indent, width = max(len(column.title) for column in columns) + len(_GAP), terminal_width()
    room = max(width - indent, _NARROWEST_TEXT) if width else None
    for column in columns:
        if text := visible(column.cell(row)):
            text = _cut(text, room) if room else text
            print(column.title.ljust(indent) + styled(text, column.colour(row) if column.colour else None))


def _needed(laid: Sequence[_Laid], *, squeezed: bool = False) -> int:
    widths = (_narrowest(each) if squeezed else each.width for each in laid)
    return sum(widths) + len(_GAP) * (len(laid) - 1)


def _narrowest(each: _Laid) -> int:
    return min(each.width, max(_NARROWEST_TEXT, *map(len, each.title))) if each.column.elastic else each.width


def _fit(laid: list[_Laid], width: int) -> tuple[list[_Laid], list[str]]:
    """Leaves out what is empty, then what matters least, and cuts free text short."""
    kept, hidden = [each for each in laid if not each.column.rank], []
    for each in sorted((each for each in laid if each.column.rank), key=lambda each: each.column.rank):
        if {"", UNKNOWN, "N/A"}.issuperset(each.texts):
            continue
        if _needed([*kept, each], squeezed=True) <= width:
            kept.append(each)
        else:
            hidden.append(each.column.title)
    laid = [each for each in laid if each in kept]
    while (excess := _needed(laid) - width) > 0:
        widest = max(laid, key=lambda each: each.width - _narrowest(each))
        if not (slack := widest.width - _narrowest(widest)):
            break
        widest.width -= (min(excess, slack) + 1) // 2
    return laid, hidden


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def _line(laid: Sequence[_Laid], texts: Sequence[str], row: Row | None, *, cut: bool) -> str:
    cells = []
    for each, text in zip(laid, texts, strict=True):
        column = each.column
        if cut and column.elastic:
            text = _cut(text, each.width)
        padding = " " * (each.width - (len(text) if text.isascii() else cell_len(text)))
        if row and column.colour:
            text = styled(text, column.colour(row))
        cells.append(padding + text if column.right else text + padding)
    return _GAP.join(cells).rstrip()
