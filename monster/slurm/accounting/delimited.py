"""Rows of `sacct --parsable`, which escapes nothing: a name can hold the delimiter or a line break."""

import csv
from collections.abc import Sequence

from monster.slurm.accounting.columns import Columns, Row
from monster.slurm.values import storable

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
        """Tries every way to give the extra cells to columns that can hold them."""
        extra = len(cells) - self._count
        miscount = f"it has {len(cells)} values for {self._count} columns"
        if not 0 <= extra <= MAX_EXTRA_DELIMITERS:
            raise ValueError(miscount)
        # By the extra cells used so far: up to two readings, which differ in something that is kept.
        ways: dict[int, set[tuple[str, ...]]] = {0: {()}}
        for index, kept in enumerate(self.columns.kept):
            reached: dict[int, set[tuple[str, ...]]] = {}
            for used, readings in ways.items():
                for total in range(used, (extra if self._elastic[index] else used) + 1):
                    if len(reached.get(total, ())) > 1:
                        continue
                    cell = self._delimiter.join(cells[index + used : index + total + 1])
                    if self._fits(index, cell):
                        found = reached.setdefault(total, set())
                        found.update((*reading, cell if kept else "") for reading in list(readings)[:2])
            ways = reached
        if extra not in ways:
            raise ValueError(miscount)
        first, *others = ways[extra]
        if others:
            pairs = zip(self.columns.all, first, others[0], strict=True)
            unsure = [column.name for column, one, other in pairs if one != other]
            raise Ambiguous(
                f"a {self._delimiter!r} in a value leaves {' and '.join(unsure[:2])} ambiguous: "
                "use sacct --json, or a --delimiter that no value holds"
            )
        return list(first)
