"""Gathers an old database's readings into samples, which each hold those of one node at one time."""

from collections.abc import Iterator

import numpy as np

from monster.parse.conversion.sensors import NODE_POWER_METRICS, as_set, node_power_rank
from monster.records.bmcs import SAME_READING_SECONDS, whole_node_place
from monster.records.old_readings import Integers, Mask, Readings, SampleBlock, moments, nodes_and_times

MINUTE = 60
# Slower polls than this cannot be told from a collector that mostly fails.
_LONGEST_INTERVAL = 900
# The sets that a slice may add have at most this many sensors together, besides one set for each node.
_MAX_SENSORS_IN_SETS = 20_000


def gather(readings: Readings, samples: Integers, sample: Integers, *, pushed: bool) -> Iterator[SampleBlock]:
    """Gives the samples by their sets. `samples` are moments, and `sample` is each reading's place there.

    A poll has all sensors of its node. A pushed sample has those that it read, unless that is rare
    and there are very many sets.
    """
    if not len(sample):
        return
    marks = np.random.default_rng(0).integers(2**63, size=len(readings.sensors))
    node = np.unique(nodes_and_times(samples)[0], return_inverse=True)[1]
    has_sensor = np.zeros((node.max() + 1, len(marks)), bool)
    has_sensor[node[sample], readings.sensor] = True
    # The sum of its sensors' random marks tells one set from another.
    sets = (has_sensor @ marks)[node]
    sizes = np.bincount(sample, minlength=len(samples))
    if pushed:
        exact = np.zeros(len(samples), np.int64)
        np.add.at(exact, sample, marks[readings.sensor])
        sets = np.where(_is_common(exact, sizes), exact, sets)
    kinds, kind = np.unique(np.where(sizes > 0, sets, 0), return_inverse=True)
    small = kind.astype(np.min_scalar_type(len(kinds)))[sample]
    by_kind = np.split(np.argsort(small, kind="stable"), np.cumsum(np.bincount(small))[:-1])
    row_of, column_of = np.empty(len(samples), np.int64), np.empty(len(marks), np.int64)
    members = np.split(np.argsort(kind, kind="stable"), np.cumsum(np.bincount(kind))[:-1])
    for own, rows in zip(by_kind, members, strict=False):
        if not len(own):
            continue
        sensor = readings.sensor[own]
        columns = np.flatnonzero(np.bincount(sensor))
        row_of[rows], column_of[columns] = np.arange(len(rows)), np.arange(len(columns))
        values = np.full((len(rows), len(columns)), np.nan)
        values[row_of[sample[own]], column_of[sensor]] = readings.value[own]
        sensors = as_set([readings.sensors[each] for each in columns], pushed=pushed)
        power = None if pushed else whole_node_place(sensors, "power")
        watts = np.full(len(rows), np.nan) if power is None else values[:, power]
        yield SampleBlock(sensors, samples[rows], values, watts)


def _is_common(sets: Integers, sizes: Integers) -> Mask:
    """Marks the samples whose sets are among the most frequent."""
    _, first, which, uses = np.unique(sets, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(-uses, kind="stable")
    fits = np.empty(len(uses), bool)
    fits[order] = np.cumsum(sizes[first][order]) <= _MAX_SENSORS_IN_SETS
    return fits[which]


def watts_by_minute(readings: Readings) -> SampleBlock:
    """Gives the mean of each node's pushed power in each minute, at the mean of the readings' times."""
    ranks = [node_power_rank(sensor) for sensor in readings.sensors]
    found, watts, taken = [], [], np.empty(0, np.int64)
    for rank in range(len(NODE_POWER_METRICS)):
        power = readings.where(np.array([each == rank for each in ranks], bool)[readings.sensor])
        nodes, times = nodes_and_times(power.moment)
        minutes, which, counts = np.unique(
            moments(nodes, times // MINUTE * MINUTE), return_inverse=True, return_counts=True
        )
        is_new = ~np.isin(minutes, taken)
        found.append((minutes + np.bincount(which, times % MINUTE).astype(np.int64) // counts)[is_new])
        watts.append((np.bincount(which, power.value) / counts)[is_new])
        taken = np.concatenate([taken, minutes])
    all_found = np.concatenate(found)
    return SampleBlock((), all_found, np.empty((len(all_found), 0)), np.concatenate(watts).round(3))


def look_up(wanted: Integers, keys: Integers, values: Integers) -> Integers:
    """Gives the value of each wanted key, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys)
    places = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[places] == wanted, values[places], -1)


def is_near(wanted: Integers, others: Integers) -> Mask:
    """Marks the moments for which another collector has the same reading."""
    ordered = np.sort(others)
    after = np.searchsorted(ordered, wanted + SAME_READING_SECONDS, "right")
    return np.searchsorted(ordered, wanted - SAME_READING_SECONDS) < after


def comes_each_minute(of_sensor: Integers) -> bool:
    """Says whether some node's readings of a sensor follow each other at MonSter's usual pace, or faster."""
    gaps = np.diff(np.sort(of_sensor))
    return bool(np.count_nonzero(gaps <= MINUTE * 3 // 2) > np.count_nonzero(gaps <= _LONGEST_INTERVAL) / 2)


def interval_of(times: Integers) -> int:
    """Gives the seconds between a node's polls. It is a minute, unless they clearly keep a slower pace."""
    gaps = np.diff(np.unique(times // MINUTE)).astype(np.int64) * MINUTE
    if len(gaps) < 5:
        return MINUTE
    usual = int(np.sort(gaps)[len(gaps) // 2])
    return usual if usual <= _LONGEST_INTERVAL and np.mean(gaps == usual) >= 0.75 else MINUTE
