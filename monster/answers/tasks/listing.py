"""The latest run of each job and array task, with pending ranges expanded."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, repeat
from operator import attrgetter
from typing import NamedTuple

from monster.errors import MonsterError, SettingsError
from monster.records import Accounted, Run, Step
from monster.sources.accounting.cells import job_id
from monster.sources.accounting.rows import ALONE, Place
from monster.sources.slurm.gres import task_ranges

# A little more than Slurm's largest array.
MAX_PENDING_TASKS = 5_000_000
_RANK = attrgetter("attempt.rank")


class Outcome(NamedTuple):
    state: str
    exit_code: str | None
    batch_state: str | None
    batch_exit_code: str | None
    extern_state: str | None
    extern_exit_code: str | None


class Attempt(NamedTuple):
    """What one row of accounting says of each task that it stands for."""

    # Of two attempts at a task, the one that ranks higher is shown.
    rank: tuple[int, bool, int]
    outcome: Outcome
    megabytes: float | None
    total_megabytes: float | None
    seconds: int | None


class Task(NamedTuple):
    job: int
    task: int | None
    component: int | None
    attempt: Attempt


COLUMNS = ("job", "task", *Outcome._fields, "megabytes", "elapsed", "hours", "total_megabytes", "component")


class Wanted:
    """Job ids as squeue shows them: `12`, `12_3`, `12_[1-5]` or `12+1`. Without any, everything is wanted."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.places: dict[int, list[Place]] = {}
        for text in ids:
            for part in [text] if "[" in text else text.split(","):
                try:
                    number, place = job_id(part)
                except ValueError:
                    raise SettingsError(
                        f"{part!r} is not a job id such as 12, 12_3 or 12+1. For a file, use --file."
                    ) from None
                self.places.setdefault(number, []).append(place)
        self._tasks = {
            place: task_ranges(place.array_tasks or str(place.array_task_id))[0]
            for places in self.places.values()
            for place in places
            if place.array_job_id
        }

    def has_job(self, run: Run) -> bool:
        return not self.places or _job(run) in self.places or run.job_id in self.places

    def has_task(self, task: Task) -> bool:
        """For a task of a job that `has_job`."""
        return any(
            place is ALONE
            or (place.het_job_id and place.het_job_offset == task.component)
            or (task.task is not None and any(task.task in tasks for tasks in self._tasks.get(place, ())))
            for place in self.places.get(task.job, [ALONE])
        )


class Listing:
    def __init__(self, rows: Iterable[Accounted], wanted: Wanted) -> None:
        self._wanted = wanted
        self._single: dict[int, dict[tuple[int | None, int | None], Attempt]] = defaultdict(dict)
        self._ranges: dict[int, list[tuple[list[range], Attempt]]] = defaultdict(list)
        self._pending = 0
        self.found: set[int] = set()
        # Arrays whose list of tasks Slurm cut short.
        self.incomplete: set[int] = set()
        for order, row in enumerate(rows):
            if wanted.has_job(row.run):
                self._add(row, order)

    def __iter__(self) -> Iterator[Task]:
        for job in sorted(self._single.keys() | self._ranges.keys()):
            yield from filter(self._wanted.has_task, self._tasks_of(job))

    def _tasks_of(self, job: int) -> Iterator[Task]:
        """Ranges are expanded as they are printed, since one line can stand for millions of tasks."""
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

    def _add(self, row: Accounted, order: int) -> None:
        run, job = row.run, _job(row.run)
        self.found.update(self._wanted.places.keys() & {job, run.job_id})
        if run.array_tasks and run.array_task_id is None:
            ranges, cut = task_ranges(run.array_tasks)
            self._pending += sum(map(len, ranges))
            if self._pending > MAX_PENDING_TASKS:
                raise MonsterError(f"over {MAX_PENDING_TASKS:,} tasks have not started: name fewer jobs")
            if cut:
                self.incomplete.add(job)
            self._ranges[job].append((ranges, _attempt(row, (run.submit_time, False, order))))
            return
        key = run.array_task_id, run.het_job_offset
        attempt, known = _attempt(row, (run.submit_time, True, order)), self._single[job].get(key)
        if known and known.outcome.state == "RESIZING" and known.rank[0] <= run.submit_time:
            attempt = _continued(known, attempt) if known[1:] != attempt[1:] else attempt
        if not known or known.rank < attempt.rank:
            self._single[job][key] = attempt


def task_row(task: Task) -> tuple[object, ...]:
    _, outcome, megabytes, total, seconds = task.attempt
    elapsed = hours = None
    if seconds is not None:
        days, rest = divmod(seconds, 86400)
        elapsed = (f"{days}-" if days else "") + f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
        hours = round(seconds / 3600, 6)
    peak, total = (each and round(each, 3) for each in (megabytes, total))
    return task.job, task.task, *outcome, peak, elapsed, hours, total, task.component


def _order(task: Task) -> tuple[int, int]:
    return -1 if task.task is None else task.task, -1 if task.component is None else task.component


def _job(run: Run) -> int:
    return run.array_job_id or run.het_job_id or run.job_id


def _attempt(row: Accounted, rank: tuple[int, bool, int]) -> Attempt:
    steps = {step.step: step for step in row.steps}
    outcome = Outcome(
        row.run.state, _ending(row.run)[1], *_ending(steps.get("batch")), *_ending(steps.get("extern"))
    )
    peak = _largest(row.max_rss_mib, *(step.max_rss_mib for step in row.steps))
    return Attempt(rank, outcome, peak, _largest(*(s.total_rss_mib for s in row.steps)), row.elapsed_seconds)


def _continued(before: Attempt, after: Attempt) -> Attempt:
    """Accounting splits a run at each resize, and may list a step with the first part only."""
    return after._replace(
        outcome=after.outcome
        if after.outcome.batch_state
        else Outcome(*after.outcome[:2], *before.outcome[2:]),
        megabytes=_largest(before.megabytes, after.megabytes),
        total_megabytes=_largest(before.total_megabytes, after.total_megabytes),
        seconds=None if after.seconds is None else after.seconds + (before.seconds or 0),
    )


def _ending(of: Run | Step | None) -> tuple[str | None, str | None]:
    if of is None:
        return None, None
    return of.state, None if of.exit_code is None else f"{of.exit_code}:{of.exit_signal or 0}"


def _largest(*sizes: float | None) -> float | None:
    return max(filter(None, sizes), default=None)
