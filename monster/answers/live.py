"""The cluster now, straight from slurmrestd."""

import contextlib

from monster.answers.moment import JobsNeed, Moment, NeedRule
from monster.collect.poller import Poller
from monster.errors import SlurmError
from monster.settings import Settings
from monster.sources.slurm.queue_size import queue_size

# slurmrestd gives about this many jobs in a second.
_MOST_JOBS_IF_QUICK = 1000


def live_moment(settings: Settings, need: NeedRule | None) -> Moment:
    """Fetches the jobs as `need` says, once it has seen the nodes. With None, it always does."""
    # No BMC name is shown, so a fault in the mapping is no reason to fail.
    unmapped = settings.model_copy(update={"hosts": None, "host_rules": ()})
    with contextlib.closing(Poller(unmapped)) as poller:
        if need is None:
            return _poll(poller, settings, jobs=True)
        moment = _poll(poller, settings, jobs=False)
        # The nodes of v0.0.36 do not say what is allocated, nor does one with an unreadable field.
        complete = moment.snapshot.capacities is not None and not any(
            node.use.from_jobs for node in moment.nodes.values()
        )
        wanted = need(moment) if complete else JobsNeed.REQUIRED
        if wanted is JobsNeed.NONE or (wanted is JobsNeed.IF_QUICK and _is_large(settings, moment)):
            return moment
        moment = _poll(poller, settings, jobs=True)
    if wanted is JobsNeed.REQUIRED and moment.lacks_jobs:
        raise SlurmError(
            f"only the jobs tell what is allocated or free here, and Slurm did not give them. "
            f"{moment.snapshot.error or ''}".rstrip()
        )
    return moment


def _poll(poller: Poller, settings: Settings, *, jobs: bool) -> Moment:
    snapshot = poller.poll(jobs=jobs)
    if snapshot.nodes is None:
        raise SlurmError(snapshot.error)
    saw_jobs = snapshot.jobs is not None
    return Moment(snapshot, settings.capacity, saw_jobs, len(snapshot.rejections), is_live=True)


def _is_large(settings: Settings, moment: Moment) -> bool:
    size = queue_size(settings.slurm, moment.snapshot.api_version)
    return size is not None and size > _MOST_JOBS_IF_QUICK
