"""A simulated node: what is free on it, what is wrong with it, and what its last ping said."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monster.demo.hardware import NodeKind
from monster.demo.rates import DAY, MINUTE

POWER_DOWN_SECONDS = 10 * MINUTE
_SYSTEM_MEMORY_MIB = 3000


class NodeRequest(NamedTuple):
    """What a job must be given on one node."""

    cores: int
    memory_mib: int
    gpus: int = 0
    model: str | None = None
    shards: int = 0


@dataclass(slots=True, eq=False)
class Allocation:
    """What a job was given on one node."""

    node: "Node"
    cores: tuple[int, ...]
    memory_mib: int
    gpus: tuple[int, ...] = ()
    shards: int = 0
    sharded_gpu: int | None = None
    effort: float = 1.0  # how much of it the job really uses
    suspended: bool = False

    @property
    def cpus(self) -> int:
        return len(self.cores) * self.node.kind.threads

    @property
    def held_cpus(self) -> int:
        return 0 if self.suspended else self.cpus


@dataclass(frozen=True, eq=False)
class Reservation:
    name: str
    nodes: Sequence["Node"]
    start_time: int
    end_time: int
    maintenance: bool


class PingReading(NamedTuple):
    load: float
    free_memory_mib: int
    watts: int


class Node:
    def __init__(self, kind: NodeKind, number: str, index: int, now: int) -> None:
        self.kind = kind
        self.index = index
        self.name = kind.prefix + number
        self.hostname = f"{kind.os_prefix}{number}.example.org" if kind.os_prefix else self.name
        self.boot_time = self.last_busy = now - 9 * DAY - index

        self.allocations: list[Allocation] = []
        self.free_cores = list(range(kind.cores))
        self.free_memory_mib = kind.memory_mib
        self.free_gpus = list(range(len(kind.gpus)))

        self.down = False
        self.drain = False
        self.reason = ""
        self.reason_time = 0
        self.reservation: Reservation | None = None

        # Nodes are pinged at different intervals, of 100 to 300 seconds.
        self._ping_seconds = 100 + index * 37 % 201
        self._pinged = 0
        self._busy_cpus = self._used_memory_mib = 0.0

    @property
    def in_service(self) -> bool:
        return not (self.down or self.drain or self.reservation)

    @property
    def maintenance(self) -> bool:
        return self.reservation is not None and self.reservation.maintenance

    def powered_down(self, now: int) -> bool:
        return self.kind.cloud and not self.allocations and now - self.last_busy >= POWER_DOWN_SECONDS

    def offer(self, need: NodeRequest) -> Allocation | None:
        """Gives the allocation that would meet `need`, if there is room. Nothing is taken yet."""
        if need.cores > len(self.free_cores) or need.memory_mib > self.free_memory_mib:
            return None
        allocation = Allocation(
            self, tuple(self.free_cores[: need.cores]), need.memory_mib, shards=need.shards
        )
        if need.shards:
            room = self.kind.shards_per_gpu - need.shards
            allocation.sharded_gpu = next(
                (gpu for gpu in self.free_gpus if self.shards_on(gpu) <= room), None
            )
            return None if allocation.sharded_gpu is None else allocation
        if need.gpus:
            suitable = (gpu for gpu in self.free_gpus if need.model in (None, self.kind.gpus[gpu]))
            allocation.gpus = tuple(gpu for gpu in suitable if not self.shards_on(gpu))[: need.gpus]
        return allocation if len(allocation.gpus) == need.gpus else None

    def shards_on(self, gpu: int) -> int:
        return sum(allocation.shards for allocation in self.allocations if allocation.sharded_gpu == gpu)

    def take(self, allocation: Allocation, now: int) -> None:
        self._answer_ping(now)
        self.allocations.append(allocation)
        del self.free_cores[: len(allocation.cores)]
        self.free_memory_mib -= allocation.memory_mib
        self.free_gpus = [gpu for gpu in self.free_gpus if gpu not in allocation.gpus]

    def give_back(self, allocation: Allocation, now: int) -> None:
        self._answer_ping(now)
        self.allocations.remove(allocation)
        self.free_cores = sorted([*self.free_cores, *allocation.cores])
        self.free_memory_mib += allocation.memory_mib
        self.free_gpus = sorted([*self.free_gpus, *allocation.gpus])
        self.last_busy = now

    def set_suspended(self, allocation: Allocation, suspended: bool, now: int) -> None:
        # The cores go to nobody else meanwhile, so resuming cannot overallocate the node.
        self._answer_ping(now)
        allocation.suspended = suspended

    def reading(self, now: int) -> PingReading | None:
        """Gives what the node said at its last ping, if it answers."""
        if self.down or self.powered_down(now):
            return None
        self._answer_ping(now)
        # A hash of integers is the same in every process.
        noise = hash((self.index, self._pinged)) % 1000 / 1000
        load = self._busy_cpus * (0.95 + noise / 10) + noise / 5
        used_mib = _SYSTEM_MEMORY_MIB + self._used_memory_mib * (0.7 + noise / 10) + noise * 200
        watts = 150 + (350 + 200 * min(len(self.kind.gpus), 4)) * load / self.kind.cpus
        return PingReading(load, self.kind.memory_mib - round(used_mib), round(watts))

    def _answer_ping(self, now: int) -> None:
        # Pings are not events. Catching up before each change gives the same readings for far less.
        latest = now - (now + self.index) % self._ping_seconds
        if latest > self._pinged:
            self._pinged = latest
            self._busy_cpus = sum(allocation.held_cpus * allocation.effort for allocation in self.allocations)
            self._used_memory_mib = sum(
                allocation.memory_mib * allocation.effort for allocation in self.allocations
            )
