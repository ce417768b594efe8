"""Keeps the rollups of frozen hours right while runs change. Those hours cannot be rolled up again."""

import contextlib
import math
from collections.abc import Iterable, Iterator

from psycopg import sql

from monster.records import Run
from monster.store.bulk import Bulk, table_name
from monster.store.statements import statements

_SQL = statements("frozen_hours")
_ADDITIONS = (
    _SQL["add_usage"].format(
        table=table_name("hourly_usage"), by_comment=False, more=sql.SQL(""), only=sql.SQL("")
    ),
    _SQL["add_usage"].format(
        table=table_name("hourly_comments"),
        by_comment=True,
        more=_SQL["comment_columns"],
        only=_SQL["without_energy"],
    ),
    _SQL["add_reserved"],
    _SQL["add_starts"],
    _SQL["add_ends"],
)


class FrozenHours:
    """The hours of one cluster whose detail retention has begun to delete. The caller holds its lock."""

    def __init__(self, bulk: Bulk, cluster_id: int) -> None:
        self._bulk, self._cluster_id = bulk, cluster_id
        # The end of the last frozen hour, or None if there is none.
        self.until: int | None
        ((self.until, self._sealed_from, self._sealed_until),) = bulk.rows(_SQL["bounds"], cluster_id)

    def count_sealed(self, runs: Iterable[Run]) -> int:
        """Counts the runs that ran in hours which release 0.1 pruned, and which no load can change."""
        if self._sealed_until is None:
            return 0
        count = 0
        for run in runs:
            started_before = run.start_time is not None and run.start_time < self._sealed_until
            if started_before and (run.end_time or math.inf) >= (self._sealed_from or 0):
                count += 1
        return count

    @contextlib.contextmanager
    def recounting(self, jobs: Iterable[tuple[int, int]]) -> Iterator[None]:
        """Subtracts some jobs' part in the frozen hours, lets the caller change them, and adds it again.

        Each job is given as its id and the earliest time that the change concerns.
        """
        frozen = []
        if self.until is not None:
            frozen = [(job_id, time) for job_id, time in jobs if time < self.until]
        self._add_to_rollups(frozen, sign=-1)
        yield
        self._add_to_rollups(frozen, sign=1)

    def _add_to_rollups(self, jobs: list[tuple[int, int]], sign: int) -> None:
        if not jobs:
            return
        parameters = {
            "cluster_id": self._cluster_id,
            "job_ids": list({job_id for job_id, _ in jobs}),
            "since": min(time for _, time in jobs),
            "until": self.until,
            "sign": sign,
        }
        for statement in _ADDITIONS:
            # Only a plan for these very ids looks them up in a hash table.
            self._bulk.connection.execute(statement, parameters, prepare=False)
