"""Tells whether a file was cut within its last value.

sacct ends every line, so a last line without an end was either cut or saved by an editor. A row that lacks
a whole column is a bad line in any case, so only the last column is in question.
"""

import contextlib
import re
from collections.abc import Sequence

from monster.sources.accounting.bad_lines import BadLine, Notify
from monster.sources.accounting.columns.cells import BLANK
from monster.sources.accounting.columns.known import SacctColumn
from monster.sources.accounting.job_rows import JobRow
from monster.sources.accounting.rows.layouts import Layout
from monster.sources.accounting.rows.parser import Completeness, ParsedRow
from monster.sources.accounting.runs.sizes import cpus_from_time, nodes_in

_LINES_COMPARED = 1000
_SIZES = frozenset({"allocated", "cpus", "nodes", "gres", "held_cpu_seconds", "node_list"})
_MEMORY = frozenset({"max_rss_mib", "requested_memory"})
_DURATIONS = frozenset({"Elapsed", "Suspended", "Timelimit", "TotalCPU", "UserCPU", "SystemCPU", "CPUTime"})
_WHOLE_DURATION = re.compile(r".*(?::\d\d:\d\d|\.\d{3}|[A-Za-z])")


class UnendedLine(bytes):
    """A file's last line, which no line break follows."""

    # The lines before it, with which its last value is compared.
    above: Sequence[bytes]


def unended_line(line: bytes, above: Sequence[bytes]) -> UnendedLine:
    last = UnendedLine(line)
    last.above = above[-_LINES_COMPARED:]
    return last


def check_last_row(
    layout: Layout, number: int, text: bytes, row: ParsedRow, above: Sequence[bytes], notify: Notify
) -> BadLine | None:
    """Gives a BadLine if the last row was cut. If that cannot be told, it marks a size in the last column."""
    column, values = layout.parser.columns[-1], row.values
    cells = layout.cells(text)
    # A delimiter within a text can make up for a column that was cut off, and then values are out of place.
    if fault := layout.parser.first_bad_value(cells):
        return BadLine(number, f"the file seems cut short, since {fault}: copy it again")
    if not layout.parser.is_stored[-1]:
        return None
    cell = cells[-1].strip(" ")
    times = [each for each, owner in zip(cells, layout.parser.columns, strict=True) if owner.is_time]
    completeness = (
        layout.last_value_completeness(text)
        or _by_spelling(column, cell, times)
        or _by_other_columns(column, cell, row)
        or _by_rows_above(column, cell, _last_values_above(layout, row, above, same_state=not cell))
    )
    if completeness == "cut":
        return BadLine(
            number,
            f"the file seems cut short within {column.name} {cell[:40]!r}: copy it again. "
            "If that value is whole, end the line with a line break",
        )
    if completeness == "unsure":
        notify(f"the last line has no line break, so the file may be cut short within {column.name}")
        if isinstance(values, JobRow) and column.field in _SIZES:
            values.size_estimated = True
    return None


def _by_spelling(column: SacctColumn, cell: str, times: Sequence[str]) -> Completeness | None:
    """Judges a value by how it ends. `times` are the cells of the row's times."""
    if not cell:
        return None
    if cell in BLANK or cell == "0" or (column.field in ("exit", "derived_exit") and cell.endswith(":0")):
        return "whole"
    if column.is_time:
        # Epoch seconds that lack a digit, and a time that lacks its offset, still read as times.
        return "cut" if any(len(each.strip(" ")) > len(cell) for each in times) else "whole"
    if column.name in _DURATIONS:
        return "whole" if _WHOLE_DURATION.fullmatch(cell) else "cut"
    if column.name == "State" and not cell[-1].isdigit():
        return "whole"
    return None


def _by_other_columns(column: SacctColumn, cell: str, row: ParsedRow) -> Completeness | None:
    """Judges a value by what the rest of its row says that it should be."""
    values = row.values
    expected: dict[str | None, object] = {}
    if values.start > 0 and values.end > 0:
        expected["elapsed"] = values.end - values.start - (getattr(values, "suspended", 0) or 0)
    if isinstance(values, JobRow):
        expected["cpus"] = values.allocated.tres.cpus or cpus_from_time(values, values.elapsed)
        expected["nodes"] = expected["allocated"] = nodes_in(values.node_list)
    whole = expected.get(column.field)
    if column.name == "JobIDRaw" and (row.step or row.job.isdecimal()):
        whole = cell if row.step else row.job
    if column.field == "allocated":
        cell = cell.rpartition(",node=")[2]
    if whole is None or not cell or not str(whole).startswith(cell):
        return None
    return "whole" if str(whole) == cell else "cut"


def _by_rows_above(column: SacctColumn, cell: str, others: set[str]) -> Completeness:
    """Judges a value by whether other rows have it, or have a longer one that begins with it."""
    if cell and "TRES" in column.name:
        return _by_lists_above(column, cell, others - BLANK)
    if column.field in _MEMORY:
        cell, others = _size_pattern(cell), {*map(_size_pattern, others)}
    if cell in others:
        return "unsure" if _begins_another(cell, others) else "whole"
    return "cut" if _begins_another(cell, others) else "unsure"


def _by_lists_above(column: SacctColumn, cell: str, others: set[str]) -> Completeness:
    """Judges a list of resources. sacct lists them in one order, and a job's list always names its nodes."""
    names, lists = _names(cell), [*map(_names, others)]
    if column.field != "totals" and "node" not in names and all("node" in each for each in lists):
        return "cut"
    if names not in lists and any(each[: len(names)] == names for each in lists):
        return "cut"
    if names[-1] not in {"node", *(each[-1] for each in lists)}:
        return "unsure"
    return "cut" if cell not in others and _begins_another(cell, others) else "whole"


def _begins_another(cell: str, others: set[str]) -> bool:
    return any(other != cell and other.startswith(cell) for other in others)


def _last_values_above(
    layout: Layout, row: ParsedRow, above: Sequence[bytes], *, same_state: bool
) -> set[str]:
    """Gives the last values of the rows above: of jobs for a job, and of steps for a step."""
    found = set()
    for line in above:
        with contextlib.suppress(ValueError):
            cells = layout.cells(line)
            other = layout.parser.parse(list(cells))
            same_kind = bool(other.step) == bool(row.step)
            if same_kind and (not same_state or other.values.state == row.values.state):
                found.add(cells[-1].strip(" "))
    return found


def _size_pattern(size: str) -> str:
    """Turns `1.50Gn` into `1Kn`, so that what is left says only how sizes are spelled."""
    return size if size == "0" else re.sub("[KMGTP]", "K", re.sub("[0-9.]+", "1", size))


def _names(resources: str) -> list[str]:
    return [entry.partition("=")[0] for entry in resources.split(",")]
