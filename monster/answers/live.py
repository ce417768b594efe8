"""Reads the cluster's present state straight from slurmrestd."""

import contextlib

from monster.answers.cluster_state import ClusterState, JobsNeed, JobsNeedRule
from monster.collect.poller import Poller
from monster.errors import SlurmError
from monster.settings import Settings
from monster.sources.slurm.queue_size import queue_size

# slurmrestd gives about this many jobs in a second.
_MOST_JOBS_IF_QUICK = 1000


def live_state(settings: Settings, need: JobsNeedRule | None) -> ClusterState:
    """Polls the nodes, and then the jobs if `need` asks for them. With None, it always fetches the jobs."""
    with contextlib.closing(Poller(settings.without_mapping())) as poller:
        if need is None:
            return _poll(poller, settings, jobs=True)
        cluster = _poll(poller, settings, jobs=False)
        # The nodes of v0.0.36 do not say what is allocated, nor does one with an unreadable field.
        complete = cluster.snapshot.capacities is not None and not any(
            node.use.from_jobs for node in cluster.nodes.values()
        )
        wanted = need(cluster) if complete else JobsNeed.REQUIRED
        if wanted is JobsNeed.NONE or (wanted is JobsNeed.IF_QUICK and _has_large_queue(settings, cluster)):
            return cluster
        cluster = _poll(poller, settings, jobs=True)
    if wanted is JobsNeed.REQUIRED and cluster.lacks_jobs:
        raise SlurmError(
            f"only the jobs tell what is allocated or free here, and Slurm did not give them. "
            f"{cluster.snapshot.error or ''}".rstrip()
        )
    return cluster


def _poll(poller: Poller, settings: Settings, *, jobs: bool) -> ClusterState:
    snapshot = poller.poll(jobs=jobs)
    if snapshot.nodes is None:
        raise SlurmError(snapshot.error)
    saw_jobs = snapshot.jobs is not None
    return ClusterState(snapshot, settings.capacity, saw_jobs, len(snapshot.rejections), is_live=True)


def _has_large_queue(settings: Settings, cluster: ClusterState) -> bool:
    size = queue_size(settings.slurm, cluster.snapshot.api_version)
    return size is not None and size > _MOST_JOBS_IF_QUICK
