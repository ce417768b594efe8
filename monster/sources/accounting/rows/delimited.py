"""Reads rows of `sacct --parsable`, which escapes nothing: a name can hold the delimiter or a line break."""

import csv
from collections.abc import Sequence

from monster.sources.accounting.rows.extra_delimiters import possible_values
from monster.sources.accounting.rows.parser import Completeness, ParsedRow, RowParser
from monster.sources.slurm.values import storable

MAX_EXTRA_DELIMITERS = 100
_MAX_JOINED_BYTES = 2**20
# Spreadsheets write these, and quote the cells that hold one.
_QUOTING_DELIMITERS = (",", ";", "\t")


class AmbiguousRow(ValueError):
    """The text is a row in more than one way."""


class DelimitedLayout:
    """Cuts lines into cells at a delimiter.

    With `trailing`, each line ends in one. With `quoted`, cells may be in quotes, and with `spaced` they
    may have spaces around them.
    """

    def __init__(
        self, parser: RowParser, delimiter: str, *, trailing: bool, quoted: bool = False, spaced: bool = False
    ) -> None:
        self.parser = parser
        self._delimiter, self._trailing, self._spaced = delimiter, trailing, spaced
        self._quoted = len(delimiter) == 1 and (quoted or delimiter in _QUOTING_DELIMITERS)
        # The lines that sacct --parsable2 writes need nothing but to be split.
        self._is_plain = not (self._quoted or spaced or trailing)
        self._count = len(parser.columns)
        self._may_hold_delimiter = [column.may_hold(delimiter) for column in parser.columns]
        self._cells_per_line = self._count + 1 if trailing else self._count

    def cells(self, line: bytes) -> list[str]:
        """Gives one cell for each column, or raises ValueError."""
        text = line.decode(errors="replace")
        if "\0" in text:
            text = storable(text)
        cells = text.split(self._delimiter)
        if self._quoted and '"' in text:
            cells = self._unquoted(text) or cells
        if self._spaced:
            cells = [cell.strip(" ") for cell in cells]
        if self._trailing and cells.pop().strip():
            raise ValueError(f"it does not end in {self._delimiter!r}, as the file's other lines do")
        return cells if len(cells) == self._count and "\n" not in text else self._aligned(cells)

    def read(self, line: bytes) -> ParsedRow:
        """Parses a line. Raises ValueError unless it is one row, in one way only."""
        if self._is_plain:
            # This short cut for the usual line gives what `cells` would.
            text = line.decode("utf-8", "replace")
            cells = text.split(self._delimiter)
            if len(cells) == self._count and "\0" not in text and "\n" not in text:
                return self.parser.parse(cells)
        return self.parser.parse(self.cells(line))

    def is_blank(self, line: bytes) -> bool:
        return not line.replace(self._delimiter.encode(), b"").strip(b' \t"')

    def may_continue(self, line: bytes) -> bool:
        """Says whether this could be a row as far as a line break in one of its texts."""
        cells = line.decode(errors="replace").split(self._delimiter)
        for index, cell in enumerate(cells[: self._count]):
            if self.parser.is_free_text[index]:
                return True
            if self._may_hold_delimiter[index]:
                return any(self.parser.is_free_text[index:])
            if not self._fits(index, cell):
                break
        return False

    def starts_row(self, line: bytes) -> bool:
        """Says whether this opens with a job id where one belongs, so that it is no part of the row above."""
        at = self.parser.id_index
        cells = line.decode(errors="replace").split(self._delimiter, at + 1)
        return len(cells) > at + 1 and all(map(self._fits, range(at + 1), cells))

    def has_every_column(self, line: bytes) -> bool:
        """Says whether this has a value for every column, so that it is a row of its own, good or bad."""
        return line.count(self._delimiter.encode()) + 1 >= self._cells_per_line

    def last_value_completeness(self, line: bytes) -> Completeness | None:
        """Says that this row's last value is whole if a delimiter or a quote follows it."""
        return "whole" if self._trailing or (self._quoted and line.endswith(b'"')) else None

    def is_too_long(self, text: bytes) -> bool:
        """Says whether these joined lines are more than one row can be."""
        extra = text.count(self._delimiter.encode()) - self._count
        return extra > MAX_EXTRA_DELIMITERS or len(text) > _MAX_JOINED_BYTES

    def is_fragment(self, line: bytes) -> bool:
        """Says whether this is too unlike a row to be what is left of a damaged one."""
        cells = line.decode(errors="replace").split(self._delimiter)
        first = cells[0]
        opens_row = self.parser.columns[0].parse is not str and first[:1].isdigit() and self._fits(0, first)
        return len(cells) <= max(2, self._count // 4) and not opens_row

    def _unquoted(self, text: str) -> list[str] | None:
        try:
            cells = next(csv.reader([text], delimiter=self._delimiter, strict=True))
        except csv.Error:
            return None
        return cells if len(cells) == self._cells_per_line else None

    def _fits(self, index: int, cell: str) -> bool:
        if "\n" in cell and not self.parser.is_free_text[index]:
            return False
        try:
            self.parser.cell_parsers[index](cell)
        except ValueError:
            return False
        return True

    def _aligned(self, cells: Sequence[str]) -> list[str]:
        """Joins extra cells to their columns. A description that remains in doubt is left empty."""
        extra = len(cells) - self._count
        choices = None
        if 0 <= extra <= MAX_EXTRA_DELIMITERS:
            choices = possible_values(cells, self._delimiter, self._may_hold_delimiter, self._fits)
        if not choices:
            raise ValueError(f"it has {len(cells)} values for {self._count} columns")
        unsure = [at for at, values in enumerate(choices) if len(values) > 1 and self.parser.is_stored[at]]
        if any(self.parser.is_essential[at] for at in unsure):
            names = [self.parser.columns[at].name for at in unsure]
            raise AmbiguousRow(
                f"a {self._delimiter!r} in a value leaves {' and '.join(names[:2])} ambiguous: "
                "use sacct --json, or a --delimiter that no value holds"
            )
        if unsure:
            choices = (
                possible_values(cells, self._delimiter, self._may_hold_delimiter, self._is_likely) or choices
            )
        return [values.pop() if len(values) == 1 else "" for values in choices]

    def _is_likely(self, index: int, cell: str) -> bool:
        """Refuses a value with the delimiter at its edge as well, where people hardly ever write one."""
        at_edge = cell.startswith(self._delimiter) or cell.endswith(self._delimiter)
        return not at_edge and self._fits(index, cell)
