"""Tells a stored cluster from another one that has the same name."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from monster.records import Run, Snapshot
from monster.sources.slurm.hostlists import fold

# A job may be submitted while a poll is under way, and clocks differ.
_SLACK_SECONDS = 600


class StoredCluster(NamedTuple):
    # Every node that it ever had, and those of its last poll.
    all_nodes: Collection[str]
    last_nodes: Collection[str]
    # By job id, the runs of its last poll of jobs, and that poll's time.
    runs: Mapping[int, Run]
    jobs_seen: int | None
    address: str | None


def why_another_cluster(snapshot: Snapshot, stored: StoredCluster) -> str | None:
    """Gives what shows the poll to be of another cluster, if anything does.

    A run that both have settles it. Node names are weaker evidence, since sites choose alike.
    """
    nodes, jobs = snapshot.nodes or {}, snapshot.jobs or {}
    if not nodes or not stored.all_nodes:
        return None
    if any(job_id in jobs and jobs[job_id].run.key == run.key for job_id, run in stored.runs.items()):
        return None
    mostly_known = 2 * sum(name in stored.all_nodes for name in nodes) > len(nodes)
    mostly_kept = 2 * sum(name in nodes for name in stored.last_nodes) > len(stored.last_nodes)
    same_address = snapshot.address == stored.address
    # At the usual address, a cluster may well have grown or shrunk a lot.
    if not (mostly_known or mostly_kept if same_address else mostly_known and mostly_kept):
        return f"other nodes than {fold(nodes)[:80]}"
    seen = stored.jobs_seen or 0
    unseen = (
        job.run.job_id
        for job in jobs.values()
        if job.run.submit_time < seen - _SLACK_SECONDS and (job.run.end_time or seen) >= seen
    )
    if not same_address and (job_id := next(unseen, None)):
        return f"another address and other jobs: its last poll would have listed job {job_id}"
    return None
