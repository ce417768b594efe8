"""What monster knows about a cluster, free of API versions.

Times are epoch seconds, memory is MiB, and None means unknown. A flat record's fields are the
columns of the table that stores it.
"""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Struct

# Stored in a 32-bit column, so clamped on the way there.
Int4 = Annotated[int, "int4"]

Resource = Literal["node", "cpu", "memory", "gpu"]
CapacityClass = Literal["idle", "unallocatable", "reserved", "maintenance", "powered_down", "down"]
Cause = Literal["cpus", "memory", "gpus", "exclusive"]

# The model of a GPU that Slurm gives no type.
UNTYPED = ""
# The state of a run that left Slurm's queue while nobody was looking.
VANISHED = "UNKNOWN"
# Stands for the nodes of a run of which accounting names none.
NO_NODE = ""


class Record(Struct, frozen=True, gc=False, array_like=True):
    pass


class Alias(Record, frozen=True):
    """The names of a node's management controller."""

    bmc: str | None = None
    bmc_address: str | None = None
    service_tag: str | None = None


class NodeConfig(Record, frozen=True):
    hostname: str | None
    address: str | None
    cpus: Int4
    system_cpus: Int4
    sockets: Int4 | None
    cores: Int4 | None
    threads: Int4 | None
    memory_mib: Int4 | None
    system_memory_mib: Int4
    gpus: Int4
    gpu_models: tuple[str, ...]
    gpu_counts: tuple[Int4, ...]
    shards: Int4
    gres: str | None
    features: tuple[str, ...]
    partitions: tuple[str, ...]
    architecture: str | None
    operating_system: str | None
    slurm_version: str | None
    boot_time: int | None

    @property
    def cpus_per_core(self) -> int:
        """A node may be configured with as many CPUs as it has cores, whatever its threads."""
        return self.threads if self.threads and self.cpus > (self.sockets or 1) * (self.cores or 1) else 1


class NodeState(Record, frozen=True):
    state: str
    flags: tuple[str, ...]
    reason: str | None
    reason_time: int | None
    reason_user: str | None
    reservation: str | None


class NodeUse(Record, frozen=True):
    """What jobs hold of a node, by Slurm's count. `gpu_counts` follows the config's `gpu_models`."""

    cpus: Int4 | None
    memory_mib: Int4 | None
    gpu_counts: tuple[Int4, ...]
    shards: Int4 | None
    exclusive: bool
    # Reserved and not used by the reservation's jobs, if reservations cover only part of the node.
    reserved_cpus: int | None = None


class Node(Record, frozen=True):
    name: str
    config: NodeConfig
    state: NodeState
    use: NodeUse


class Sample(Record, frozen=True):
    cpu_load_x100: Int4 | None
    memory_used_mib: Int4 | None
    power_watts: Int4 | None


class Capacity(Record, frozen=True):
    """A node split three ways: allocated, kept for the system, and spare, which is all of one class."""

    allocated_cpus: int
    allocated_memory_mib: int
    allocated_gpus: tuple[int, ...]
    allocated_shards: int
    # The free part of a reservation of only some cores. It is not part of the spare CPUs.
    reserved_cpus: int
    spare_cpus: int
    spare_memory_mib: int
    spare_gpus: tuple[int, ...]
    spare_class: CapacityClass
    cause: Cause | None


class Partition(Record, frozen=True):
    state: str | None
    nodes: tuple[str, ...]
    default_memory_per_cpu_mib: Int4 | None
    default_memory_per_node_mib: Int4 | None
    default_time_minutes: Int4 | None
    max_time_minutes: Int4 | None
    exclusive: bool | None
    priority_tier: Int4 | None
    qos: str | None
    billing_weights: str | None


class Reservation(Record, frozen=True):
    nodes: tuple[str, ...]
    # Where only some cores are reserved: how many on each node, or 0 for all of it.
    node_cores: tuple[Int4, ...]
    flags: tuple[str, ...]
    reserved_from: int | None
    reserved_until: int | None
    partition: str | None
    users: str | None
    accounts: str | None
    tres: str | None


class Run(Record, frozen=True):
    """One run of a job. Resources are those allocated or, until it starts, those asked for."""

    job_id: int
    submit_time: int
    state: str
    flags: tuple[str, ...] = ()
    reason: str | None = None
    array_job_id: int | None = None
    array_task_id: int | None = None
    array_tasks: str | None = None
    array_task_count: Int4 | None = None
    array_max_running: Int4 | None = None
    het_job_id: int | None = None
    het_job_offset: Int4 | None = None
    sluid: str | None = None
    name: str | None = None
    user_id: int | None = None
    user_name: str | None = None
    group_id: int | None = None
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    reservation: str | None = None
    wckey: str | None = None
    features: str | None = None
    licenses: str | None = None
    command: str | None = None
    working_directory: str | None = None
    batch: bool | None = None
    batch_host: str | None = None
    exclusive: bool = False
    node_list: str | None = None
    node_count: Int4 | None = None
    cpus: Int4 | None = None
    memory_mib: int | None = None
    gpus: Int4 = 0
    gpu_models: tuple[str, ...] = ()
    gpu_counts: tuple[Int4, ...] = ()
    shards: Int4 = 0
    billing: float | None = None
    requested_cpus: Int4 | None = None
    requested_memory_mib: int | None = None
    requested_gpus: Int4 = 0
    requested_tres: str | None = None
    allocated_tres: str | None = None
    tasks: Int4 | None = None
    tasks_per_node: Int4 | None = None
    cpus_per_task: Int4 | None = None
    memory_per_node_mib: Int4 | None = None
    memory_per_cpu_mib: Int4 | None = None
    time_limit_minutes: Int4 | None = None
    deadline: int | None = None
    eligible_time: int | None = None
    start_time: int | None = None
    end_time: int | None = None
    preempt_time: int | None = None
    resize_time: int | None = None
    # The last suspension or resumption, and how long the job had run by the last suspension.
    suspend_time: int | None = None
    seconds_before_suspend: int = 0
    restarts: Int4 = 0
    exit_code: Int4 | None = None
    exit_signal: Int4 | None = None
    derived_exit_code: Int4 | None = None
    estimated: bool = False
    # False for a run that only accounting knows.
    polled: bool = True

    @property
    def key(self) -> tuple[int, int]:
        return self.job_id, self.submit_time


