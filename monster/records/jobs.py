"""Runs of jobs, and what they hold."""

from collections.abc import Mapping

from msgspec.structs import replace

from monster.records.base import Int4, Record

GPU_FIELDS = frozenset({"gpus", "gpu_models", "gpu_counts", "shards"})
# Stands for a job's allocations, among the fields that are in doubt.
ALLOCATIONS = "allocations"
# What changes when a run starts or is resized.
SIZE_FIELDS = GPU_FIELDS | {
    "node_list",
    "node_count",
    "cpus",
    "memory_mib",
    "billing",
    "allocated_tres",
    ALLOCATIONS,
}
_LOSSES = {"NODE_FAIL": "node_failure", "BOOT_FAIL": "node_failure", "PREEMPTED": "preemption"}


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
    # None, here and for GPUs and restarts, only where the source does not say.
    exclusive: bool | None = False
    node_list: str | None = None
    node_count: Int4 | None = None
    cpus: Int4 | None = None
    memory_mib: int | None = None
    gpus: Int4 | None = 0
    gpu_models: tuple[str, ...] = ()
    gpu_counts: tuple[Int4, ...] = ()
    shards: Int4 | None = 0
    billing: float | None = None
    requested_cpus: Int4 | None = None
    requested_memory_mib: int | None = None
    requested_gpus: Int4 | None = 0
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
    restarts: Int4 | None = 0
    exit_code: Int4 | None = None
    exit_signal: Int4 | None = None
    derived_exit_code: Int4 | None = None
    estimated: bool = False
    # False for a run that only accounting knows.
    polled: bool = True
    # Slurm's sentence about the state, which squeue prints in place of the reason.
    state_description: str | None = None
    # The source did not say when the run started, so its wait is unknown.
    start_estimated: bool = False
    # The source did not say what the run held, so its request stands in.
    size_estimated: bool = False
    # As private as the command.
    comment: str | None = None
    # What it waits or waited for, including the parts that have been met.
    dependency: str | None = None
    required_nodes: str | None = None
    nice: Int4 | None = None

    @property
    def billing_per_cpu(self) -> float | None:
        return self.billing / self.cpus if self.billing is not None and self.cpus else None

    @property
    def charge_kind(self) -> str:
        """The kind of line that its hours go on. monster_data.charge_kind says the same in SQL."""
        return _LOSSES.get(self.state, "use")

    @property
    def booking(self) -> tuple[object, ...]:
        """What the rollups take from it for every hour that it ran. A change has those hours made again."""
        charged = self.account, self.user_name, self.partition, self.billing
        labels = self.qos, self.wckey, self.reservation, self.charge_kind, self.comment is None
        return *charged, *labels, self.exclusive, self.start_estimated, self.size_estimated

    @property
    def key(self) -> tuple[int, int]:
        return self.job_id, self.submit_time


class WaitReason(Record, frozen=True):
    """Why a pending run waits."""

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
    """A job as slurmrestd reports it, before it is matched with its nodes."""

    run: Run
    grants: tuple[Grant, ...]
    gpus_per_node: Int4 | None
    # As in Job.
    in_doubt: frozenset[str] = frozenset()


class Allocation(Record, frozen=True):
    """What one run holds on one node."""

    cpus: Int4 | None
    cpu_ids: str | None
    memory_mib: Int4 | None
    gpus: Int4 | None
    gpu_models: tuple[str, ...]
    gpu_counts: tuple[Int4, ...]
    gpu_indexes: tuple[Int4, ...]
    shards: Int4 | None
    suspended: bool
    estimated: bool
    # Worked out from accounting's totals, and not seen by a poll.
    accounted: bool = False
    # Only before a resize. Otherwise it is the run's billing divided by the run's CPUs.
    billing_per_cpu: float | None = None

    def while_suspended(self) -> "Allocation":
        """Gives what the run holds while it is suspended: its memory and GPUs, but no CPUs."""
        return replace(self, cpus=0, cpu_ids=None, suspended=True)


class Job(Record, frozen=True):
    """A run and what it holds, as one poll saw them."""

    run: Run
    # By node, as while running: a suspended or finished job keeps them.
    allocations: Mapping[str, Allocation]
    # The fields of the run that are made from something unreadable. They never replace a stored value.
    in_doubt: frozenset[str] = frozenset()
