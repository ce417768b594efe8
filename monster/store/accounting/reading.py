"""Reads all that is stored of the runs that a batch of accounting rows may concern."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from monster.parse.accounting.intervals import AllocationInterval
from monster.parse.accounting.stored_run import RunsByJob, StoredRun
from monster.parse.accounting.time_zones import MAX_OFFSET_SECONDS
from monster.records import Allocation, Run, Step, Usage
from monster.store.bulk import Bulk, table_name
from monster.store.statements import column_list, statements

_SQL = statements("accounting")
_KEY_COLUMNS = ("job_id", "submit_time")
_INTERVAL_COLUMNS = ("start_time", "end_time", "end_estimated", "node_id")
# The columns that hold a StoredRun. Each list begins with the run's key.
JOB_COLUMNS = Run.__struct_fields__ + Usage.__struct_fields__
STEP_COLUMNS = _KEY_COLUMNS + Step.__struct_fields__
ALLOCATION_COLUMNS = _KEY_COLUMNS + _INTERVAL_COLUMNS + Allocation.__struct_fields__

_KEY_END = len(_KEY_COLUMNS)
_INTERVAL_END = _KEY_END + len(_INTERVAL_COLUMNS)
_RUN_END = len(Run.__struct_fields__)


class NearbyRuns(NamedTuple):
    by_job: RunsByJob
    # When a poll last read each run, by its key. A run that changes is written anew, and must keep this.
    details_times: dict[tuple[int, int], int | None]

    def runs(self) -> list[Run]:
        return [stored.run for of_job in self.by_job.values() for stored in of_job.values()]


def read_nearby_runs(bulk: Bulk, cluster_id: int, given: Sequence[Run]) -> NearbyRuns:
    """Reads the runs of the given jobs around the given times, with room for a wrong time zone."""

    def select(
        statement: str, table: str, columns: Sequence[str], job_ids: set[int], since: int
    ) -> list[tuple[Any, ...]]:
        query = _SQL[statement].format(table=table_name(table), columns=column_list(columns))
        return bulk.rows(query, cluster_id, list(job_ids), since, until)

    since = min([run.submit_time for run in given]) - MAX_OFFSET_SECONDS
    until = max([run.end_time or run.submit_time for run in given]) + MAX_OFFSET_SECONDS
    rows = select("runs_near", "jobs", (*JOB_COLUMNS, "details_time"), {run.job_id for run in given}, since)
    found = NearbyRuns(by_job={}, details_times={})
    if not rows:
        return found
    runs = bulk.records(Run, "jobs", [row[:_RUN_END] for row in rows])
    job_ids = {run.job_id for run in runs}
    first_submit = min([run.submit_time for run in runs])
    steps = _steps_by_run(select("rows_of_jobs", "steps", STEP_COLUMNS, job_ids, first_submit))
    intervals = _intervals_by_run(
        bulk, select("rows_of_jobs", "allocations", ALLOCATION_COLUMNS, job_ids, first_submit)
    )
    for run, row in zip(runs, rows, strict=True):
        key = run.key
        *usage, details_time = row[_RUN_END:]
        stored = StoredRun(run, Usage(*usage), tuple(steps[key]), tuple(intervals[key]))
        found.by_job.setdefault(run.job_id, {})[run.submit_time] = stored
        found.details_times[key] = details_time
    return found


def _steps_by_run(rows: list[tuple[Any, ...]]) -> defaultdict[tuple[int, ...], list[Step]]:
    steps = defaultdict(list)
    for row in rows:
        steps[row[:_KEY_END]].append(Step(*row[_KEY_END:]))
    return steps


def _intervals_by_run(
    bulk: Bulk, rows: list[tuple[Any, ...]]
) -> defaultdict[tuple[int, ...], list[AllocationInterval]]:
    shares = bulk.records(Allocation, "allocations_open", [row[_INTERVAL_END:] for row in rows])
    intervals = defaultdict(list)
    for share, row in zip(shares, rows, strict=True):
        start_time, end_time, end_estimated, node_id = row[_KEY_END:_INTERVAL_END]
        interval = AllocationInterval(start_time, end_time, end_estimated, node_id, share)
        intervals[row[:_KEY_END]].append(interval)
    return intervals
