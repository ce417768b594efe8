"""Gives each job of a file its steps, and then makes its record."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from monster.records import AccountingRow, Step
from monster.sources.accounting.bad_lines import BadLine
from monster.sources.accounting.columns.time_parser import TimeParser
from monster.sources.accounting.job_rows import JobRow, StepRow
from monster.sources.accounting.rows.multiline import NumberedRow
from monster.sources.accounting.rows.parser import UNIDENTIFIED
from monster.sources.accounting.runs.records import job_record, step_record
from monster.sources.accounting.runs.time_checks import describe_future_time

# sacct prints steps right below their job. In a file sorted since, they are found this many rows away.
_WINDOW = 2000
_HOUR = 3600


class _OpenJob(Struct, gc=False):
    """A job that may still get steps."""

    line: int
    # As the file spells it.
    job_id: str
    row: JobRow
    steps: dict[str, Step]


class _StrayStep(NamedTuple):
    """A step whose job has not come yet."""

    line: int
    step: str
    row: StepRow


class StepMatcher:
    """Keeps a window of a file's jobs open for their steps. A time after `latest` makes a bad line."""

    def __init__(self, times: TimeParser, latest: int) -> None:
        self._times, self._latest = times, latest
        self._window: deque[_OpenJob] = deque()
        self._newest_by_id: dict[str, _OpenJob] = {}
        # The last job, unless a bad line has come since, which may have been another run of it.
        self._job_above: _OpenJob | None = None
        self._last_submit = 0
        self._strays: dict[str, list[_StrayStep]] = {}
        self._stray_count = 0

    def runs(self, rows: Iterator[NumberedRow | BadLine]) -> Iterator[AccountingRow | BadLine]:
        for item in rows:
            if not isinstance(item, NumberedRow):
                self._job_above = None
                yield item
                continue
            parsed = item.parsed
            row = parsed.values
            if isinstance(row, JobRow):
                self._open_job(item.number, parsed.job, row)
                if len(self._window) > _WINDOW:
                    yield self._close_oldest_job()
            elif row.start > self._latest or row.end > self._latest:
                yield BadLine(item.number, describe_future_time(self._latest, 0, row.start, row.end))
            elif not self._add_step(parsed.job, parsed.step, row):
                self._strays.setdefault(parsed.job, []).append(_StrayStep(item.number, parsed.step, row))
                self._stray_count += 1
                if self._stray_count > _WINDOW:
                    yield from self._report_strays()
        while self._window:
            yield self._close_oldest_job()
        yield from self._report_strays()

    def _open_job(self, line: int, job_id: str, row: JobRow) -> None:
        # TimeParser negates a time that occurs twice.
        if row.submit < 0 or row.eligible < 0 or row.start < 0 or row.end < 0:
            self._times.resolve_job(row, self._last_submit)
        self._last_submit = row.submit
        job = self._job_above = self._newest_by_id[job_id] = _OpenJob(line, job_id, row, {})
        self._window.append(job)
        if job_id in self._strays:
            self._strays[job_id] = [stray for stray in self._strays[job_id] if not self._adopt(stray, job)]

    def _add_step(self, job_id: str, step: str, row: StepRow) -> bool:
        """Gives a step to its job, and says whether that job has it now."""
        job = self._newest_by_id.get(job_id)
        if job is None:
            return False
        if step in job.steps:
            return job.steps[step] == step_record(step, row)
        if job is not self._job_above and not _starts_within(row, job.row):
            return False
        if row.start < 0 or row.end < 0:
            self._times.resolve_step(row, job.row)
        job.steps[step] = step_record(step, row)
        return True

    def _adopt(self, stray: _StrayStep, job: _OpenJob) -> bool:
        if stray.step in job.steps or not _starts_within(stray.row, job.row):
            return False
        self._times.resolve_step(stray.row, job.row)
        job.steps[stray.step] = step_record(stray.step, stray.row)
        return True

    def _close_oldest_job(self) -> AccountingRow | BadLine:
        """Makes a job's record. It is judged only now, so that its steps are left out with it, not singly."""
        job = self._window.popleft()
        if self._newest_by_id[job.job_id] is job:
            del self._newest_by_id[job.job_id]
        if job.row.job_id == UNIDENTIFIED:
            return BadLine(
                job.line,
                f"job {job.job_id[:40]} is part of an array or a heterogeneous job, and only the column "
                "JobIDRaw identifies such a run: add that to sacct --format",
            )
        try:
            return job_record(job.row, tuple(job.steps.values()), self._latest)
        except ValueError as error:
            return BadLine(job.line, str(error))

    def _report_strays(self) -> Iterator[BadLine]:
        for job_id, strays in self._strays.items():
            for stray in strays:
                yield BadLine(stray.line, f"step {job_id[:40]}.{stray.step} has no row of its job near it")
        self._strays, self._stray_count = {}, 0


def _starts_within(step: StepRow, job: JobRow) -> bool:
    if not step.start:
        return True
    # A time that occurs twice is negated, and may mean an hour later.
    start, slack = abs(step.start), _HOUR if step.start < 0 else 0
    return job.submit - 1 - slack <= start and (not job.end or start <= job.end)
