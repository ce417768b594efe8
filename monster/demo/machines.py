"""The hardware of the simulated cluster's nodes, which follows their jobs and their failures."""

from random import Random
from typing import NamedTuple

from monster.demo.bmc import noise
from monster.demo.bmc.machine import Activity, Machine
from monster.demo.bmc.sensors import Parts
from monster.demo.nodes import Node
from monster.demo.outages import NOT_RESPONDING
from monster.demo.rates import DAY


class Event(NamedTuple):
    message: str
    severity: str
    message_id: str


# By Slurm's reason: the event that comes just before, and in what share of the cases.
_CAUSES = {
    "power supply": (Event("Power supply 1 has failed.", "Critical", "PSU0001"), 1),
    "kernel panic": (Event("Uncorrectable memory error at DIMM A3.", "Critical", "MEM0001"), 0.7),
    NOT_RESPONDING: (Event("CPU 2 reported a fatal machine check.", "Critical", "CPU0704"), 0.4),
    "ECC errors": (Event("Too many corrected memory errors at DIMM B1.", "Warning", "MEM0701"), 1),
}
_REPAIR = Event("The chassis was opened and closed while the power was off.", "OK", "SEC0034")
_HARMLESS = (
    Event("A memory self-test found no errors.", "OK", "MEM9072"),
    Event("The power supplies are redundant.", "OK", "RDU0011"),
    Event("The controller's clock was set by NTP.", "OK", "RAC0195"),
)
_SECONDS_PER_HARMLESS_EVENT = 30 * DAY
_FAILING_FAN = "System Board Fan1B"


class NodeMachine(Machine):
    """The machine of one node. It can be read only at the cluster's present, after `follow`."""

    def __init__(self, node: Node, now: int) -> None:
        kind = node.kind
        super().__init__(
            node.index + 1,
            service_tag=node.service_tag,
            hostname=node.hostname,
            model=kind.model,
            energy_counter=kind.energy_counter,
            parts=Parts(cpus=kind.sockets, gpus=kind.cards, dimms=0, fans=2, board=False),
        )
        self.node = node
        # Its own source of chance, so that the cluster's future does not depend on it.
        self._random = Random(f"{node.name} {now}")
        self._next_harmless = now + self._time_to_harmless_event()
        self._reason_time = 0
        self._cause: Event | None = None

    def activity(self, second: int) -> Activity:
        watts = self.node.watts * (1 + noise.jitter(self.seed, second) / 100)
        return Activity(watts, self.node.cpu_load, self.node.gpu_load)

    def joules(self, second: int) -> float:
        return self.node.joules(second)

    def follow(self, now: int) -> None:
        """Catches up with what has become of the node."""
        node = self.node
        while self._next_harmless <= now:
            self._log(self._random.choice(_HARMLESS), self._next_harmless)
            self._next_harmless += self._time_to_harmless_event()
        if node.reason_time != self._reason_time:
            if self._cause and node.boot_time > self._reason_time:
                self._log(_REPAIR, node.boot_time)
            self._reason_time = node.reason_time
            cause, share = _CAUSES.get(node.reason, (None, 0))
            self._cause = cause if self._random.random() < share else None
            if self._cause:
                self._log(self._cause, node.reason_time - self._random.randint(60, 120))
        self.power_state = "Off" if node.down else "On"
        self.health = self._cause.severity if self._cause else "Warning" if self.failing_fan else "OK"

    def fail_fan(self, now: int) -> None:
        self.failing_fan, self.extra_celsius = _FAILING_FAN, 14
        self._log(Event("Fan 1B is slower than its warning threshold.", "Warning", "FAN0000"), now)

    def _log(self, event: Event, time: int) -> None:
        self.log(event.message, event.severity, time, event.message_id)

    def _time_to_harmless_event(self) -> int:
        return 1 + round(self._random.expovariate(1 / _SECONDS_PER_HARMLESS_EVENT))
