"""What the BMCs say of their nodes."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from monster.records.base import Record
from monster.records.nodes import Alias
from monster.records.polls import Poll

SensorKind = Literal["power", "energy", "temperature", "fan", "usage", "other"]
Component = Literal["node", "inlet", "exhaust", "cpu", "memory", "gpu"]
Problem = Literal["unreachable", "certificate", "changed certificate", "login", "mapping", "reply"]

_JOULES_PER_KWH = 3.6e6
# The part of the fleet under which the polls of an old database are logged. No host list is spelt so.
IMPORTED_PART = "(imported)"
# Two collectors' readings of one sensor are the same reading if they are at most so many seconds apart.
SAME_READING_SECONDS = 30


class Sensor(Record, frozen=True):
    """One series of a node's readings. Its name is unique on the node.

    Of a node's polled sensors, at most one power sensor and one energy counter have the component "node", and
    at most one temperature has "inlet". Those of one kind and component never overlap, so watts add up.
    """

    name: str
    kind: SensorKind
    # W, J, kWh, C, RPM or %. A pushed metric may have another, or none.
    unit: str | None
    component: Component | None = None
    # Only of a pushed metric: its MetricId, and Dell's FQDD of the part that it is about.
    metric: str | None = None
    device: str | None = None


class OldSensor(Sensor, frozen=True):
    """A sensor of MonSter or Omnia, with all that its rows held there besides a time, a node and a number."""

    old_schema: str = ""
    old_table: str = ""
    old_source: str | None = None
    old_fqdd: str | None = None
    old_context: str | None = None
    old_label: str | None = None
    # A word that stood in place of a number. The reading is then 1.
    old_text: str | None = None

    @property
    def origin(self) -> str:
        return f"{self.old_schema}.{self.old_table}"


class BmcSample(Record, frozen=True):
    """The readings of one node at one time."""

    node: str
    # Its time, in seconds after that of the poll that carries it. A slow BMC's goes with a later poll.
    offset_seconds: int
    # The key of its sensors in the poll's `sensor_sets`. The values are in their order.
    sensor_set: int
    values: tuple[float | None, ...]
    # How long after its time the BMC answered.
    delay_seconds: int = 0


class Hardware(Record, frozen=True):
    """What a node's BMC says that the node is, and how it is doing."""

    manufacturer: str | None = None
    model: str | None = None
    service_tag: str | None = None
    bios_version: str | None = None
    bmc_version: str | None = None
    # In Redfish's words: On or Off, and OK, Warning or Critical.
    power_state: str | None = None
    health: str | None = None


class BmcState(Record, frozen=True):
    """How the reading of a node's BMC goes. Each change begins an interval, so no text holds a time."""

    # Where the BMC is asked.
    address: str
    # The collector's part of the fleet.
    part: str = ""
    problem: Problem | None = None
    error: str | None = None
    # What needs attention although the BMC is read.
    warning: str | None = None
    # Whether its telemetry stream is open, and why not. None where that is turned off.
    streaming: bool | None = None
    stream_error: str | None = None


class BmcEvent(Record, frozen=True):
    """An entry of a BMC's event log."""

    log: str
    entry_id: str | None
    # The time as the BMC wrote it.
    raw_time: str | None
    # That time by the collector's clock, or None if it cannot be right.
    time: int | None
    # OK, Warning or Critical.
    severity: str | None
    message: str | None
    message_id: str | None = None
    # When the log was last read and did not have it yet. None if the entry may be of any age.
    absent_time: int | None = None

    @property
    def identity(self) -> tuple[str | None, ...]:
        """What tells it from any other entry. An id alone does not, as ids recur when a log wraps."""
        return self.log, self.entry_id, self.raw_time, self.message


class BmcPoll(Poll, frozen=True, kw_only=True):
    """What the BMCs have said since the last poll. One BMC's failure is in its state, not the poll's."""

    # These three are by node.
    states: Mapping[str, BmcState] | None = None
    hardware: Mapping[str, Hardware] | None = None
    events: Mapping[str, tuple[BmcEvent, ...]] | None = None
    sensor_sets: Mapping[int, tuple[Sensor, ...]] | None = None
    samples: tuple[BmcSample, ...] = ()
    pushed_samples: tuple[BmcSample, ...] = ()
    # The nodes whose BMCs have neither answered nor failed yet. All other polled nodes have a state.
    untried: tuple[str, ...] = ()
    # The mapping, where no poll of Slurm stores it.
    aliases: Mapping[str, Alias] | None = None


def digest(value: object) -> int:
    """Gives a hash that fits a bigint and is the same in every process, as the key of a set or an event."""
    return int.from_bytes(hashlib.blake2b(msgspec.msgpack.encode(value), digest_size=8).digest(), signed=True)


def whole_node_place(sensors: Sequence[Sensor], kind: SensorKind) -> int | None:
    """Finds the sensor of the whole node's power, or its energy counter."""
    return next((i for i, each in enumerate(sensors) if (each.kind, each.component) == (kind, "node")), None)


class NodeMeters:
    """Picks the whole node's watts and joules from the values of a set of sensors."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        self._power, self._energy = whole_node_place(sensors, "power"), whole_node_place(sensors, "energy")
        in_kwh = self._energy is not None and sensors[self._energy].unit == "kWh"
        self._joules_per_unit = _JOULES_PER_KWH if in_kwh else 1

    def read(self, values: Sequence[float | None]) -> tuple[float | None, float | None]:
        watts = None if self._power is None else values[self._power]
        count = None if self._energy is None else values[self._energy]
        return watts, None if count is None else count * self._joules_per_unit
