"""The simulator's own record of what happened, for tests to hold a database against.

Times are epoch seconds. An `end_time` is None while the thing lasts.
"""

from dataclasses import dataclass

from monster.demo.jobs import Job
from monster.demo.nodes import Allocation, Node


@dataclass(slots=True)
class Run:
    job_id: int
    submit_time: int
    array_job_id: int | None
    array_task_id: int | None
    state: str  # Slurm's base state, or REQUEUED
    accounted_state: str
    user_name: str
    account: str
    partition: str
    start_time: int | None  # None if it never ran, though Slurm then reports start = end
    end_time: int | None


@dataclass(slots=True)
class Holding:
    """What one run held on one node. A suspension is a holding of its own, with no CPUs."""

    job_id: int
    submit_time: int
    node: str
    cpus: int
    memory_mib: int
    gpus: int  # whole devices, MIG slices included
    shards: int
    start_time: int
    end_time: int | None = None


@dataclass(slots=True)
class NodeState:
    """One state of a node. Its states follow each other without a break, the healthy ones too."""

    node: str
    down: bool
    drain: bool
    maintenance: bool
    reserved: bool
    reason: str | None
    start_time: int
    end_time: int | None = None


class History:
    def __init__(self, record: bool) -> None:
        self.holdings: list[Holding] = []
        self.node_states: list[NodeState] = []
        self.starts = self.backfills = 0
        self._record = record
        self._runs: dict[tuple[int, int], Run] = {}
        self._open_holdings: dict[Allocation, Holding] = {}
        self._open_states: dict[Node, NodeState] = {}

    @property
    def runs(self) -> list[Run]:
        return list(self._runs.values())

    def note_run(self, job: Job) -> None:
        if self._record:
            self._runs[job.job_id, job.submit_time] = Run(
                job_id=job.job_id,
                submit_time=job.submit_time,
                array_job_id=job.array.job_id if job.array else None,
                array_task_id=job.array_task_id,
                state=job.state,
                accounted_state=job.accounted_state,
                user_name=job.request.user.name,
                account=job.request.user.account,
                partition=job.partition,
                start_time=job.start_time or None,
                end_time=job.end_time or None,
            )

    def note_holding(self, job: Job, allocation: Allocation, now: int) -> None:
        if self._record:
            self.end_holding(allocation, now)
            amounts = (allocation.held_cpus, allocation.memory_mib, len(allocation.gpus), allocation.shards)
            self._open_holdings[allocation] = Holding(
                job.job_id, job.submit_time, allocation.node.name, *amounts, now
            )
            self.holdings.append(self._open_holdings[allocation])

    def end_holding(self, allocation: Allocation, now: int) -> None:
        if holding := self._open_holdings.pop(allocation, None):
            holding.end_time = now

    def note_node(self, node: Node, now: int) -> None:
        if self._record:
            if previous := self._open_states.get(node):
                previous.end_time = now
            flags = (node.down, node.drain, node.maintenance, node.reservation is not None)
            self._open_states[node] = NodeState(node.name, *flags, node.reason or None, now)
            self.node_states.append(self._open_states[node])
