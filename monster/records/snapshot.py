"""One poll as a whole."""

from collections.abc import Iterable, Mapping

from monster.records.base import CLASSES, Record, Resource
from monster.records.jobs import Job
from monster.records.nodes import (
    Alias,
    Capacity,
    Node,
    Partition,
    Reservation,
    Sample,
)
from monster.records.polls import Poll


class CapacityTotal(Record, frozen=True):
    """One resource of the cluster (no partition) or of a partition's member nodes."""

    partition: str | None
    resource: Resource
    gpu_model: str | None
    allocated: int
    idle: int
    unallocatable: int
    reserved: int
    maintenance: int
    powered_down: int
    down: int
    # Parts of `unallocatable`, by cause. The rest of it is kept for the system.
    lacking_cpus: int
    lacking_memory: int
    lacking_gpus: int
    held_exclusively: int
    # Outside the sum: allocation beyond what is configured, and what sinfo calls "other".
    overallocated: int
    sinfo_other: int

    @property
    def configured(self) -> int:
        return sum(getattr(self, name) for name in CLASSES)

    def as_sinfo(self) -> tuple[int, int, int, int]:
        """Allocated, idle, other and total."""
        total = self.configured
        return self.allocated, total - self.allocated - self.sinfo_other, self.sinfo_other, total


class QueueTotal(Record, frozen=True):
    """Unfinished jobs, arrays expanded, in the cluster (no partition) or in one partition."""

    partition: str | None
    state: str
    reason: str | None
    jobs: int
    cpus: int
    memory_mib: int
    gpus: int


class Diagnostics(Record, frozen=True):
    """slurmctld's counters. Most start again from 0 at `counting_since`: midnight, or a restart."""

    slurm_time: int
    counting_since: int
    jobs_started: int
    threads: int | None
    agent_queue: int | None
    dbd_queue: int | None
    last_cycle_microseconds: int | None
    mean_cycle_microseconds: int | None
    cycles_per_minute: int | None
    last_backfill_microseconds: int | None
    mean_backfill_microseconds: int | None
    mean_backfill_depth: int | None
    backfilled_since_start: int | None
    backfilled_since_reset: int | None
    backfilled_components: int | None


class Rejection(Record, frozen=True):
    """A record that could not be read. `identity` is its job id or name, if that much is legible."""

    kind: str
    identity: str | None
    reason: str
    excerpt: str


class Snapshot(Poll, frozen=True, kw_only=True):
    """One poll of slurmctld. A part is None when Slurm did not give it, and empty only when Slurm has none.

    A job or node that has not changed is the same object as in the poll before. See `changed_keys`.
    """

    api_version: str | None = None
    slurm_version: str | None = None
    clamped: int = 0
    rejections: tuple[Rejection, ...] = ()
    nodes: Mapping[str, Node] | None = None
    samples: Mapping[str, Sample] | None = None
    aliases: Mapping[str, Alias] | None = None
    capacities: Mapping[str, Capacity] | None = None
    partitions: Mapping[str, Partition] | None = None
    reservations: Mapping[str, Reservation] | None = None
    jobs: Mapping[int, Job] | None = None
    priorities: Mapping[int, int | None] | None = None
    capacity_totals: tuple[CapacityTotal, ...] = ()
    queue_totals: tuple[QueueTotal, ...] = ()
    diagnostics: Diagnostics | None = None
    # When the whole queue was last read, and when each job was that has been read at another time.
    queue_time: int | None = None
    details_times: Mapping[int, int] | None = None
    # How many fields of readable records could not be read and are unknown, with one example of each.
    unreadable_fields: int = 0
    field_rejections: tuple[Rejection, ...] = ()

    @property
    def closes_gap(self) -> bool:
        return self.jobs is not None

    def unmapped(self) -> list[str]:
        aliases = self.aliases or {}
        return [name for name in self.nodes or () if not aliases.get(name, Alias()).bmc]

    def unreadable(self, kind: str, known: Iterable[str]) -> set[str]:
        """The known ids or names that a rejected record of this kind may stand for."""
        identities = {each.identity for each in self.rejections if each.kind == kind}
        if None in identities:
            return set(known)
        return {each for each in known if each in identities} if identities else set()
