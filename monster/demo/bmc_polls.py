"""The polls that a collector would have made of the simulated cluster's BMCs.

They are made without sockets, since the mapping's addresses are not loopback and must never be contacted.
"""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace
from pydantic import SecretStr

from monster.demo.bmc import SimulatedBmc, serve_bmcs
from monster.demo.bmc.sensors import ENERGY_PROBE, probes
from monster.demo.bmc.simulated import PASSWORD, USER
from monster.demo.bmc.styles import DELL
from monster.demo.cluster import Cluster
from monster.demo.machines import NodeMachine
from monster.demo.rates import DAY, HOUR
from monster.records import BmcEvent, BmcPoll, BmcSample, BmcState, Hardware, Sensor
from monster.records.bmcs import Component, SensorKind, digest
from monster.settings import BmcSettings

# The places in the mapping of the nodes that have something wrong.
HOT, HUNGRY, UNREACHABLE, SWAPPED = 1, 2, 3, 4
UNREACHABLE_ERROR = "The BMC did not answer (the demo's simulated outage)."
# The ages between which one BMC was out of reach, and that at which a fan began to fail.
_SILENCE = range(DAY + 2 * HOUR, DAY + 9 * HOUR)
_FAN_AGE = 30 * DAY
_HUNGER = 1.2

_KINDS: dict[str, tuple[SensorKind, str]] = {
    "Power": ("power", "W"),
    "EnergyJoules": ("energy", "J"),
    "Temperature": ("temperature", "C"),
    "Rotational": ("fan", "RPM"),
}
_COMPONENTS: dict[str, Component] = {
    "Chassis": "node",
    "Intake": "inlet",
    "Exhaust": "exhaust",
    "CPU": "cpu",
    "CPUSubsystem": "cpu",
    "Memory": "memory",
    "MemorySubsystem": "memory",
    "GPU": "gpu",
}


class BmcPolls:
    """Gives each mapped node a machine, and reads them all. `end` is the time of the last poll to come."""

    def __init__(self, cluster: Cluster, end: int) -> None:
        self._cluster, self._end = cluster, end
        self._addresses = cluster.bmc_addresses()
        self.machines = [NodeMachine(node, cluster.now) for node in self._addresses]
        self.machines[HUNGRY].node.set_power_factor(_HUNGER, cluster.now)
        self.machines[SWAPPED].service_tag = "R" + self.machines[SWAPPED].service_tag[1:]
        sensors = [sensors_of(machine) for machine in self.machines]
        self._keys = [digest(each) for each in sensors]
        self._sensor_sets = dict(zip(self._keys, sensors, strict=True))
        self._states = {machine.node.name: self._state(machine) for machine in self.machines}
        self._hardware: dict[str, Hardware] = {}

    def poll(self, interval: int) -> BmcPoll:
        """Reads the machines at the cluster's present."""
        now = self._follow()
        states, samples, events = self._states.copy(), [], {}
        for place, (machine, key) in enumerate(zip(self.machines, self._keys, strict=True)):
            name = machine.node.name
            if place == UNREACHABLE and self._end - now in _SILENCE:
                states[name] = BmcState(states[name].address, problem="unreachable", error=UNREACHABLE_ERROR)
                continue
            samples.append(BmcSample(name, 0, key, tuple(machine.readings(now).values())))
            self._hardware[name] = _hardware(machine)
            if new := _new_events(machine):
                events[name] = new
        return BmcPoll(
            time=now,
            interval_seconds=interval,
            address="the simulated BMCs",
            cluster=self._cluster.name,
            states=states,
            hardware=self._hardware.copy(),
            events=events,
            sensor_sets=self._sensor_sets,
            samples=tuple(samples),
        )

    @contextlib.contextmanager
    def served(self) -> Iterator[tuple[Path, BmcSettings]]:
        """Serves the machines on loopback, and gives a mapping file and the settings that reach them."""
        now = self._follow()
        bmcs = {machine.node: SimulatedBmc([machine]) for machine in self.machines}
        with serve_bmcs(list(bmcs.values()), clock=lambda: now, host="127.0.0.1") as served:
            hosts = served.ca_file.with_name("hosts.csv")
            addresses = {node: bmc.address for node, bmc in bmcs.items()}
            hosts.write_text(self._cluster.hosts_csv(addresses), encoding="utf-8")
            yield hosts, BmcSettings(user=USER, password=SecretStr(PASSWORD), ca_file=served.ca_file)

    def as_if_mapped(self, poll: BmcPoll) -> BmcPoll:
        """Puts the mapping's addresses in a poll of the served BMCs, for which time stood still."""
        states = {
            node: replace(state, address=self._states[node].address)
            for node, state in (poll.states or {}).items()
        }
        return replace(
            poll, states=states, samples=tuple(replace(each, delay_seconds=0) for each in poll.samples)
        )

    def _follow(self) -> int:
        """Brings the machines to the cluster's present, and gives that time."""
        now, hot = self._cluster.now, self.machines[HOT]
        if self._end - now <= _FAN_AGE and not hot.failing_fan:
            hot.fail_fan(now)
        for machine in self.machines:
            machine.follow(now)
        return now

    def _state(self, machine: NodeMachine) -> BmcState:
        found, mapped = machine.service_tag, machine.node.service_tag
        warning = (
            f"Its BMC has the serial {found}, but the mapping has {mapped}. "
            "A cable or a board has moved: correct the mapping."
        )
        return BmcState(self._addresses[machine.node], warning=None if found == mapped else warning)


def sensors_of(machine: NodeMachine) -> tuple[Sensor, ...]:
    """Describes a machine's readings, in their order."""
    # A collector knows the counter by the id in its link.
    counter = ENERGY_PROBE._replace(name=ENERGY_PROBE.id)
    own = probes(machine.parts) + ((counter,) if machine.energy_counter else ())
    return tuple(Sensor(probe.name, *_KINDS[probe.kind], _COMPONENTS.get(probe.context)) for probe in own)


def _hardware(machine: NodeMachine) -> Hardware:
    versions = machine.bios_version, DELL.firmware
    return Hardware(
        "Dell Inc.", machine.model, machine.service_tag, *versions, machine.power_state, machine.health
    )


def _new_events(machine: NodeMachine) -> tuple[BmcEvent, ...]:
    events = []
    for entry in machine.entries:
        if entry.created is None:
            entry.created = datetime.fromtimestamp(entry.time, UTC).isoformat()
            said = entry.severity, entry.message, entry.message_id
            events.append(BmcEvent(DELL.log, str(entry.entry_id), entry.created, int(entry.time), *said))
    return tuple(events)
