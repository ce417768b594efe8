"""Finds what happened to a job without changing its state, by two cross-checks."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

from monster.records import Diagnostics, Node, ReportedJob, Run

# The CPUs and memory that a node counts as allocated, less those that its jobs hold.
Residual = tuple[int, int]
_NONE: Residual = (0, 0)


class NodeAudit:
    """Finds jobs that shrank or moved: they leave a node whose totals are not the sum of its jobs."""

    def __init__(self) -> None:
        self._usual: dict[str, Residual] = {}
        self._last: dict[str, Residual] = {}

    def suspects(self, nodes: Mapping[str, Node], jobs: Iterable[ReportedJob]) -> set[int]:
        """Gives the jobs on the nodes that add up differently than they usually do."""
        residuals, holders = _residuals(nodes, jobs)
        odd = {name for name, _ in residuals.items() ^ self._usual.items()}
        return {job_id for name in odd for job_id in holders.get(name, ())}

    def take_baseline(self, nodes: Mapping[str, Node], jobs: Iterable[ReportedJob]) -> None:
        """Notes which nodes do not add up although their jobs have just been fetched.

        Some nodes never add up: Slurm leaves a resumed job out, and counts an oversubscribed core once.
        But so it seems when a job starts between two requests, so a residual stands only when seen twice.
        """
        residuals, _ = _residuals(nodes, jobs)
        self._usual = dict(residuals.items() & self._last.items())
        self._last = residuals


def _residuals(
    nodes: Mapping[str, Node], jobs: Iterable[ReportedJob]
) -> tuple[dict[str, Residual], Mapping[str, list[int]]]:
    sums = {name: (node.use.cpus or 0, node.use.memory_mib or 0) for name, node in nodes.items()}
    holders = defaultdict(list)
    for job in jobs:
        if job.run.end_time is not None:
            continue
        for grant in job.grants:
            if node := nodes.get(grant.node):
                cpus = grant.core_count * node.config.cpus_per_core if grant.cpus is None else grant.cpus
                free_cpus, free_memory = sums[grant.node]
                held_cpus = 0 if job.run.state == "SUSPENDED" else cpus
                sums[grant.node] = free_cpus - held_cpus, free_memory - (grant.memory_mib or 0)
                holders[grant.node].append(job.run.job_id)
    return {name: residual for name, residual in sums.items() if residual != _NONE}, holders


class StartAudit:
    """Notices a job that was requeued and is back as it was, by slurmctld's count of job starts."""

    def __init__(self) -> None:
        self._known = 0
        self._recent: list[int] = []
        self._counting_since: int | None = None
        # Bounds on how far Slurm's count is ahead of ours. Times are whole seconds, so they can be apart.
        self._lead = (-math.inf, math.inf)

    def note(self, before: Run | None, run: Run) -> None:
        """Counts the starts between two sightings of a job."""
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

    def is_comparable(self, counter: Diagnostics) -> bool:
        """Whether slurmctld has not reset its count since the baseline."""
        return counter.counting_since == self._counting_since

    def has_missed_starts(self, counter: Diagnostics) -> bool:
        """Whether Slurm counts more starts than the jobs show. Read `counter` before the jobs."""
        return self._bounds(counter)[0] > self._lead[1]

    def take_baseline(self, counter: Diagnostics | None, *, restart: bool) -> None:
        """Notes how far Slurm's count is ahead of ours when no start has been missed."""
        if counter is None:
            self._counting_since, self._recent = None, []
            return
        low, high = self._bounds(counter)
        narrowed = max(low, self._lead[0]), min(high, self._lead[1])
        self._lead = (low, high) if restart or narrowed[0] > narrowed[1] else narrowed
        self._counting_since = counter.counting_since
        self._recent = [time for time in self._recent if time >= counter.slurm_time]

    def _bounds(self, counter: Diagnostics) -> tuple[float, float]:
        """Gives the least and the most that Slurm's count can be ahead of ours."""
        not_yet_counted = [time for time in self._recent if time > counter.slurm_time]
        lead = counter.jobs_started - self._known + len(not_yet_counted)
        return lead, lead + self._recent.count(counter.slurm_time)


def _starts(run: Run) -> int:
    earlier = run.restarts or 0
    return earlier if run.start_time is None else earlier + 1
