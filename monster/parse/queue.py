"""Keeps the jobs of the last good reply, correlated with their nodes."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from monster.parse.clamp import ClampCounter
from monster.parse.correlate import correlate
from monster.parse.totals import QueueTotals
from monster.records import ALLOCATIONS, Job, Node, ReportedJob, changed_keys

# The fields of a node by which `correlate` counts and names what a job holds.
_NODE_INPUTS = frozenset({"cpus", "system_cpus", "sockets", "cores", "threads", "gres"})


class Queue:
    def __init__(self, clamps: ClampCounter) -> None:
        self.jobs: dict[int, Job] = {}
        self.totals = QueueTotals()
        # The nodes whose jobs changed, until the caller has dealt with them.
        self.touched_nodes: set[str] = set()
        self._clamps = clamps
        self._reported: Mapping[int, ReportedJob] = {}
        self._holders: defaultdict[str, dict[int, Job]] = defaultdict(dict)

    def update(
        self, reported: Mapping[int, ReportedJob], nodes: Mapping[str, Node], names_sorted: bool
    ) -> None:
        """Correlates the jobs that changed. The others stay the same objects."""
        before, self._reported = self._reported, reported
        # The last snapshot still holds the old dictionary.
        jobs = self.jobs = dict(self.jobs)
        changed = changed_keys(before, reported)
        for job_id in [*(before.keys() - reported.keys()), *changed]:
            if old := jobs.pop(job_id, None):
                self._count(old, -1)
                self._clamps.forget(("job", job_id))
        order = {name: position for position, name in enumerate(nodes)} if names_sorted and changed else None
        for job_id in changed:
            job = _in_node_order(reported[job_id], order) if order else reported[job_id]
            owner = ("job", job_id)
            run = self._clamps.fit(owner, job.run)
            allocations = {
                name: self._clamps.fit(owner, held) for name, held in correlate(job, nodes).items()
            }
            jobs[job_id] = Job(run, allocations, _in_doubt(job, nodes))
            self._count(jobs[job_id], 1)

    def holders(self, node: str) -> list[Job]:
        """The unfinished jobs on a node."""
        return list(self._holders[node].values()) if node in self._holders else []

    def _count(self, job: Job, sign: int) -> None:
        """Adds a job to the totals and to its nodes or, with a sign of -1, takes it out."""
        self.totals.add(job.run, sign)
        if job.run.end_time is not None:
            return
        self.touched_nodes.update(job.allocations)
        for node in job.allocations:
            if sign > 0:
                self._holders[node][job.run.job_id] = job
            else:
                del self._holders[node][job.run.job_id]
                if not self._holders[node]:
                    del self._holders[node]


def _in_doubt(job: ReportedJob, nodes: Mapping[str, Node]) -> frozenset[str]:
    """Gives the job's fields in doubt, and its allocations too if one of its nodes could not be read."""
    for grant in job.grants:
        node = nodes.get(grant.node)
        if node is None or not node.in_doubt.isdisjoint(_NODE_INPUTS):
            return job.in_doubt | {ALLOCATIONS}
    return job.in_doubt


def _in_node_order(job: ReportedJob, order: Mapping[str, int]) -> ReportedJob:
    """Gives each grant its right node, where Slurm has sorted the names but not the grants."""
    names = [grant.node for grant in job.grants]
    if not all(name in order for name in names):
        return job
    names.sort(key=order.__getitem__)
    return replace(
        job, grants=tuple(replace(g, node=name) for g, name in zip(job.grants, names, strict=True))
    )
