"""Rows of sacct's default table, whose columns are counted in bytes and cut with a `+`."""

import re
from collections.abc import Sequence
from itertools import accumulate

from monster.sources.accounting.columns import Columns, Row
from monster.sources.accounting.rows import STATES, Verdict

RULE = re.compile(rb" *-+(?: -+)* *")
_NAMED_STEPS = ("batch", "extern", "interactive")
# Without these a row would be taken for something that it is not.
_NEEDED_WHOLE = frozenset({"Cluster", "Submit", "Start", "End"})


def spans(widths: Sequence[int], indent: int = 0) -> list[slice]:
    starts = accumulate((width + 1 for width in widths), initial=indent)
    return [slice(start, start + width) for start, width in zip(starts, widths, strict=False)]


class Table:
    def __init__(self, columns: Columns, places: Sequence[slice], *, padded: bool) -> None:
        """`padded`: lines still have the spaces that sacct ends them with, so a short one is incomplete."""
        self.columns = columns
        self._width: int = places[-1].stop
        self._last_column, self._padded = places[-1], padded
        cells = b" ".join(b"(.{%d})" % (place.stop - place.start) for place in places)
        self._row = re.compile(b" " * places[0].start + cells + b" *", re.DOTALL)
        self._job = ""

    def cells(self, line: bytes) -> list[str]:
        # An invalid byte reads as the same replacement character, and leaves NUL free to part the cells.
        text = line.replace(b"\0", b"\xff")
        if not (match := self._row.fullmatch(text if self._padded else text.ljust(self._width))):
            raise ValueError("its values do not line up with the columns: use sacct --parsable2")
        cells = [cell.strip(" ") for cell in b"\0".join(match.groups()).decode(errors="replace").split("\0")]
        if b"\n" in line and any("\n" in c and not f for c, f in zip(cells, self.columns.free, strict=True)):
            raise ValueError("it is broken across lines")
        if b"+ " in line or line.endswith(b"+"):
            self._mend(cells, [index for index, cell in enumerate(match.groups()) if cell.endswith(b"+")])
        return cells

    def read(self, line: bytes) -> Row:
        row = self.columns.read(self.cells(line))
        self._job = row[0]
        return row

    def is_blank(self, line: bytes) -> bool:
        return not line.strip() or bool(RULE.fullmatch(line))

    def may_go_on(self, line: bytes) -> bool:
        return len(line) < self._width and any(self.columns.free)

    def starts_row(self, line: bytes) -> bool:
        return len(line) >= self._width

    is_full = starts_row

    def ending(self, line: bytes) -> Verdict | None:
        """What the length of this row says of its last value, which fills its column if aligned right."""
        if len(line) >= self._width:
            return "whole"
        last = line[self._last_column]
        return "cut" if last.startswith(b" ") and last.strip() else None

    def is_overfull(self, text: bytes) -> bool:
        return len(text) > self._width + 1

    def is_scrap(self, line: bytes) -> bool:
        return not line.strip()

    def _mend(self, cells: list[str], cut: list[int]) -> None:
        """A cut value is completed where only one completion exists, and is otherwise unknown."""
        for index in cut:
            name, start = self.columns.all[index].name, cells[index][:-1]
            if name == "State":
                states = [state for state in STATES if state.startswith(start.partition(" ")[0])]
                whole = states[0] if len(states) == 1 else None
            elif name.startswith("JobID"):
                whole = self._whole_id(start, cells, raw=name == "JobIDRaw")
            elif name in _NEEDED_WHOLE:
                whole = None
            else:
                # An empty list of GRES would say that there are none.
                whole = cells[index] if name == "JobName" else "Unknown" if "GRES" in name else ""
            if whole is None:
                raise ValueError(f"sacct cut {name} to {cells[index]!r}: use --parsable2, or {name}%40")
            cells[index] = whole

    def _whole_id(self, start: str, cells: list[str], *, raw: bool) -> str | None:
        if "[" in start:
            return start.rstrip(".") + "...]"
        job, dot, step = start.partition(".")
        name = cells[self.columns.at["JobName"]].rstrip("+") if "JobName" in self.columns.at else ""
        own = cells[self.columns.at["JobIDRaw"]] if "JobIDRaw" in self.columns.at else ""
        if not step and name in ("batch", "extern"):
            step = name
        if "." in own and not own.endswith("+"):
            step = own.partition(".")[2]
        elif not (step := next((each for each in _NAMED_STEPS if step and each.startswith(step)), "")):
            # A step's raw id is not used.
            return start if raw and dot and "JobID" in self.columns.at and start[-1] != "." else None
        if dot or raw:
            return f"{job}.{step}"
        return f"{self._job}.{step}" if self._job.startswith(job) else None
