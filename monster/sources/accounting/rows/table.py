"""Reads rows of sacct's default table, whose columns are counted in bytes and cut with a `+`."""

import re
from collections.abc import Sequence
from itertools import accumulate

from monster.sources.accounting.job_rows import STATES
from monster.sources.accounting.rows.parser import Completeness, ParsedRow, RowParser

# The dashes below the headings.
UNDERLINE = re.compile(rb" *-+(?: -+)* *")
_NAMED_STEPS = ("batch", "extern", "interactive")
# Without these a row would be taken for something that it is not.
_NEEDED_WHOLE = frozenset({"Cluster", "Submit", "Start", "End"})


def column_spans(widths: Sequence[int], indent: int = 0) -> list[slice]:
    """Gives where each column lies in a line. One space parts it from the next."""
    starts = accumulate((width + 1 for width in widths), initial=indent)
    return [slice(start, start + width) for start, width in zip(starts, widths, strict=False)]


class TableLayout:
    """Cuts lines into cells at fixed places. Its methods mean what those of DelimitedLayout do.

    With `padded`, lines still have the spaces that sacct ends them with, so a short one is incomplete.
    """

    def __init__(self, parser: RowParser, spans: Sequence[slice], *, padded: bool) -> None:
        self.parser = parser
        self._width: int = spans[-1].stop
        self._last_column, self._padded = spans[-1], padded
        cells = b" ".join(b"(.{%d})" % (span.stop - span.start) for span in spans)
        self._row = re.compile(b" " * spans[0].start + cells + b" *", re.DOTALL)
        self._last_job = ""

    def cells(self, line: bytes) -> list[str]:
        # An invalid byte reads as the same replacement character, and leaves NUL free to part the cells.
        text = line.replace(b"\0", b"\xff")
        if not (match := self._row.fullmatch(text if self._padded else text.ljust(self._width))):
            raise ValueError("its values do not line up with the columns: use sacct --parsable2")
        cells = [cell.strip(" ") for cell in b"\0".join(match.groups()).decode(errors="replace").split("\0")]
        if b"\n" in line:
            for cell, is_free_text in zip(cells, self.parser.is_free_text, strict=True):
                if "\n" in cell and not is_free_text:
                    raise ValueError("it is broken across lines")
        if b"+ " in line or line.endswith(b"+"):
            self._complete_cut_values(
                cells, [index for index, cell in enumerate(match.groups()) if cell.endswith(b"+")]
            )
        return cells

    def read(self, line: bytes) -> ParsedRow:
        row = self.parser.parse(self.cells(line))
        self._last_job = row.job
        return row

    def is_blank(self, line: bytes) -> bool:
        return not line.strip() or bool(UNDERLINE.fullmatch(line))

    def may_continue(self, line: bytes) -> bool:
        return len(line) < self._width and any(self.parser.is_free_text)

    def starts_row(self, line: bytes) -> bool:
        return len(line) >= self._width

    has_every_column = starts_row

    def last_value_completeness(self, line: bytes) -> Completeness | None:
        """Judges the last value by the row's length, since a value that is aligned right fills its column."""
        if len(line) >= self._width:
            return "whole"
        last = line[self._last_column]
        return "cut" if last.startswith(b" ") and last.strip() else None

    def is_too_long(self, text: bytes) -> bool:
        return len(text) > self._width + 1

    def is_fragment(self, line: bytes) -> bool:
        return not line.strip()

    def _complete_cut_values(self, cells: list[str], cut: list[int]) -> None:
        """Completes each cut value that has only one completion. Any other becomes unknown."""
        for index in cut:
            name, start = self.parser.columns[index].name, cells[index][:-1]
            if name == "State":
                states = [state for state in STATES if state.startswith(start.partition(" ")[0])]
                whole = states[0] if len(states) == 1 else None
            elif name.startswith("JobID"):
                whole = self._whole_id(start, cells, raw=name == "JobIDRaw")
            elif name in _NEEDED_WHOLE:
                whole = None
            elif name == "JobName":
                whole = cells[index]
            else:
                # An empty list of GRES would say that there are none.
                whole = "Unknown" if "GRES" in name else ""
            if whole is None:
                raise ValueError(f"sacct cut {name} to {cells[index]!r}: use --parsable2, or {name}%40")
            cells[index] = whole

    def _whole_id(self, start: str, cells: list[str], *, raw: bool) -> str | None:
        """Completes an id that was cut to `start`, from the row's other cells and the row above."""
        if "[" in start:
            return start.rstrip(".") + "...]"
        job, dot, start_of_step = start.partition(".")
        step = self._whole_step(start_of_step, cells)
        if step is None:
            # A step's raw id is not used.
            return start if raw and dot and "JobID" in self.parser.index_of and start[-1] != "." else None
        if dot or raw:
            return f"{job}.{step}"
        return f"{self._last_job}.{step}" if self._last_job.startswith(job) else None

    def _whole_step(self, start: str, cells: list[str]) -> str | None:
        index_of = self.parser.index_of
        raw_id = cells[index_of["JobIDRaw"]] if "JobIDRaw" in index_of else ""
        if "." in raw_id and not raw_id.endswith("+"):
            return raw_id.partition(".")[2]
        if start:
            return next((each for each in _NAMED_STEPS if each.startswith(start)), None)
        name = cells[index_of["JobName"]].rstrip("+") if "JobName" in index_of else ""
        return name if name in ("batch", "extern") else None
