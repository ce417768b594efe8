"""Two cross-checks that expose what happened to a job without changing its state."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from monster.records import Diagnostics, Node, ReportedJob, Run

Residual = tuple[int, int]
_NONE: Residual = (0, 0)


class NodeAudit:
    """A job that shrank or moved leaves a node whose totals are no longer the sum of its jobs."""

    def __init__(self) -> None:
        self._standing: dict[str, Residual] = {}
        self._last: dict[str, Residual] = {}

    def suspects(self, nodes: Mapping[str, Node], jobs: Iterable[ReportedJob]) -> set[int]:
        residuals, holders = _residuals(nodes, jobs)
        odd = {name for name, _ in residuals.items() ^ self._standing.items()}
        return {job_id for name in odd for job_id in holders.get(name, ())}

    def settle(self, nodes: Mapping[str, Node], jobs: Iterable[ReportedJob]) -> None:
        """For when the suspects are fresh.

        Some nodes never add up: Slurm leaves a resumed job out, and counts an oversubscribed core once.
        But so it seems when a job starts between two requests, so a residual stands only when seen twice.
        """
        residuals, _ = _residuals(nodes, jobs)
        self._standing = dict(residuals.items() & self._last.items())
        self._last = residuals


def _residuals(
    nodes: Mapping[str, Node], jobs: Iterable[ReportedJob]
) -> tuple[dict[str, Residual], Mapping[str, list[int]]]:
    sums = {name: (node.use.cpus or 0, node.use.memory_mib or 0) for name, node in nodes.items()}
    holders = defaultdict(list)
    for job in jobs:
        for grant in job.grants if job.run.end_time is None else ():
            if node := nodes.get(grant.node):
                cpus = grant.core_count * node.config.cpus_per_core if grant.cpus is None else grant.cpus
                free_cpus, free_memory = sums[grant.node]
                held_cpus = 0 if job.run.state == "SUSPENDED" else cpus
                sums[grant.node] = free_cpus - held_cpus, free_memory - (grant.memory_mib or 0)
                holders[grant.node].append(job.run.job_id)
    return {name: residual for name, residual in sums.items() if residual != _NONE}, holders


class StartAudit:
    """A job that was requeued and is back as it was shows only in slurmctld's count of job starts."""

    def __init__(self) -> None:
        self._known = 0
        self._recent: list[int] = []
        self._counting_since: int | None = None
        # Bounds on how far Slurm's count is ahead of ours. Times are whole seconds, so they can be apart.
        self._lead = (-math.inf, math.inf)

    def note(self, before: Run | None, run: Run) -> None:
        new = _starts(run) - (_starts(before) if before else 0)
        if (
            before
            and before.end_time
            and not before.start_time
            and (run.restarts or 0) > (before.restarts or 0)
        ):
            # Cancelled while pending, and then requeued.
            new -= 1
        self._known += new
        if new > 0 and run.start_time:
            self._recent.append(run.start_time)

    def can_follow(self, counter: Diagnostics) -> bool:
        return counter.counting_since == self._counting_since

    def missed(self, counter: Diagnostics) -> bool:
        """`counter` must have been read before the jobs were."""
        return self._bounds(counter)[0] > self._lead[1]

    def settle(self, counter: Diagnostics | None, *, afresh: bool) -> None:
        if counter is None:
            self._counting_since, self._recent = None, []
            return
        low, high = self._bounds(counter)
        narrowed = max(low, self._lead[0]), min(high, self._lead[1])
        self._lead = (low, high) if afresh or narrowed[0] > narrowed[1] else narrowed
        self._counting_since = counter.counting_since
        self._recent = [time for time in self._recent if time >= counter.slurm_time]

    def _bounds(self, counter: Diagnostics) -> tuple[float, float]:
        lead = counter.jobs_started - self._known + sum(time > counter.slurm_time for time in self._recent)
        return lead, lead + self._recent.count(counter.slurm_time)


def _starts(run: Run) -> int:
    return (run.restarts or 0) + (run.start_time is not None)
