"""The weekly history that forecasts start from."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import Any

import numpy as np

from monster.report.curves import Floats
from monster.report.pools import NodeType, Pool, Resource
from monster.report.scope import Scope
from monster.report.sums import grouped, known_total

RECENT_WEEKS = 12
_LONGEST = timedelta(weeks=105)
# A mean over half a week will do. A sum over jobs needs nearly all of them.
_ENOUGH_FOR_MEANS, _ENOUGH_FOR_SUMS = 0.5, 0.9
_COLUMNS = {"cpu": ("cpus", 1), "memory": ("memory_mib", 1024), "gpu": ("gpus", 1)}
# A week was capacity-bound if a resource was full, counting what was blocked, or busy with a long queue.
# The queue is as a share of what ran.
_FULL, _BUSY, _LONG_QUEUE = 0.9, 0.5, 0.25


class Weeks:
    """The whole weeks that are known. Polls say where jobs ran, but accounting is used if it has more."""

    def __init__(self, scope: Scope, inventory: list[NodeType]) -> None:
        self._inventory = inventory
        since = max(scope.first, scope.as_of - _LONGEST)
        weeks = scope.rows("weeks", since=since, until=scope.as_of) if since < scope.as_of else []
        polled = [week for week in weeks if week.whole and week.share >= _ENOUGH_FOR_MEANS]
        summed = _with_all_jobs(weeks)
        self.from_polls = len(polled) >= len(summed)
        known = polled if self.from_polls else summed
        self.mondays: list[date] = [scope.local(week.start_time).date() for week in known]
        self.numbers: Floats = np.array([monday.toordinal() // 7 for monday in self.mondays], dtype=float)
        self._places = {week.start_time: place for place, week in enumerate(known)}
        self._rows: dict[str | None, list[Any]] = {}
        self._backlog: dict[str | None, list[Any]] = {}
        if known:
            spans = {"starts": list(self._places), "ends": [week.end_time for week in known]}
            rows = scope.rows("polled_weeks" if self.from_polls else "used_weeks", **spans)
            self._rows = grouped(rows, "partition")
            recent = scope.rows(
                "backlog", since=known[-RECENT_WEEKS:][0].start_time, until=known[-1].end_time
            )
            self._backlog = grouped((row for row in recent if row.start_time in self._places), "partition")

    def partitions(self) -> set[str]:
        return {name for name in self._rows if name}

    def gpu_models(self, partition: str | None) -> set[str | None]:
        """Those that accounting names."""
        groups = (rows for name, rows in self._rows.items() if partition in (None, name))
        return set() if self.from_polls else {row.gpu_model for rows in groups for row in rows if row.gpus}

    def knows(self, resource: Resource) -> bool:
        """Says whether each week has a figure. Polls always give one, but a file may lack the column."""
        if self.from_polls:
            return True
        weeks = grouped((row for rows in self._rows.values() for row in rows), "start_time")
        return all(known_total(rows, _COLUMNS[resource][0]) is not None for rows in weeks.values())

    def held(self, pool: Pool, resource: Resource) -> Floats:
        """Each week's mean of what jobs held."""
        column, unit = _COLUMNS[resource]
        if self.from_polls:
            return self._polled(pool, resource, "held") / unit
        return self._spread(self._rows, pool, resource, column) / unit

    def bound_weeks(self, pool: Pool) -> int:
        """Of the recent weeks, in how many the pool could not have done much more."""
        resource: Resource = "gpu" if pool.kind == "gpu_model" else "cpu"
        running, waiting = (
            self._spread(self._backlog, pool, resource, f"{what}_{resource}s")
            for what in ("running", "waiting")
        )
        queued = waiting > _LONG_QUEUE * running
        shares = [
            (self.held(pool, each) + self._blocked(pool, each)) / installed
            for each in pool.resources
            if (installed := pool.installed(self._inventory, each))
        ]
        bound = np.max(shares, axis=0) >= np.where(queued, _BUSY, _FULL) if shares else queued
        return int(bound[-RECENT_WEEKS:].sum())

    def _blocked(self, pool: Pool, resource: Resource) -> Floats | float:
        return self._polled(pool, resource, "unallocatable") / _COLUMNS[resource][1] if self.from_polls else 0

    def _polled(self, pool: Pool, resource: Resource, column: str) -> Floats:
        rows = self._rows.get(pool.partition, ())
        return self._by_week((row for row in rows if row.resource == resource), pool, column)

    def _spread(
        self, rows: dict[str | None, list[Any]], pool: Pool, resource: Resource, column: str
    ) -> Floats:
        """From the partitions that jobs ran in to the pool's nodes."""
        sums = np.zeros(len(self.mondays))
        for partition, own in rows.items():
            if share := pool.share_of(partition, self._inventory, resource):
                sums += share * self._by_week(own, pool, column)
        return sums

    def _by_week(self, rows: Iterable[Any], pool: Pool, column: str) -> Floats:
        sums = np.zeros(len(self.mondays))
        for row in rows:
            if pool.counts(row.gpu_model):
                sums[self._places[row.start_time]] += getattr(row, column) or 0
        return sums


def _with_all_jobs(weeks: list[Any]) -> list[Any]:
    """A week at the edge of what accounting covers has only some of its jobs."""
    known = [False, *(week.accounted or week.jobs_share >= _ENOUGH_FOR_SUMS for week in weeks), True]
    return [
        week
        for place, week in enumerate(weeks)
        if week.whole and (week.jobs_share >= _ENOUGH_FOR_SUMS or all(known[place : place + 3]))
    ]
