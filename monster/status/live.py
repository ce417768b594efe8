"""The cluster now, straight from slurmrestd."""

import contextlib

from monster.collect.poller import Poller
from monster.errors import SlurmError
from monster.settings import Settings
from monster.status.moment import Moment


def live_moment(settings: Settings, *, jobs: bool) -> Moment:
    # No BMC name is shown, so a fault in the mapping is no reason to fail.
    unmapped = settings.model_copy(update={"hosts": None, "host_rules": ()})
    with contextlib.closing(Poller(unmapped)) as poller:
        snapshot = poller.poll(jobs=jobs)
        if snapshot.nodes is not None and snapshot.capacities is None and not jobs:
            # In v0.0.36 only the jobs tell what is allocated.
            snapshot = poller.poll()
    if snapshot.nodes is None:
        raise SlurmError(snapshot.error)
    return Moment(snapshot, settings.capacity, snapshot.jobs is not None, len(snapshot.rejections))
