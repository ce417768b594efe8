"""A resource that is polled for readings, and the names and components of its sensors."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

from monster.records.bmcs import Component, Sensor, SensorKind
from monster.sources.bmc.errors import BadReply, Get, Missing
from monster.sources.bmc.meanings import Meaning, meaning_of
from monster.sources.bmc.shapes import WHOLE_NODE, Label, Shape

MAX_SENSORS = 1000
# Outside these a value is an error code, such as -128, 255 or 65535.
RANGES: dict[SensorKind, tuple[float, float]] = {
    "power": (0, 65534),
    "energy": (0, 1e18),
    "temperature": (-126, 254),
    "fan": (0, 65534),
}

Role = tuple[SensorKind, Component | None]
H = TypeVar("H", bound=Hashable)


class Readings(NamedTuple):
    sensors: tuple[Sensor, ...]
    values: Sequence[float | None]


@lru_cache(maxsize=4096)
def _first_equal(value: Hashable) -> Hashable:
    return value


def shared(value: H) -> H:
    """Gives the one copy of a value that all machines of a make use."""
    return cast(H, _first_equal(value))


class Meter:
    """One request of each poll."""

    __slots__ = ("_counted_zero", "_labels", "_only", "_places", "_shape", "path", "sensors", "totals")

    def __init__(self, path: str, shape: Shape, only: Iterable[Role] = ()) -> None:
        """`only` keeps just those roles, where the other sensors are read elsewhere or are not the node's."""
        self.path = shared(path)
        self.sensors: tuple[Sensor, ...] = ()
        self._shape = shape
        self._counted_zero = False
        self._only = shared(frozenset(only))
        self._labels: tuple[Label, ...] = ()
        # Where each of the sensors is among the labels, and the roles that one of them fills alone.
        self._places: tuple[int, ...] = ()
        self.totals: frozenset[Role] = frozenset()

    async def read(
        self, get: Get, meters: Sequence["Meter"], *, is_off: bool, is_trial: bool = False
    ) -> Readings:
        """Reads the resource. `meters` are all those of the node. A trial's values are not stored."""
        try:
            found = list(self._shape(await get(self.path), self.path))
        except Missing:
            if not is_off:
                raise
            found = []
        if len(found) > MAX_SENSORS:
            raise BadReply(f"{self.path} has more than {MAX_SENSORS} sensors: update or restart the BMC")
        if self.sensors and not found:
            # Some BMCs remove the sensors of a host that is off.
            if is_off:
                return Readings(self.sensors, [None] * len(self.sensors))
            raise BadReply(f"{self.path} has lost its sensors: restart the BMC if this lasts")
        labels = tuple([label for label, _ in found])
        if labels != self._labels:
            self._name(labels, [each for each in meters if each is not self])
        values = []
        for sensor, place in zip(self.sensors, self._places, strict=True):
            value = found[place][1]
            low, high = RANGES[sensor.kind]
            is_blank = False
            if sensor.component == "node" and sensor.kind == "power":
                # A node that is on draws something, so a meter that says 0 has no reading.
                is_blank = value == 0 and not is_off
            elif sensor.component == "node":
                # A counter is at 0 when it is reset. One that stays there does not count.
                is_blank = value == 0 and self._counted_zero
                self._counted_zero = value == 0 and not is_trial
            values.append(None if value is None or is_blank or not low <= value <= high else value)
        return Readings(self.sensors, values)

    def _name(self, labels: tuple[Label, ...], others: Sequence["Meter"]) -> None:
        """Makes the sensors, such that they clash neither with each other nor with those of other meters."""
        sensors, totals = name_sensors(labels, others, self._only)
        self._labels, self.totals = shared(labels), shared(frozenset(totals))
        self.sensors, self._places = shared(tuple(sensors.values())), shared(tuple(sensors))


def name_sensors(
    labels: Sequence[Label], others: Sequence[Meter] = (), only: frozenset[Role] = frozenset()
) -> tuple[dict[int, Sensor], set[Role]]:
    """Gives the sensors by their places among the labels, and the roles that one of them fills alone."""
    names = {sensor.name for other in others for sensor in other.sensors}
    filled = {(sensor.kind, sensor.component) for other in others for sensor in other.sensors}
    closed = {role for other in others for role in other.totals}
    meanings = _meanings(labels)
    best: dict[Role, int] = {}
    for (kind, *_), meaning in zip(labels, meanings, strict=True):
        if meaning:
            best[kind, meaning.component] = min(meaning.rank, best.get((kind, meaning.component), 99))
    sensors, totals = {}, set()
    for place, ((kind, name, unit, _), meaning) in enumerate(zip(labels, meanings, strict=True)):
        role: Role = (kind, None)
        if meaning:
            wanted = (kind, meaning.component)
            is_taken = wanted in closed or wanted in totals or (meaning.is_total and wanted in filled)
            if meaning.rank == best[wanted] and not is_taken:
                role = wanted
        if only and role not in only:
            continue
        if meaning and meaning.is_total and role[1]:
            totals.add(role)
        sensors[place] = Sensor(unique_name(name, names), kind, unit, role[1])
    return sensors, totals


def _meanings(labels: Sequence[Label]) -> list[Meaning | None]:
    # Some firmware marks every sensor as Intake, so that is believed only of a lone one.
    intakes = sum(kind == "temperature" and context == "Intake" for kind, _, _, context in labels)
    meanings = []
    for kind, name, _, context in labels:
        meaning = meaning_of(kind, name, context)
        if context == WHOLE_NODE and kind in ("power", "energy"):
            meaning = Meaning("node", rank=-1, is_total=True)
        elif not meaning and (kind, context, intakes) == ("temperature", "Intake", 1):
            meaning = Meaning("inlet", rank=9, is_total=True)
        meanings.append(meaning)
    return meanings


def unique_name(name: str, taken: set[str]) -> str:
    """Numbers a name that is taken, and takes the result."""
    unique, number = name, 1
    while unique in taken:
        number += 1
        unique = f"{name} ({number})"
    taken.add(unique)
    return unique
