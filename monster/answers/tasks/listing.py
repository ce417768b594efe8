"""Lists the latest run of each job and array task, with pending ranges expanded."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, repeat
from operator import attrgetter
from typing import NamedTuple

from monster.errors import MonsterError, SettingsError
from monster.records import AccountingRow, Run, Step
from monster.sources.accounting.columns.cells import job_id
from monster.sources.accounting.job_rows import PLAIN_JOB, JobPosition
from monster.sources.slurm.gres import task_ranges

# A little more than Slurm's largest array.
MAX_PENDING_TASKS = 5_000_000
_RANK = attrgetter("attempt.rank")


class TaskOutcome(NamedTuple):
    """Says how a task ended, and how its batch and extern steps did."""

    state: str
    exit_code: str | None
    batch_state: str | None
    batch_exit_code: str | None
    extern_state: str | None
    extern_exit_code: str | None


class _Rank(NamedTuple):
    """Orders the attempts at a task. The one that ranks highest is shown."""

    submit_time: int
    # A task's own row is newer than the range of pending tasks that held it.
    is_own_row: bool
    row_number: int


class Attempt(NamedTuple):
    """Holds what one row of accounting says of each task that it stands for."""

    rank: _Rank
    outcome: TaskOutcome
    megabytes: float | None
    total_megabytes: float | None
    seconds: int | None


class Task(NamedTuple):
    job: int
    task: int | None
    component: int | None
    attempt: Attempt


COLUMNS = (
    "job",
    "task",
    *TaskOutcome._fields,
    "megabytes",
    "elapsed",
    "hours",
    "total_megabytes",
    "component",
)


class TaskSelection:
    """Selects tasks by ids as squeue shows them: `12`, `12_3`, `12_[1-5]` or `12+1`. No ids select all."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.positions: dict[int, list[JobPosition]] = {}
        for text in ids:
            for part in [text] if "[" in text else text.split(","):
                try:
                    number, position = job_id(part)
                except ValueError:
                    raise SettingsError(
                        f"{part!r} is not a job id such as 12, 12_3 or 12+1. For a file, use --file."
                    ) from None
                self.positions.setdefault(number, []).append(position)
        self._tasks = {
            position: task_ranges(position.array_tasks or str(position.array_task_id))[0]
            for positions in self.positions.values()
            for position in positions
            if position.array_job_id
        }

    def has_job(self, run: Run) -> bool:
        return not self.positions or _job(run) in self.positions or run.job_id in self.positions

    def has_task(self, task: Task) -> bool:
        """Says whether a task is wanted, given that its job is."""
        for position in self.positions.get(task.job, [PLAIN_JOB]):
            if position is PLAIN_JOB or (position.het_job_id and position.het_job_offset == task.component):
                return True
            if task.task is not None and any(task.task in tasks for tasks in self._tasks.get(position, ())):
                return True
        return False


