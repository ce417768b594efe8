"""Reads the weekly history that forecasts start from."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta

import numpy as np
from msgspec import Struct

from monster.report.forecasting.curves import Floats
from monster.report.forecasting.pools import NodeType, Pool, PoolResource
from monster.report.scope import SQL, Scope
from monster.report.sums import grouped, total_or_unknown

RECENT_WEEKS = 12
_LONGEST_HISTORY = timedelta(weeks=105)
# A mean over half a week will do. A sum over jobs needs nearly all of them.
_ENOUGH_FOR_MEANS, _ENOUGH_FOR_SUMS = 0.5, 0.9
# For each resource: its field of _UsedRow, and how many of the rows' units make one of the report's.
_USED_FIELDS = {"cpu": "cpus", "memory": "memory_mib", "gpu": "gpus"}
_SCALES = {"cpu": 1, "memory": 1024, "gpu": 1}
# A week was capacity-bound if a resource was full, counting what was blocked, or busy with a long queue.
# The queue is as a share of what ran.
_FULL, _BUSY, _LONG_QUEUE = 0.9, 0.5, 0.25


class _WeekRow(Struct):
    start_time: datetime
    end_time: datetime
    observed_share: float
    jobs_observed_share: float
    whole: bool
    accounted: bool


class _WeeklyMeans(Struct):
    """What the rows of means have in common."""

    start_time: datetime
    partition: str | None
    gpu_model: str | None


class _PolledRow(_WeeklyMeans):
    resource: str
    held: float | None
    unallocatable: float | None


class _UsedRow(_WeeklyMeans):
    cpus: float | None
    memory_mib: float | None
    gpus: float | None


class _BacklogRow(_WeeklyMeans):
    running_cpus: float | None
    waiting_cpus: float | None
    running_gpus: float | None
    waiting_gpus: float | None


class WeeklyHistory:
    """The whole weeks that are known. Polls say where jobs ran, but accounting is used if it has more."""

    def __init__(self, scope: Scope, inventory: list[NodeType]) -> None:
        self._inventory = inventory
        since = max(scope.first, scope.as_of - _LONGEST_HISTORY)
        weeks = []
        if since < scope.as_of:
            weeks = scope.rows(_WeekRow, SQL["weeks"], since=since, until=scope.as_of)
        polled = [week for week in weeks if week.whole and week.observed_share >= _ENOUGH_FOR_MEANS]
        accounted = _with_all_jobs(weeks)
        self.from_polls = len(polled) >= len(accounted)
        known = polled if self.from_polls else accounted
        self.mondays: list[date] = [scope.local(week.start_time).date() for week in known]
        self.week_numbers: Floats = np.array([day.toordinal() // 7 for day in self.mondays], dtype=float)
        self._indexes = {week.start_time: index for index, week in enumerate(known)}
        # Each is by partition. Of the first two, only the source that is used has rows.
        self._polled: dict[str | None, list[_PolledRow]] = {}
        self._used: dict[str | None, list[_UsedRow]] = {}
        self._backlog: dict[str | None, list[_BacklogRow]] = {}
        if known:
            self._read_means(scope, known)

    def _read_means(self, scope: Scope, weeks: list[_WeekRow]) -> None:
        starts, ends = [week.start_time for week in weeks], [week.end_time for week in weeks]
        if self.from_polls:
            polled = scope.rows(_PolledRow, SQL["polled_weeks"], starts=starts, ends=ends)
            self._polled = grouped(polled, lambda row: row.partition)
        else:
            used = scope.rows(_UsedRow, SQL["used_weeks"], starts=starts, ends=ends)
            self._used = grouped(used, lambda row: row.partition)
        recent = scope.rows(_BacklogRow, SQL["backlog"], since=starts[-RECENT_WEEKS:][0], until=ends[-1])
        in_known_weeks = [row for row in recent if row.start_time in self._indexes]
        self._backlog = grouped(in_known_weeks, lambda row: row.partition)

    def partitions(self) -> set[str]:
        return {name for name in (*self._polled, *self._used) if name}

    def gpu_models(self, partition: str | None) -> set[str | None]:
        """Gives the GPU models that accounting names, in one partition or in all."""
        groups = (rows for name, rows in self._used.items() if partition in (None, name))
        return {row.gpu_model for rows in groups for row in rows if row.gpus}

    def knows(self, resource: PoolResource) -> bool:
        """Says whether each week has a figure. Polls always give one, but a file may lack the column."""
        weeks = grouped((row for rows in self._used.values() for row in rows), lambda row: row.start_time)
        field = _USED_FIELDS[resource]
        return all(total_or_unknown(getattr(row, field) for row in own) is not None for own in weeks.values())

    def held(self, pool: Pool, resource: PoolResource) -> Floats:
        """Gives each week's mean of what jobs held."""
        if self.from_polls:
            return self._polled_means(pool, resource, "held")
        return self._spread(self._used, pool, resource, _USED_FIELDS[resource]) / _SCALES[resource]

    def count_bound_weeks(self, pool: Pool) -> int:
        """Counts the recent weeks in which the pool could not have done much more."""
        queued_for: PoolResource = "gpu" if pool.kind == "gpu_model" else "cpu"
        running = self._spread(self._backlog, pool, queued_for, f"running_{queued_for}s")
        waiting = self._spread(self._backlog, pool, queued_for, f"waiting_{queued_for}s")
        long_queue = waiting > _LONG_QUEUE * running
        shares = []
        for resource in pool.resources:
            if installed := pool.installed(self._inventory, resource):
                # Only polls show what was blocked. Without them it counts as nothing.
                blocked = self._polled_means(pool, resource, "unallocatable")
                shares.append((self.held(pool, resource) + blocked) / installed)
        bound = np.max(shares, axis=0) >= np.where(long_queue, _BUSY, _FULL) if shares else long_queue
        return int(np.count_nonzero(bound[-RECENT_WEEKS:]))

    def _polled_means(self, pool: Pool, resource: PoolResource, field: str) -> Floats:
        rows = (row for row in self._polled.get(pool.partition, ()) if row.resource == resource)
        return self._sum_by_week(rows, pool, field) / _SCALES[resource]

    def _spread(
        self,
        by_partition: Mapping[str | None, Sequence[_WeeklyMeans]],
        pool: Pool,
        resource: PoolResource,
        field: str,
    ) -> Floats:
        """Spreads each partition's figures over its nodes, and adds up what falls on the pool's."""
        sums = np.zeros(len(self.mondays))
        for partition, rows in by_partition.items():
            if share := pool.share_of(partition, self._inventory, resource):
                sums += share * self._sum_by_week(rows, pool, field)
        return sums

    def _sum_by_week(self, rows: Iterable[_WeeklyMeans], pool: Pool, field: str) -> Floats:
        sums = np.zeros(len(self.mondays))
        for row in rows:
            if pool.includes_model(row.gpu_model):
                sums[self._indexes[row.start_time]] += getattr(row, field) or 0
        return sums


def _with_all_jobs(weeks: list[_WeekRow]) -> list[_WeekRow]:
    """Picks the whole weeks whose jobs are all known, from polls or from accounting.

    A week at the edge of what accounting covers has only some of its jobs, so its neighbours must have jobs
    too. The time before the first week counts as unknown, and the time after the last as known.
    """
    known = [week.accounted or week.jobs_observed_share >= _ENOUGH_FOR_SUMS for week in weeks]
    padded = [False, *known, True]
    return [
        week
        for index, week in enumerate(weeks)
        if week.whole and (week.jobs_observed_share >= _ENOUGH_FOR_SUMS or all(padded[index : index + 3]))
    ]
