"""Holds what the BMCs have said until a poll takes it."""

import functools
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from monster.records import BmcEvent, BmcPoll, BmcSample, Sensor
from monster.records.bmcs import digest, whole_node_place
from monster.sources.bmc.machine import Readings

# Once this many events wait, further logs are left for a later poll.
_MOST_EVENTS = 100_000


class PollClock:
    """The collector's time, carried on from the start of its last poll."""

    def __init__(self) -> None:
        self.set(time.time(), 0)

    def set(self, now: float, poll_time: int) -> None:
        self.poll_time, self._lead = poll_time, now - time.monotonic()

    def __call__(self) -> float:
        return time.monotonic() + self._lead


class SensorSet(NamedTuple):
    key: int
    sensors: tuple[Sensor, ...]
    # Where the whole node's power is among them.
    power_place: int | None


@functools.lru_cache(maxsize=4096)
def _joined(pieces: tuple[tuple[Sensor, ...], ...], *, is_shared: bool) -> SensorSet:
    sensors = tuple(chain(*pieces))
    if is_shared:
        sensors = tuple(
            replace(each, component=None) if each.component == "node" else each for each in sensors
        )
    return SensorSet(digest(sensors), sensors, whole_node_place(sensors, "power"))


def sensor_set(pieces: Iterable[Readings], *, is_shared: bool = False) -> SensorSet:
    """Joins the sensors of some readings. A machine that `is_shared` has no power that is one node's."""
    return _joined(tuple(piece.sensors for piece in pieces), is_shared=is_shared)


class Outbox:
    """Until a poll takes a sample, its `offset_seconds` count from 1970."""

    def __init__(self) -> None:
        self._empty()

    @property
    def has_room_for_events(self) -> bool:
        return self._event_count < _MOST_EVENTS

    def add_sample(
        self, node: str, when: tuple[int, int], sensors: SensorSet, values: tuple[float | None, ...]
    ) -> None:
        """`when` is a poll's time, and the seconds after it at which the BMC answered."""
        self._sensor_sets[sensors.key] = sensors.sensors
        self._samples.append(BmcSample(node, when[0], sensors.key, values, when[1]))

    def add_pushed(self, node: str, time: int, readings: Readings) -> None:
        sensors = sensor_set([readings])
        self._sensor_sets[sensors.key] = sensors.sensors
        self._pushed.append(BmcSample(node, time, sensors.key, tuple(readings.values)))

    def add_events(self, node: str, events: Sequence[BmcEvent]) -> None:
        if events:
            self._events[node] += events
            self._event_count += len(events)

    def take(self, poll: BmcPoll) -> BmcPoll:
        """Gives a copy of the poll with all that has come since the last one."""

        def dated(samples: list[BmcSample]) -> tuple[BmcSample, ...]:
            return tuple(replace(each, offset_seconds=each.offset_seconds - poll.time) for each in samples)

        filled = replace(
            poll,
            sensor_sets=self._sensor_sets,
            samples=dated(self._samples),
            pushed_samples=dated(self._pushed),
            events={node: tuple(events) for node, events in self._events.items()},
        )
        self._empty()
        return filled

    def _empty(self) -> None:
        self._sensor_sets: dict[int, tuple[Sensor, ...]] = {}
        self._samples: list[BmcSample] = []
        self._pushed: list[BmcSample] = []
        self._events: defaultdict[str, list[BmcEvent]] = defaultdict(list)
        self._event_count = 0
