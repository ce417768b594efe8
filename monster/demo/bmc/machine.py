"""What one simulated node's hardware is doing."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from monster.demo.bmc import noise
from monster.demo.bmc.counter import EnergyCounter
from monster.demo.bmc.sensors import ABSENT, ENERGY, NODE_POWER, Parts, probes
from monster.demo.power import STANDBY_WATTS

_IDLE_WATTS, _USUAL_WATTS, _PEAK_WATTS = 150, 620, 1300
_SLOWEST_RPM, _FASTEST_RPM, _RPM_STEP = 5400, 18000, 120
_USUAL_PARTS = Parts()
_seeds = itertools.count(1)


class Activity(NamedTuple):
    """The whole node's power, and how busy its CPUs and GPUs are, from 0 to 1."""

    watts: float
    cpu: float
    gpu: float


@dataclass
class LogEntry:
    entry_id: int
    time: float
    message: str
    severity: str
    message_id: str
    # The time by the BMC's clock, fixed when the BMC first shows the entry.
    created: str | None = None


class Machine:
    """A server whose attributes may be set at any time. Without a seed, each gets one of its own.

    Set `parts` and `energy_counter` before it is served. Its BMC's style sets `fractions` and
    `fans_in_percent`, so that `readings` gives what that BMC reports.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        service_tag: str | None = None,
        hostname: str = "",
        model: str = "PowerEdge R750xa",
        bios_version: str = "1.13.2",
        power_state: str = "On",
        health: str | None = "OK",
        watts: Callable[[float], float] | None = None,
        energy_counter: bool = False,
        log_size: int = 1024,
        parts: Parts = _USUAL_PARTS,
    ) -> None:
        self.seed = next(_seeds) if seed is None else seed
        self.service_tag = service_tag or f"S{self.seed:06}"
        self.hostname, self.model, self.bios_version = hostname, model, bios_version
        self.power_state, self.health = power_state, health
        self.watts = watts or self._steady_watts
        self.energy_counter, self.log_size, self.parts = energy_counter, log_size, parts
        self.fractions = self.fans_in_percent = False
        # Degrees by which the CPUs and GPUs are hotter than they should be, and a fan that barely turns.
        self.extra_celsius = 0.0
        self.failing_fan: str | None = None
        self.clock: Callable[[], float] = time.time
        # The event log, oldest first.
        self.entries: list[LogEntry] = []
        self._logged = 0
        self._counter = EnergyCounter(lambda second: self.activity(second).watts)

    def log(
        self, message: str, severity: str = "OK", time: float | None = None, message_id: str = "SEL9901"
    ) -> None:
        """Adds an event. In a full log, it replaces the oldest and takes its id."""
        when = self.clock() if time is None else time
        entry = LogEntry(self._logged % self.log_size + 1, when, message, severity, message_id)
        self.entries = [*self.entries, entry][-self.log_size :]
        self._logged += 1

    def clear_log(self) -> None:
        self.entries, self._logged = [], 0

    def reset_energy(self, time: float | None = None) -> None:
        """Has the energy counter begin again at zero."""
        self._counter.reset(int(self.clock() if time is None else time))

    def joules(self, second: int) -> float:
        return self._counter.read(second)

    def activity(self, second: int) -> Activity:
        if self.power_state == "Off":
            return Activity(STANDBY_WATTS, 0, 0)
        watts = self.watts(second)
        load = min(max((watts - _IDLE_WATTS) / (_PEAK_WATTS - _IDLE_WATTS), 0), 1)
        return Activity(watts, load, load)

    def readings(self, now: float) -> dict[str, float | None]:
        """Gives each sensor's value in the second of `now`. None is for one that is absent or unpowered."""
        second = int(now)
        watts, cpu, gpu = self.activity(second)
        load, digits = max(cpu, gpu), 3 if self.fractions else None
        wander, place = noise.WANDER, noise.wander_place(self.seed, second)
        inlet = 20 + self.seed * 7 % 5 * 0.6 + 0.6 * wander[place]
        rpm = _SLOWEST_RPM + (_FASTEST_RPM - _SLOWEST_RPM) * 0.7 * load + 50 * wander[place + 40]
        powers = self._powers(watts, cpu, gpu)
        heat = {"CPU": (cpu, self.extra_celsius), "GPU": (gpu, self.extra_celsius), "Memory": (cpu, 0)}
        elsewhere, off = (load, 0), self.power_state == "Off"
        values: dict[str, float | None] = {}
        for number, (name, kind, context, idle, rise, spread) in enumerate(probes(self.parts)):
            own = wander[place + number * 97 % noise.SIZE]
            if name == ABSENT or (off and name != NODE_POWER and context != "Intake"):
                values[name] = None
            elif kind == "Temperature":
                busy, extra = heat.get(context, elsewhere)
                celsius = inlet + idle + extra + rise * busy + spread * own
                values[name] = round(celsius * 8) / 8 if digits else round(celsius)
            elif kind == "Rotational":
                speed = (rpm / 6 if name == self.failing_fan else rpm - number % 2 * 600) + 45 * own
                in_percent = self.fans_in_percent
                values[name] = (
                    round(100 * speed / _FASTEST_RPM) if in_percent else round(speed / _RPM_STEP) * _RPM_STEP
                )
            else:
                values[name] = round(
                    watts if name == NODE_POWER else powers[context] * (1 + own / 100), digits
                )
        if self.energy_counter:
            values[ENERGY] = round(self.joules(second), digits)
        return values

    def _powers(self, watts: float, cpu: float, gpu: float) -> dict[str, float]:
        """Divides the node's watts among its parts, by their physical context."""
        weights = {"CPUSubsystem": 60 + 290 * cpu, "MemorySubsystem": 15 + 30 * cpu, "GPU": 10 + 200 * gpu}
        whole = 70 + sum(weights.values()) + (self.parts.gpus - 1) * weights["GPU"]
        return {context: watts * weight / whole for context, weight in weights.items()}

    def _steady_watts(self, now: float) -> float:
        second = int(now)
        drift = noise.WANDER[noise.wander_place(self.seed, second) + 20]
        return _USUAL_WATTS + self.seed * 37 % 200 + 12 * drift + 4 * noise.jitter(self.seed, second)
