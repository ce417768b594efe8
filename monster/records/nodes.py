"""Nodes, partitions and reservations."""

from datetime import date

from monster.records.base import CapacityClass, Cause, Int4, Record


class Alias(Record, frozen=True):
    """What the mapping says of a node: the names of its management controller, its place and its age."""

    bmc: str | None = None
    bmc_address: str | None = None
    service_tag: str | None = None
    # Which of its BMC's systems the node is, where that has several.
    bmc_system: str | None = None
    rack: str | None = None
    purchased: date | None = None
    warranty_end: date | None = None


class NodeConfig(Record, frozen=True):
    """What a node is made of. `system_cpus` and `system_memory_mib` are kept from jobs."""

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
    # How many of the GPUs can lend shards, where Slurm says.
    shard_gpus: Int4 | None = None
    # Of the nodes that fit a job, Slurm takes those with the lowest weight.
    weight: int | None = None

    @property
    def cpus_per_core(self) -> int:
        """Gives its threads, or 1 if it is configured with as many CPUs as it has cores."""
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
    # CPUs that jobs hold on top of each other. Slurm counts a core once, however many jobs share it.
    overallocated_cpus: int = 0
    # False if Slurm did not say which GPUs of a busy node are in use, so that `gpu_counts` means nothing.
    gpus_known: bool = True
    # Whether some of these figures are added up from the jobs, because the node's record lacks them.
    from_jobs: bool = False

    @property
    def is_known(self) -> bool:
        """Whether the node's own record says all that is allocated. If not, only the jobs do."""
        return self.cpus is not None and self.memory_mib is not None and self.gpus_known


class Node(Record, frozen=True):
    name: str
    config: NodeConfig
    state: NodeState
    use: NodeUse
    # The fields of those three that are made from something unreadable. They never replace a stored value.
    in_doubt: frozenset[str] = frozenset()


class Sample(Record, frozen=True):
    """What slurmd measured on a node, in one poll."""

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
    # Held on top of `allocated_cpus`, by jobs that share cores.
    overallocated_cpus: int = 0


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
    max_jobs_per_cpu: Int4 | None = None
    priority_job_factor: Int4 | None = None
    min_nodes: Int4 | None = None
    max_nodes: Int4 | None = None
    max_cpus_per_node: Int4 | None = None
    max_memory_per_cpu_mib: Int4 | None = None
    max_memory_per_node_mib: Int4 | None = None
    # An empty list of those allowed lets all in.
    allowed_accounts: tuple[str, ...] = ()
    denied_accounts: tuple[str, ...] = ()
    allowed_qos: tuple[str, ...] = ()
    denied_qos: tuple[str, ...] = ()
    preempt_mode: str | None = None
    grace_seconds: Int4 | None = None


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
