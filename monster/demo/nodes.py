"""A simulated node: what is free on it, what is wrong with it, and what its last ping said."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monster.demo import power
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
    gpu_effort: float = 0.0
    suspended: bool = False

    @property
    def cpus(self) -> int:
        return len(self.cores) * self.node.kind.threads

    @property
    def held_cpus(self) -> int:
        return 0 if self.suspended else self.cpus

    @property
    def cpu_load(self) -> float:
        """The share of the node's CPUs that it keeps busy unless it is suspended."""
        return len(self.cores) * self.effort / self.node.kind.cores

    @property
    def gpu_load(self) -> float:
        kind = self.node.kind
        devices = self.shards / kind.shards_per_gpu if self.shards else len(self.gpus)
        return devices and devices * self.gpu_effort / len(kind.gpus)

    @property
    def watts(self) -> float:
        """What its work draws, with its share of the node's idle watts."""
        kind = self.node.kind
        idle = power.idle_watts(kind) * len(self.cores) / kind.cores
        return self.node.power_factor * (idle + power.working_watts(kind, self.cpu_load, self.gpu_load))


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
        self.service_tag = f"D{index + 1:06}"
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
        self._busy_cpus = self._used_memory_mib = self._pinged_watts = 0.0

        # How its draw compares with that of others of its kind.
        self.power_factor = 1.0
        self.cpu_load = self.gpu_load = 0.0
        self.watts = power.idle_watts(kind)
        self._joules, self._counted = 0.0, now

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
        self._update_power(now)

    def give_back(self, allocation: Allocation, now: int) -> None:
        self._answer_ping(now)
        self.allocations.remove(allocation)
        self.free_cores = sorted([*self.free_cores, *allocation.cores])
        self.free_memory_mib += allocation.memory_mib
        self.free_gpus = sorted([*self.free_gpus, *allocation.gpus])
        self.last_busy = now
        self._update_power(now)

    def set_suspended(self, allocation: Allocation, suspended: bool, now: int) -> None:
        # The cores go to nobody else meanwhile, so resuming cannot overallocate the node.
        self._answer_ping(now)
        allocation.suspended = suspended
        self._update_power(now)

    def set_down(self, down: bool, now: int) -> None:
        self.down = down
        self._update_power(now)

    def set_power_factor(self, factor: float, now: int) -> None:
        self.power_factor = factor
        self._update_power(now)

    def joules(self, now: int) -> float:
        """Gives all that the node has drawn up to the present."""
        return self._joules + self.watts * (now - self._counted)

    def reading(self, now: int) -> PingReading | None:
        """Gives what the node said at its last ping, if it answers."""
        if self.down or self.powered_down(now):
            return None
        self._answer_ping(now)
        # A hash of integers is the same in every process.
        noise = hash((self.index, self._pinged)) % 1000 / 1000
        load = self._busy_cpus * (0.95 + noise / 10) + noise / 5
        used_mib = _SYSTEM_MEMORY_MIB + self._used_memory_mib * (0.7 + noise / 10) + noise * 200
        watts = self._pinged_watts * (0.98 + noise / 25)
        return PingReading(load, self.kind.memory_mib - round(used_mib), round(watts))

    def _update_power(self, now: int) -> None:
        self._joules, self._counted = self.joules(now), now
        working = [allocation for allocation in self.allocations if not allocation.suspended]
        self.cpu_load = sum(allocation.cpu_load for allocation in working)
        self.gpu_load = sum(allocation.gpu_load for allocation in working) if self.kind.gpus else 0
        usual = power.idle_watts(self.kind) + power.working_watts(self.kind, self.cpu_load, self.gpu_load)
        self.watts = power.STANDBY_WATTS if self.down else self.power_factor * usual

    def _answer_ping(self, now: int) -> None:
        # Pings are not events. Catching up before each change gives the same readings for far less.
        latest = now - (now + self.index) % self._ping_seconds
        if latest > self._pinged:
            self._pinged, self._pinged_watts = latest, self.watts
            self._busy_cpus = sum(allocation.held_cpus * allocation.effort for allocation in self.allocations)
            self._used_memory_mib = sum(
                allocation.memory_mib * allocation.effort for allocation in self.allocations
            )
