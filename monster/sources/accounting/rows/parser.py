"""Turns the cells of a row into the values of a job or a step."""

from collections.abc import Callable, Sequence
from operator import call, itemgetter
from typing import Any, Literal

from msgspec import Struct

from monster.errors import SettingsError
from monster.sources.accounting.columns import cells
from monster.sources.accounting.columns.known import COLUMNS, RECOMMENDED_COMMAND, CellParser, column_named
from monster.sources.accounting.columns.time_parser import TimeParser
from monster.sources.accounting.job_rows import PLAIN_JOB, JobRow, StepRow

# The id of a run that the file does not identify.
UNIDENTIFIED = 0
# A run is counted rightly without these, so a doubt about one is no reason to leave its row out.
_DESCRIPTIONS = frozenset(
    {"name", "features", "licenses", "command", "directory", "comment", "energy_joules"}
)
_CPU_PARTS = ("UserCPU", "SystemCPU")
# Where `RowParser.parse` puts the blank cell that stands for every missing column.
_BLANK_CELL = -1

# What is known of the last value of a file that does not end in a line break.
Completeness = Literal["whole", "cut", "unsure"]


class ParsedRow(Struct, gc=False):
    # The job's id as the file spells it.
    job: str
    # Empty on the job's own row.
    step: str
    values: JobRow | StepRow


class RowParser:
    """Parses the rows of a file with the given columns. Each of its lists has one entry for each column.

    With `need_identity`, the columns and each row must say which run it is, as an import needs.
    """

    def __init__(self, names: Sequence[str], times: TimeParser, *, need_identity: bool) -> None:
        self._need_identity = need_identity
        self.columns = [column_named(name) for name in names]
        self.index_of: dict[str, int] = {}
        for index, column in enumerate(self.columns):
            self.index_of.setdefault(column.name, index)
        self._check_columns()
        self.id_index = self.index_of["JobID" if "JobID" in self.index_of else "JobIDRaw"]
        self._raw_id_index = self.index_of.get("JobIDRaw")
        self._cpu_parts: list[int] = []
        if "TotalCPU" not in self.index_of and all(name in self.index_of for name in _CPU_PARTS):
            self._cpu_parts = [self.index_of[name] for name in _CPU_PARTS]

        self.cell_parsers: list[CellParser] = [column.parse or times.read for column in self.columns]
        self.is_free_text = [column.is_free_text for column in self.columns]
        self.is_stored = [
            bool(column.field) or column.name.startswith("JobID") or index in self._cpu_parts
            for index, column in enumerate(self.columns)
        ]
        self.is_essential = [
            stored and column.field not in _DESCRIPTIONS
            for column, stored in zip(self.columns, self.is_stored, strict=True)
        ]
        self._job_parsers, self._job_cells = self._plan(JobRow)
        self._step_parsers, self._step_cells = self._plan(StepRow)

    def parse(self, row: list[str]) -> ParsedRow:
        """Parses one cell for each column, or raises ValueError. `row` gains a blank cell at its end."""
        row.append("")
        try:
            job, step = cells.split_step(row[self.id_index])
            # `map` calls each field's parser on its cell, and is much quicker than a loop in Python.
            if step:
                step_row = StepRow(*map(call, self._step_parsers, self._step_cells(row)))
                if self._cpu_parts:
                    step_row.cpu_seconds = self._total_cpu(row)
                return ParsedRow(job, step, step_row)
            job_row = JobRow(*map(call, self._job_parsers, self._job_cells(row)))
            if self._cpu_parts:
                job_row.cpu_seconds = self._total_cpu(row)
            job_row.job_id, job_row.position = cells.job_id(job)
            raw_id = job if self._raw_id_index is None else row[self._raw_id_index]
            raw_position = PLAIN_JOB
            if raw_id != job:
                job_row.job_id, raw_position = cells.job_id(raw_id.strip(" "))
        except ValueError as error:
            raise ValueError(self.first_bad_value(row) or str(error)) from None
        if raw_position is not PLAIN_JOB:
            raise ValueError(f"JobIDRaw {raw_id[:40]!r} is not a number")
        if self._need_identity:
            self._check_identity(job_row)
        return ParsedRow(job, "", job_row)

    def first_bad_value(self, row: Sequence[str]) -> str | None:
        """Names the first value that its column cannot hold, stored or not."""
        for column, parse, cell in zip(self.columns, self.cell_parsers, row, strict=False):
            try:
                parse(cell)
            except ValueError as fault:
                return f"{column.name} {cell[:40]!r} {fault}"
        return None

    def _check_identity(self, row: JobRow) -> None:
        """Raises ValueError for a run without the times that identify it, and marks one without its id."""
        if not row.submit:
            raise ValueError("it has no Submit time, which identifies a run")
        if row.elapsed and not row.start and not row.end:
            raise ValueError("it ran, but has no Start time")
        if self._raw_id_index is None and row.position is not PLAIN_JOB and row.position.het_job_offset != 0:
            # Any id made up for it would count the run twice once a poll or a better file brings it.
            row.job_id = UNIDENTIFIED

    def _total_cpu(self, row: Sequence[str]) -> float | None:
        user, system = (cells.cpu_seconds(row[index]) for index in self._cpu_parts)
        return None if user is None or system is None else user + system

    def _plan(self, row_type: type[JobRow | StepRow]) -> tuple[list[CellParser], Callable[[list[str]], Any]]:
        """Gives a parser for each field of a type of row, and a function that picks the cell for each."""
        defaults = row_type(("", None))
        parsers: list[CellParser] = []
        indexes = []
        for field in row_type.__struct_fields__:
            index = self._column_for(field)
            if index is None:
                parsers.append({"": getattr(defaults, field)}.get)
                indexes.append(_BLANK_CELL)
            else:
                parsers.append(self.cell_parsers[index])
                indexes.append(index)
        # The fields after the last that has a column get their defaults without a call.
        # Two must stay, since `itemgetter` gives no tuple for one.
        while len(indexes) > 2 and indexes[-1] == _BLANK_CELL:
            del parsers[-1], indexes[-1]
        return parsers, itemgetter(*indexes)

    def _column_for(self, field: str) -> int | None:
        names = [column.name for column in COLUMNS.values() if column.field == field]
        name = next((name for name in names if name in self.index_of), None)
        # CPUTime is slow to read, and tells nothing new beside a count of CPUs.
        if name is None or (name == "CPUTime" and self.index_of.keys() & {"AllocCPUS", "NCPUS"}):
            return None
        return self.index_of[name]

    def _check_columns(self) -> None:
        fields = {column.field for column in self.columns}
        needs = {"JobID": "JobID" in self.index_of or "JobIDRaw" in self.index_of, "State": "state" in fields}
        if self._need_identity:
            needs["Submit"] = "submit" in fields
            needs["Start"] = "start" in fields or {"end", "elapsed"} <= fields
            needs["End"] = "end" in fields or {"start", "elapsed"} <= fields
        if missing := [name for name, present in needs.items() if not present]:
            raise SettingsError(
                f"the file has no column {', '.join(missing)}, so it does not say which runs it holds. "
                f"Make one with: {RECOMMENDED_COMMAND}"
            )
