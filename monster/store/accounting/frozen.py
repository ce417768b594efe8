"""Keeps the rollups of frozen hours right while runs change. Those hours cannot be rolled up again."""

import contextlib
import math
from collections.abc import Iterable, Iterator

from monster.records import Run
from monster.store.bulk import Bulk, table_name
from monster.store.pruned_runs import FROZEN


class FrozenHours:
    """Those of one cluster, whose lock the caller holds."""

    def __init__(self, bulk: Bulk, cluster_id: int) -> None:
        self._bulk, self._cluster_id = bulk, cluster_id
        # None if no hour is frozen.
        self.until: int | None
        ((self.until, self._sealed_from, self._sealed_until),) = bulk.rows(FROZEN["hours"], cluster_id)

    def count_sealed(self, runs: Iterable[Run]) -> int:
        """Counts the runs that ran in hours which release 0.1 pruned, and which no load can change."""
        if self._sealed_until is None:
            return 0
        return sum(
            run.start_time < self._sealed_until and (run.end_time or math.inf) >= (self._sealed_from or 0)
            for run in runs
            if run.start_time is not None
        )

    @contextlib.contextmanager
    def recounting(self, jobs: Iterable[tuple[int, int]]) -> Iterator[None]:
        """Subtracts some jobs' part in the frozen hours, lets the caller change them, and adds it again.

        Each job is given as its id and the earliest time that the change concerns.
        """
        frozen = [(job_id, time) for job_id, time in jobs if time < self.until] if self.until else []
        self._count(frozen, -1)
        yield
        self._count(frozen, 1)

    def _count(self, jobs: list[tuple[int, int]], sign: int) -> None:
        if not jobs:
            return
        parameters = {
            "cluster_id": self._cluster_id,
            "job_ids": list({job_id for job_id, _ in jobs}),
            "since": min(time for _, time in jobs),
            "until": self.until,
            "sign": sign,
        }
        for kind in ("usage", "starts", "ends"):
            query = FROZEN["count"].format(
                table=table_name(f"hourly_{kind}"), function=table_name(f"{kind}_by_hour"), sums=FROZEN[kind]
            )
            # Only a plan for these very ids looks them up in a hash table.
            self._bulk.connection.execute(query, parameters, prepare=False)