class TaskListing:
    """Keeps the latest attempt at each wanted task, and gives the tasks in order when iterated."""

    def __init__(self, rows: Iterable[AccountingRow], wanted: TaskSelection) -> None:
        self._wanted = wanted
        self._single: dict[int, dict[tuple[int | None, int | None], Attempt]] = defaultdict(dict)
        self._ranges: dict[int, list[tuple[list[range], Attempt]]] = defaultdict(list)
        self._pending = 0
        # The wanted job ids that some row has.
        self.found: set[int] = set()
        # Arrays whose list of tasks Slurm cut short.
        self.incomplete: set[int] = set()
        for row_number, row in enumerate(rows):
            if wanted.has_job(row.run):
                self._add(row, row_number)

    def __iter__(self) -> Iterator[Task]:
        for job in sorted(self._single.keys() | self._ranges.keys()):
            yield from filter(self._wanted.has_task, self._tasks_of(job))

    def _tasks_of(self, job: int) -> Iterator[Task]:
        """Gives a job's tasks. Ranges are expanded as they are printed, since one can hold millions."""
        singles = sorted(
            (Task(job, *key, each) for key, each in self._single.get(job, {}).items()), key=_order
        )
        pending = [
            map(Task, repeat(job), tasks, repeat(None), repeat(attempt))
            for ranges, attempt in self._ranges.get(job, ())
            for tasks in ranges
        ]
        for _, attempts in groupby(heapq.merge(singles, *pending, key=_order), _order):
            yield max(attempts, key=_RANK)

    def _add(self, row: AccountingRow, row_number: int) -> None:
        run, job = row.run, _job(row.run)
        self.found.update(self._wanted.positions.keys() & {job, run.job_id})
        if run.array_tasks and run.array_task_id is None:
            ranges, cut = task_ranges(run.array_tasks)
            self._pending += sum(map(len, ranges))
            if self._pending > MAX_PENDING_TASKS:
                raise MonsterError(f"over {MAX_PENDING_TASKS:,} tasks have not started: name fewer jobs")
            if cut:
                self.incomplete.add(job)
            self._ranges[job].append((ranges, _attempt(row, _Rank(run.submit_time, False, row_number))))
            return
        key = run.array_task_id, run.het_job_offset
        attempt, known = _attempt(row, _Rank(run.submit_time, True, row_number)), self._single[job].get(key)
        if known and known.outcome.state == "RESIZING" and known.rank.submit_time <= run.submit_time:
            is_repeated_row = known._replace(rank=attempt.rank) == attempt
            if not is_repeated_row:
                attempt = _join_resized(known, attempt)
        if not known or known.rank < attempt.rank:
            self._single[job][key] = attempt


def task_row(task: Task) -> tuple[object, ...]:
    """Gives a task's value for each of COLUMNS."""
    attempt, seconds = task.attempt, task.attempt.seconds
    elapsed = hours = None
    if seconds is not None:
        days, rest = divmod(seconds, 86400)
        elapsed = (f"{days}-" if days else "") + f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
        hours = round(seconds / 3600, 6)
    peak, total = _rounded(attempt.megabytes), _rounded(attempt.total_megabytes)
    return task.job, task.task, *attempt.outcome, peak, elapsed, hours, total, task.component


def _rounded(megabytes: float | None) -> float | None:
    return None if megabytes is None else round(megabytes, 3)


def _order(task: Task) -> tuple[int, int]:
    return -1 if task.task is None else task.task, -1 if task.component is None else task.component


def _job(run: Run) -> int:
    """Gives the id under which squeue shows a run."""
    return run.array_job_id or run.het_job_id or run.job_id


def _attempt(row: AccountingRow, rank: _Rank) -> Attempt:
    steps = {step.step: step for step in row.steps}
    outcome = TaskOutcome(
        row.run.state,
        _state_and_exit(row.run)[1],
        *_state_and_exit(steps.get("batch")),
        *_state_and_exit(steps.get("extern")),
    )
    peak = _largest(row.max_rss_mib, *(step.max_rss_mib for step in row.steps))
    return Attempt(rank, outcome, peak, _largest(*(s.total_rss_mib for s in row.steps)), row.elapsed_seconds)


def _join_resized(before: Attempt, after: Attempt) -> Attempt:
    """Joins the rows into which a resize splits a run. Accounting may list a step with the first only."""
    outcome = after.outcome
    if not outcome.batch_state:
        outcome = before.outcome._replace(state=outcome.state, exit_code=outcome.exit_code)
    return after._replace(
        outcome=outcome,
        megabytes=_largest(before.megabytes, after.megabytes),
        total_megabytes=_largest(before.total_megabytes, after.total_megabytes),
        seconds=None if after.seconds is None else after.seconds + (before.seconds or 0),
    )


def _state_and_exit(of: Run | Step | None) -> tuple[str | None, str | None]:
    if of is None:
        return None, None
    return of.state, None if of.exit_code is None else f"{of.exit_code}:{of.exit_signal or 0}"


def _largest(*sizes: float | None) -> float | None:
    return max(filter(None, sizes), default=None)
