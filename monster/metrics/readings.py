"""Each node's latest readings, and its watts by the rules of the view node_power."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from monster.collect.polled.bmc import LastReadings
from monster.metrics.family import Family
from monster.records import BmcPoll, Snapshot
from monster.records.bmcs import NodeMeters

# As possible_watts and reading_lasts in sql/views/41_base_power.sql.
_MOST_WATTS = 50_000
_INTERVALS_LASTED, _LONGEST_DELAY = 3, 300


class Reading(NamedTuple):
    """What a BMC's sample says of the whole node."""

    time: int
    # After this time it is stale.
    expiry: int
    watts: float | None
    joules: float | None
    inlet_celsius: float | None
    # Until this time, Slurm's figure does not take the place of the BMC's.
    watts_expiry: float


class Readings:
    """Follows the samples of one cluster's BMCs. A counter gives watts only beside its reading before."""

    def __init__(self) -> None:
        self._by_node: dict[str, Reading] = {}
        self._failed: set[str] = set()

    def update(self, poll: BmcPoll, last: Mapping[str, LastReadings]) -> None:
        states, delays = poll.states or {}, {each.node: each.delay_seconds for each in poll.samples}
        self._failed = {node for node, state in states.items() if state.error and node not in delays}
        before, self._by_node = self._by_node, {}
        for node in states.keys() & last.keys():
            known = before.get(node)
            if known is None or known.time != last[node].time:
                pace = max(poll.interval_seconds, min(delays.get(node, 0), _LONGEST_DELAY))
                known = _reading(last[node], _INTERVALS_LASTED * pace, known)
            self._by_node[node] = known

    def current(self, now: float) -> dict[str, Reading]:
        """Gives the readings that are not stale, of the BMCs that have not failed since."""
        return {
            node: each
            for node, each in self._by_node.items()
            if now <= each.expiry and node not in self._failed
        }

    def metered(self, now: float) -> set[str]:
        """Gives the nodes whose BMCs have given watts lately."""
        return {node for node, each in self._by_node.items() if now <= each.watts_expiry}

    def next_expiry(self, now: float) -> float:
        """Gives the time until which `current` and `metered` stay as they are now."""
        times = (time for each in self._by_node.values() for time in (each.expiry, each.watts_expiry))
        return min((time for time in times if time >= now), default=math.inf)


def power_families(snapshot: Snapshot | None, readings: Readings, now: float) -> Iterator[Family]:
    metered = readings.metered(now)
    watts: dict[tuple[str, ...], float | None] = {
        # Slurm gives 0 for a node that it does not measure.
        (node, "slurm"): _possible(sample.power_watts) or None
        for node, sample in ((snapshot and snapshot.samples) or {}).items()
        if node not in metered
    }
    watts |= {(node, "bmc"): each.watts for node, each in readings.current(now).items()}
    meaning = "The node's power by its BMC, or else by Slurm, which may measure only CPUs and memory."
    yield Family("monster_node_power_watts", meaning, ("node", "source"), watts)


def _reading(sample: LastReadings, lasts: int, before: Reading | None) -> Reading:
    sensors, values = sample.sensors, sample.values
    watts, joules = NodeMeters(sensors).read(values)
    watts = _possible(watts)
    if watts is None and joules is not None and before and before.joules is not None:
        seconds = sample.time - before.time
        watts = (_possible((joules - before.joules) / seconds) or None) if 0 < seconds <= lasts else None
    inlets = (
        value
        for sensor, value in zip(sensors, values, strict=True)
        if sensor.component == "inlet" and sensor.kind == "temperature"
    )
    expiry = sample.time + lasts
    watts_expiry = expiry if watts is not None else before.watts_expiry if before else -math.inf
    return Reading(sample.time, expiry, watts, joules, next(inlets, None), watts_expiry)


def _possible(watts: float | None) -> float | None:
    return watts if watts is not None and 0 <= watts <= _MOST_WATTS else None
