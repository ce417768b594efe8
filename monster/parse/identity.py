"""Tells a stored cluster from another one that has the same name."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from monster.records import Run, Snapshot
from monster.sources.slurm.hostlists import fold

# A job may be submitted while a poll is under way, and clocks differ.
_SLACK_SECONDS = 600
# How long slurmctld lists a job after its end, unless MinJobAge says otherwise.
_MIN_JOB_AGE = 300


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
    runs = [job.run for job in jobs.values()]
    mostly_known = _mostly_in(nodes, stored.all_nodes)
    mostly_kept = _mostly_in(stored.last_nodes, nodes)
    if snapshot.address == stored.address:
        # At the usual address, a cluster may well have grown or shrunk a lot, or renamed its cloud nodes.
        is_same = mostly_known or mostly_kept or _queue_carries_on(runs, snapshot.time, stored)
    elif snapshot.time < (stored.jobs_seen or 0):
        # The poll comes from another collector's spool, and the nodes may have changed since.
        is_same = mostly_known
    else:
        is_same = mostly_known and mostly_kept
        if is_same and (missed := _run_that_was_not_listed(runs, stored)):
            return f"another address and other jobs: its last poll would have listed job {missed.job_id}"
    return None if is_same else f"other nodes than {fold(nodes)[:80]}"


def _mostly_in(names: Collection[str], others: Collection[str]) -> bool:
    return len([name for name in names if name in others]) > len(names) / 2


def _run_that_was_not_listed(runs: Iterable[Run], stored: StoredCluster) -> Run | None:
    """Gives a run of a later poll that was already in the queue at the stored cluster's last poll."""
    seen = stored.jobs_seen or 0
    for run in runs:
        if run.submit_time < seen - _SLACK_SECONDS and (run.end_time is None or run.end_time >= seen):
            return run
    return None


def _queue_carries_on(runs: Collection[Run], time: int, stored: StoredCluster) -> bool:
    """Whether the stored cluster's jobs have had time to go, and these are the ones to come after them."""
    unfinished = any(run.end_time is None for run in stored.runs.values())
    if not runs or (unfinished and time - (stored.jobs_seen or 0) < _MIN_JOB_AGE):
        return False
    ids_rise = min(run.job_id for run in runs) > max(stored.runs, default=0)
    return ids_rise and _run_that_was_not_listed(runs, stored) is None