class Wait(Record, frozen=True):
    reason: str | None


class Gpus(Record, frozen=True):
    """Whole GPUs by model, and the shards and indexes of the cards involved."""

    models: tuple[str, ...] = ()
    counts: tuple[Int4, ...] = ()
    indexes: tuple[Int4, ...] = ()
    shards: Int4 = 0


class Grant(Record, frozen=True):
    """What a reply says of a job on one node, which depends on the API version."""

    node: str
    cpus: Int4 | None = None
    # The cores held on each socket.
    cores: Mapping[int, tuple[int, ...]] | None = None
    memory_mib: Int4 | None = None
    gpus: Gpus | None = None

    @property
    def core_count(self) -> int:
        return sum(map(len, (self.cores or {}).values()))


class ReportedJob(Record, frozen=True):
    run: Run
    grants: tuple[Grant, ...]
    gpus_per_node: Int4 | None


class Allocation(Record, frozen=True):
    """What one run holds on one node."""

    cpus: Int4 | None
    cpu_ids: str | None
    memory_mib: Int4 | None
    gpus: Int4
    gpu_models: tuple[str, ...]
    gpu_counts: tuple[Int4, ...]
    gpu_indexes: tuple[Int4, ...]
    shards: Int4
    suspended: bool
    estimated: bool
    # Worked out from accounting's totals, and not seen by a poll.
    accounted: bool = False


class Job(Record, frozen=True):
    run: Run
    # By node, as while running: a suspended or finished job keeps them.
    allocations: Mapping[str, Allocation]


class Step(Record, frozen=True):
    """One step of a run, as accounting measured it. `step` is `batch`, `extern`, `0`, `0+1`..."""

    step: str
    name: str | None = None
    state: str | None = None
    start_time: int | None = None
    end_time: int | None = None
    exit_code: Int4 | None = None
    exit_signal: Int4 | None = None
    tasks: Int4 | None = None
    cpu_seconds: float | None = None
    # The largest task's peak, and the tasks' peaks added up.
    max_rss_mib: float | None = None
    total_rss_mib: float | None = None
    energy_joules: int | None = None
    # Summed over its GPUs, so 400 is four busy ones.
    gpu_percent: float | None = None


class Accounted(Record, frozen=True):
    """One row of accounting. A resize makes several of one run, all but the last in state RESIZING."""

    run: Run
    steps: tuple[Step, ...] = ()
    cluster: str | None = None
    priority: int | None = None
    elapsed_seconds: int | None = None
    suspended_seconds: int | None = None
    cancelled_by: int | None = None
    # The row's own totals, which count where there are no steps to add up.
    cpu_seconds: float | None = None
    max_rss_mib: float | None = None
    energy_joules: int | None = None


class Segment(Record, frozen=True):
    """An accounting row, with what it held by node from `since` to `until`."""

    row: Accounted
    shares: Mapping[str, Allocation]
    since: int
    until: int
    suspended_seconds: int


class Usage(Record, frozen=True):
    """What accounting adds to a run's row."""

    accounted: bool = False
    priority: int | None = None
    suspended_seconds: int | None = None
    cancelled_by: int | None = None
    cpu_seconds: float | None = None
    max_rss_mib: float | None = None
    used_memory_mib: float | None = None
    energy_joules: int | None = None
    gpu_percent: float | None = None


class FairShare(Record, frozen=True):
    """An account's line of sshare."""

    account: str
    parent: str | None
    normalized_shares: float | None
    effective_usage: float | None
    factor: float | None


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


class Snapshot(Struct, kw_only=True):
    """One poll. A part is None when Slurm did not give it, and empty only when Slurm has none."""

    time: int
    interval_seconds: int
    source: str
    cluster: str | None = None
    api_version: str | None = None
    slurm_version: str | None = None
    duration_seconds: float = 0.0
    error: str | None = None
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
    fair_shares: tuple[FairShare, ...] | None = None

    def failed(self, error: str) -> "Snapshot":
        """Only the fact of this poll."""
        kept = ("time", "interval_seconds", "source", "cluster", "api_version", "duration_seconds")
        return Snapshot(error=error, **{name: getattr(self, name) for name in kept})

    def unmapped(self) -> list[str]:
        aliases = self.aliases or {}
        return [name for name in self.nodes or () if not aliases.get(name, Alias()).bmc]

    def unreadable(self, kind: str) -> set[str]:
        """The ids or names that Slurm still lists, but of which this poll knows nothing."""
        return {each.identity for each in self.rejections if each.kind == kind and each.identity}


def is_gap(seconds: float, interval: int) -> bool:
    """Whether this long after a poll, the next one is missing and not just slow."""
    return seconds > 1.5 * interval + 1
