"""Rows of `sacct --parsable`, which escapes nothing: a name can hold the delimiter or a line break."""

import csv
from collections.abc import Sequence

from monster.sources.accounting.alignment import readings
from monster.sources.accounting.columns import Columns, Row
from monster.sources.accounting.rows import Verdict
from monster.sources.slurm.values import storable

MAX_EXTRA_DELIMITERS = 100
_MAX_JOINED_BYTES = 2**20
# Spreadsheets write these, and quote the cells that hold one.
_QUOTING_DELIMITERS = (",", ";", "\t")


class Ambiguous(ValueError):
    """The text is a row in more than one way."""


class Delimited:
    def __init__(
        self, columns: Columns, delimiter: str, *, trailing: bool, quoted: bool = False, spaced: bool = False
    ) -> None:
        self.columns = columns
        self._delimiter, self._trailing, self._spaced = delimiter, trailing, spaced
        self._quoted = len(delimiter) == 1 and (quoted or delimiter in _QUOTING_DELIMITERS)
        self._count = len(columns.all)
        self._elastic = columns.may_hold(delimiter)

    def cells(self, line: bytes) -> list[str]:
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

    def read(self, line: bytes) -> Row:
        """Raises ValueError unless the text is one row, in one way only."""
        return self.columns.read(self.cells(line))

    def is_blank(self, line: bytes) -> bool:
        return not line.replace(self._delimiter.encode(), b"").strip(b' \t"')

    def may_go_on(self, line: bytes) -> bool:
        """Whether this could be a row as far as a line break in one of its texts."""
        cells = line.decode(errors="replace").split(self._delimiter)
        for index, cell in enumerate(cells[: self._count]):
            if self.columns.free[index]:
                return True
            if self._elastic[index]:
                return any(self.columns.free[index:])
            if not self._fits(index, cell):
                break
        return False

    def starts_row(self, line: bytes) -> bool:
        """Whether this opens with a job id where one belongs, so that it is no part of the row above."""
        at = self.columns.at.get("JobID", self.columns.at.get("JobIDRaw", 0))
        cells = line.decode(errors="replace").split(self._delimiter, at + 1)
        return len(cells) > at + 1 and all(map(self._fits, range(at + 1), cells))

    def is_full(self, line: bytes) -> bool:
        """Whether this has a value for every column, so that it is a row of its own, good or bad."""
        return line.count(self._delimiter.encode()) + 1 >= self._count + self._trailing

    def ending(self, line: bytes) -> Verdict | None:
        """This row's last value is whole if a delimiter or a quote follows it."""
        return "whole" if self._trailing or (self._quoted and line.endswith(b'"')) else None

    def is_overfull(self, text: bytes) -> bool:
        extra = text.count(self._delimiter.encode()) - self._count
        return extra > MAX_EXTRA_DELIMITERS or len(text) > _MAX_JOINED_BYTES

    def is_scrap(self, line: bytes) -> bool:
        """Whether this is too unlike a row to be what is left of a damaged one."""
        cells = line.decode(errors="replace").split(self._delimiter)
        opens_row = self.columns.all[0].read is not str and cells[0].strip() and self._fits(0, cells[0])
        return len(cells) <= max(2, self._count // 4) and not (opens_row and cells[0][0].isdigit())

    def _unquoted(self, text: str) -> list[str] | None:
        try:
            cells = next(csv.reader([text], delimiter=self._delimiter, strict=True))
        except csv.Error:
            return None
        return cells if len(cells) == self._count + self._trailing else None

    def _fits(self, index: int, cell: str) -> bool:
        if "\n" in cell and not self.columns.free[index]:
            return False
        try:
            self.columns.readers[index](cell)
        except ValueError:
            return False
        return True

    def _aligned(self, cells: Sequence[str]) -> list[str]:
        """One cell for each column. A description that remains in doubt is left empty."""
        extra = len(cells) - self._count
        may_fit = 0 <= extra <= MAX_EXTRA_DELIMITERS
        if not may_fit or not (choices := readings(cells, self._delimiter, self._elastic, self._fits)):
            raise ValueError(f"it has {len(cells)} values for {self._count} columns")
        unsure = [at for at, values in enumerate(choices) if len(values) > 1 and self.columns.kept[at]]
        if any(self.columns.essential[at] for at in unsure):
            names = [self.columns.all[at].name for at in unsure]
            raise Ambiguous(
                f"a {self._delimiter!r} in a value leaves {' and '.join(names[:2])} ambiguous: "
                "use sacct --json, or a --delimiter that no value holds"
            )
        if unsure:
            choices = readings(cells, self._delimiter, self._elastic, self._is_likely) or choices
        return [values.pop() if len(values) == 1 else "" for values in choices]

    def _is_likely(self, index: int, cell: str) -> bool:
        """People write the delimiter within a text, and hardly ever at its edge."""
        at_edge = cell.startswith(self._delimiter) or cell.endswith(self._delimiter)
        return not at_edge and self._fits(index, cell)
