"""Simulated job records, and the table that gives them ids."""

from collections.abc import Container
from dataclasses import dataclass, field

from monster.demo.hardware import NodeKind
from monster.demo.nodes import Allocation, NodeRequest
from monster.demo.rates import MINUTE

NODE_DOWN = "NodeDown"


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    account: str


@dataclass(slots=True, eq=False)
class Request:
    """What was submitted. The tasks of an array share one."""

    kind: NodeKind
    user: User
    name: str
    partitions: tuple[str, ...]
    cpus: tuple[int, ...]  # on each node, before rounding up to whole cores
    needs: tuple[NodeRequest, ...]
    memory_per_cpu: int | None
    memory_per_node: int | None
    exclusive: bool
    limit_minutes: int
    work_seconds: int
    overruns: bool  # it will be stopped at its limit
    effort: float
    priority: int


@dataclass(slots=True, eq=False)
class Array:
    job_id: int
    waiting: range  # the tasks that have no record of their own yet
    throttle: int
    # Ids already used with this submit time. Reusing one would give two runs the same key.
    spent_ids: set[int]
    active: int = 0
    records: dict[int, "Job"] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Job:
    """One of slurmctld's job records. As there, a time of 0 means none."""

    job_id: int
    request: Request
    submit_time: int
    eligible_time: int = 0
    start_time: int = 0
    end_time: int = 0
    forecast_start: int = 0
    state: str = "PENDING"
    reason: str = "Priority"
    wait_status: int = 0
    restart_cnt: int = 0
    resize_time: int = 0
    suspend_time: int = 0
    pre_sus_time: int = 0
    allocations: list[Allocation] = field(default_factory=list)

    array: Array | None = None
    array_task_id: int | None = None
    components: tuple["Job", ...] = ()  # of a heterogeneous job, the leader first
    awaited_id: int = 0
    dependents: tuple["Job", ...] = ()

    @property
    def group(self) -> tuple["Job", ...]:
        """The records that start and end together with this one."""
        return self.components or (self,)

    @property
    def holds_nodes(self) -> bool:
        return self.state in ("RUNNING", "SUSPENDED")

    @property
    def accounted_state(self) -> str:
        """The state in slurmdbd, which is told that a node failed even where the job is then requeued."""
        return "NODE_FAIL" if self.reason == NODE_DOWN else self.state

    @property
    def waiting_tasks(self) -> range:
        """The tasks that this record stands for, if it is the placeholder of a pending array."""
        if self.array and self.array_task_id is None and self.state == "PENDING":
            return self.array.waiting
        return range(0)

    @property
    def partition(self) -> str:
        partitions = self.request.partitions
        return partitions[0] if self.start_time else ",".join(partitions)

    def priority(self, now: int, churn: float) -> int:
        """Gives a priority that grows with the wait, in steps that fall differently for each job."""
        if self.reason == "JobHeldUser":
            return 0
        waited = (self.start_time or self.end_time or now) - self.submit_time
        return self.request.priority + int((waited + self.request.priority) * churn / MINUTE)


class JobTable:
    """The records that slurmctld still shows."""

    def __init__(self, max_job_id: int, min_job_age: int) -> None:
        self.records: dict[int, Job] = {}
        self.min_job_age = min_job_age
        self._max_job_id = max_job_id
        self._last_id = 0
        self._second = 0
        self._submitted: set[int] = set()

    def next_ids(self, count: int = 1, spent: Container[int] = ()) -> range:
        """Finds consecutive free ids, wrapping at the maximum. The range is empty if there are none."""
        for _ in range(self._max_job_id):
            self._last_id = self._last_id % self._max_job_id + 1
            ids = range(self._last_id, self._last_id + count)
            if ids[-1] <= self._max_job_id and not any(n in self.records or n in spent for n in ids):
                return ids
        return range(0)

    def submitted_at(self, now: int) -> set[int]:
        """Gives the ids whose submit time is the current second, for the caller to add to."""
        if now != self._second:
            self._second, self._submitted = now, set()
        return self._submitted

    def add(self, job: Job) -> None:
        self.records[job.job_id] = job
        if job.array:
            job.array.records[job.job_id] = job

    def purge(self, job: Job) -> None:
        array = job.array
        if array is None:
            del self.records[job.job_id]
            return
        # The record with the array's own id stays until every other task has gone.
        del array.records[job.job_id]
        if job.job_id != array.job_id:
            del self.records[job.job_id]
        if not array.records:
            del self.records[array.job_id]

    def find(self, job_id: int) -> list[Job]:
        """Finds the record with this id: all of an array for its id, all components for their leader's."""
        job = self.records.get(job_id)
        if job is None:
            return []
        if job.array and job.array.job_id == job_id:
            return list((job.array.records | {job_id: job}).values())
        return list(job.group) if job.group[0] is job else [job]
