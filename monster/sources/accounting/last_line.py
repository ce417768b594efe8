"""Tells whether a file was cut within its last value.

sacct ends every line, so a last line without an end was either cut or saved by an editor. A row that lacks
a whole column is a bad line in any case, so only the last column is in question.
"""

import contextlib
import re
from collections.abc import Sequence

from monster.sources.accounting.cells import BLANK
from monster.sources.accounting.columns import Column, Row
from monster.sources.accounting.headers import Layout
from monster.sources.accounting.messages import Notify
from monster.sources.accounting.rows import BadLine, JobRow, Verdict
from monster.sources.accounting.sizes import cpus_from_time, nodes_in

_LINES_COMPARED = 1000
_SIZES = frozenset({"allocated", "cpus", "nodes", "gres", "held_cpu_seconds", "node_list"})
_MEMORY = frozenset({"max_rss_mib", "requested_memory"})
_DURATIONS = frozenset({"Elapsed", "Suspended", "Timelimit", "TotalCPU", "UserCPU", "SystemCPU", "CPUTime"})
_WHOLE_DURATION = re.compile(r".*(?::\d\d:\d\d|\.\d{3}|[A-Za-z])")


class Unended(bytes):
    """A file's last line, which no line break follows."""

    above: Sequence[bytes]


def unended(line: bytes, above: Sequence[bytes]) -> Unended:
    last = Unended(line)
    last.above = above[-_LINES_COMPARED:]
    return last


def check(
    layout: Layout, number: int, text: bytes, row: Row, above: Sequence[bytes], notify: Notify
) -> BadLine | None:
    """A BadLine if the last row was cut. If that cannot be told, a size in its last column is marked."""
    column, values = layout.columns.all[-1], row[2]
    cells = layout.cells(text)
    # A delimiter within a text can make up for a column that was cut off, and then values are out of place.
    if misfit := layout.columns.misfit(cells):
        return BadLine(number, f"the file seems cut short, since {misfit}: copy it again")
    if not layout.columns.kept[-1]:
        return None
    cell = cells[-1].strip(" ")
    times = [each for each, its in zip(cells, layout.columns.all, strict=True) if its.read is None]
    verdict = (
        layout.ending(text)
        or _by_spelling(column, cell, times)
        or _by_other_columns(column, cell, row)
        or _by_rows_above(column, cell, _peers(layout, row, above, same_state=not cell))
    )
    if verdict == "cut":
        return BadLine(
            number,
            f"the file seems cut short within {column.name} {cell[:40]!r}: copy it again. "
            "If that value is whole, end the line with a line break",
        )
    if verdict == "unsure":
        notify(f"the last line has no line break, so the file may be cut short within {column.name}")
        if isinstance(values, JobRow) and column.field in _SIZES:
            values.size_estimated = True
    return None


def _by_spelling(column: Column, cell: str, times: Sequence[str]) -> Verdict | None:
    if not cell:
        return None
    if cell in BLANK or cell == "0" or (column.field in ("exit", "derived_exit") and cell.endswith(":0")):
        return "whole"
    if column.read is None:
        # Epoch seconds that lack a digit, and a time that lacks its offset, still read as times.
        return "cut" if any(len(each.strip(" ")) > len(cell) for each in times) else "whole"
    if column.name in _DURATIONS:
        return "whole" if _WHOLE_DURATION.fullmatch(cell) else "cut"
    if column.name == "State" and not cell[-1].isdigit():
        return "whole"
    return None


def _by_other_columns(column: Column, cell: str, row: Row) -> Verdict | None:
    job, step, values = row
    expected: dict[str | None, object] = {}
    if values.start > 0 and values.end > 0:
        expected["elapsed"] = values.end - values.start - (getattr(values, "suspended", 0) or 0)
    if isinstance(values, JobRow):
        expected["cpus"] = values.allocated.tres.cpus or cpus_from_time(values, values.elapsed)
        expected["nodes"] = expected["allocated"] = nodes_in(values.node_list)
    whole = expected.get(column.field)
    if column.name == "JobIDRaw" and (step or job.isdecimal()):
        whole = cell if step else job
    if column.field == "allocated":
        cell = cell.rpartition(",node=")[2]
    if whole is None or not cell or not str(whole).startswith(cell):
        return None
    return "whole" if str(whole) == cell else "cut"


def _by_rows_above(column: Column, cell: str, peers: set[str]) -> Verdict:
    if cell and "TRES" in column.name:
        return _by_lists_above(column, cell, peers - BLANK)
    if column.field in _MEMORY:
        cell, peers = _unit(cell), {*map(_unit, peers)}
    if cell in peers:
        return "unsure" if _begins_another(cell, peers) else "whole"
    return "cut" if _begins_another(cell, peers) else "unsure"


def _by_lists_above(column: Column, cell: str, peers: set[str]) -> Verdict:
    """sacct lists resources in one order, and a job's list always names its nodes."""
    names, lists = _names(cell), [*map(_names, peers)]
    if column.field != "totals" and "node" not in names and all("node" in each for each in lists):
        return "cut"
    if names not in lists and any(each[: len(names)] == names for each in lists):
        return "cut"
    if names[-1] not in {"node", *(each[-1] for each in lists)}:
        return "unsure"
    return "cut" if cell not in peers and _begins_another(cell, peers) else "whole"


def _begins_another(cell: str, peers: set[str]) -> bool:
    return any(peer != cell and peer.startswith(cell) for peer in peers)


def _peers(layout: Layout, row: Row, above: Sequence[bytes], *, same_state: bool) -> set[str]:
    """The last values of the rows above: of jobs for a job, and of steps for a step."""
    found = set()
    for line in above:
        with contextlib.suppress(ValueError):
            cells = layout.cells(line)
            _, step, values = layout.columns.read(list(cells))
            if bool(step) == bool(row[1]) and (not same_state or values.state == row[2].state):
                found.add(cells[-1].strip(" "))
    return found


def _unit(size: str) -> str:
    """`1.50Gn` as `1Kn`: what is left says only how sizes are spelled."""
    return size if size == "0" else re.sub("[KMGTP]", "K", re.sub("[0-9.]+", "1", size))


def _names(resources: str) -> list[str]:
    return [entry.partition("=")[0] for entry in resources.split(",")]
