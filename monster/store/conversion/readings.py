"""Stores one slice of an old database's readings, such that none is there twice."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monster.parse.conversion.samples import MINUTE, gather, is_near, look_up, watts_by_minute
from monster.parse.conversion.sensors import as_set, identities, named_like
from monster.records import Sensor
from monster.records.bmcs import IMPORTED_PART, SAME_READING_SECONDS, digest
from monster.records.old_readings import Integers, Mask, Readings, SampleBlock, moments, nodes_and_times
from monster.store import rollups
from monster.store.bmc_writer import add_sensor_sets, drop_imported_twins
from monster.store.bulk import Bulk, table_name
from monster.store.conversion.sample_copy import copy_samples
from monster.store.database import one_row
from monster.store.pushed_spans import note_pushes
from monster.store.series import BMC, BMC_PUSHED_SAMPLES, BMC_SAMPLES, Series
from monster.store.statements import statements

_SQL = statements("imported_readings")
# The set of a sample that has only the watts of a minute's pushed readings.
_NO_SENSORS = digest(())


class _Stored(NamedTuple):
    """The samples that a table has around the slice."""

    moment: Integers
    sensor_set: Integers
    # Whether each came from the same old database and, if so, a number that changes with what it holds.
    is_same_origin: Mask
    content: Integers


def allow_idling(bulk: Bulk) -> None:
    """Lets a transaction that holds no lock wait for any time."""
    bulk.connection.execute(_SQL["allow_idling"])


def frozen_until(bulk: Bulk, cluster_id: int) -> int:
    """Gives the time before which retention has closed the readings' hours."""
    return bulk.rows(_SQL["frozen_until"], cluster_id)[0][0] or 0


class SliceWriter:
    """Writes readings, of which there must be some, in the caller's transaction."""

    def __init__(
        self, bulk: Bulk, cluster_id: int, old_database: int, readings: Readings, interval: int
    ) -> None:
        self._bulk, self._cluster_id, self._old_database, self._interval = (
            bulk,
            cluster_id,
            old_database,
            interval,
        )
        own = [Sensor(*row) for row in bulk.rows(_SQL["own_sensors"], cluster_id)]
        self._readings = replace(readings, sensors=named_like(readings.sensors, own))
        self._samples, self._sample = np.unique(readings.moment, return_inverse=True)
        nodes, self._times = nodes_and_times(self._samples)
        self._first, self._last = int(self._times.min()), int(self._times.max())
        self._nodes = np.unique(nodes).tolist()
        self._span = {
            "cluster_id": cluster_id,
            "old_database": old_database,
            "part": IMPORTED_PART,
            "no_sensors": _NO_SENSORS,
            "since": self._first // MINUTE * MINUTE - SAME_READING_SECONDS,
            "until": self._last + MINUTE + SAME_READING_SECONDS,
        }

    def write(self, *, pushed: bool) -> Counter[str]:
        """Gives the number of readings that were new, by their old table."""
        own_polls = self._own_polls()
        added = self._write_pushed() if pushed else self._write_polled()
        if added:
            self._log_polls()
            # This takes the source's lock, so it comes last.
            rollups.reopen(self._bulk, self._cluster_id, BMC, self._first)
            if self._own_polls() != own_polls:
                drop_imported_twins(self._bulk, self._cluster_id, self._first - MINUTE, self._last + MINUTE)
        return added

    def _write_polled(self) -> Counter[str]:
        stored = self._stored(BMC_SAMPLES, "reading_count")
        only_watts = stored.sensor_set == _NO_SENSORS
        has_twin = is_near(self._samples, stored.moment[~stored.is_same_origin & ~only_watts])
        replaced = stored.moment[only_watts]
        self._delete(BMC_SAMPLES, replaced[is_near(replaced, self._samples[~has_twin])])
        return self._add(BMC_SAMPLES, stored, ~has_twin[self._sample])

    def _write_pushed(self) -> Counter[str]:
        stored = self._stored(BMC_PUSHED_SAMPLES, "reading_count")
        added = self._add(BMC_PUSHED_SAMPLES, stored, ~self._has_pushed_twin(stored))
        if added:
            self._write_watts(watts_by_minute(self._readings))
            table = table_name(BMC_PUSHED_SAMPLES.table)
            note_pushes(self._bulk, self._cluster_id, table, self._first, self._last + 1, imported=True)
        return added

    def _write_watts(self, minutes: SampleBlock) -> None:
        """Stores pushed watts as polls, from which energy is worked out, where no poll has them."""
        stored = self._stored(BMC_SAMPLES, "milliwatts")
        is_earlier_mean = stored.is_same_origin & (stored.sensor_set == _NO_SENSORS)
        is_wanted = ~is_near(minutes.moments, stored.moment[~is_earlier_mean])
        # Late readings change a minute's mean, and its time.
        earlier = stored.moment[is_earlier_mean]
        is_same = (
            look_up(minutes.moments, earlier, stored.content[is_earlier_mean])
            == (minutes.watts * 1000).round()
        )
        is_new = is_wanted & ~is_same
        self._delete(BMC_SAMPLES, earlier[np.isin(_minute_of(earlier), _minute_of(minutes.moments[is_new]))])
        block = SampleBlock((), minutes.moments[is_new], minutes.values[is_new], minutes.watts[is_new])
        copy_samples(self._bulk, self._cluster_id, self._old_database, [block], self._interval)

    def _has_pushed_twin(self, stored: _Stored) -> Mask:
        """Marks the readings that another collector has received too."""
        readings, others = self._readings, ~stored.is_same_origin
        if not others.any():
            return np.zeros(len(readings.moment), bool)
        places = defaultdict(list)
        for place, sensor in enumerate(readings.sensors):
            for key in identities(sensor):
                places[key].append(place)
        same: dict[int, set[int]] = defaultdict(set)
        sets = np.unique(stored.sensor_set[others]).tolist()
        for sensor_set, *fields in self._bulk.rows(_SQL["sensors_of_sets"], self._cluster_id, sets):
            same[sensor_set].update(place for key in identities(Sensor(*fields)) for place in places[key])
        # Each sensor gets a range of its own, beyond the moments of all nodes.
        stride = moments(np.array(self._nodes[-1] + 1), np.array(0))
        twins = [
            np.add.outer(
                np.array(list(same[each]), np.int64) * stride,
                stored.moment[others & (stored.sensor_set == each)],
            ).ravel()
            for each in sets
        ]
        return is_near(readings.sensor * stride + readings.moment, np.concatenate(twins))

    def _add(self, series: Series, stored: _Stored, is_wanted: Mask) -> Counter[str]:
        """Writes the samples that are new, and again those that late rows have added to."""
        readings, sample, pushed = self._readings, self._sample, series is BMC_PUSHED_SAMPLES
        replaced: Counter[str] = Counter()
        if len(stored.moment):
            own = stored.is_same_origin
            had = look_up(self._samples, stored.moment[own], stored.content[own])
            has_grown = np.bincount(sample[is_wanted], minlength=len(self._samples)) > np.maximum(had, 0)
            replaced = self._delete(series, self._samples[has_grown & (had > 0)])
            is_new = is_wanted & has_grown[sample]
            readings, sample = readings.where(is_new), sample[is_new]
        blocks = list(gather(readings, self._samples, sample, pushed=pushed))
        sets = [each.sensors for each in blocks]
        if not is_wanted.all():
            # The legacy views give monster's own readings the names of these sensors.
            sets.append(as_set(readings.sensors, pushed=pushed))
        add_sensor_sets(self._bulk, self._cluster_id, {digest(each): each for each in sets})
        copy_samples(
            self._bulk, self._cluster_id, self._old_database, blocks, None if pushed else self._interval
        )
        return readings.counts() - replaced

    def _stored(self, series: Series, content: str) -> _Stored:
        query = _SQL["stored_samples"].format(table=table_name(series.table), content=_SQL[content])
        rows = self._bulk.connection.execute(
            query, self._span | {"nodes": self._nodes}, binary=True, prepare=False
        ).fetchall()
        nodes, times, sets, origins, contents = np.array(rows, np.int64).reshape(-1, 5).T
        return _Stored(moments(nodes, times), sets, origins == self._old_database, contents)

    def _delete(self, series: Series, samples: Integers) -> Counter[str]:
        if not len(samples):
            return Counter()
        nodes, times = nodes_and_times(samples)
        query = _SQL["delete_samples"].format(table=table_name(series.table))
        parameters = self._span | {"nodes": nodes.tolist(), "times": times.tolist()}
        return Counter(dict(self._bulk.connection.execute(query, parameters).fetchall()))

    def _own_polls(self) -> int:
        count: int = one_row(self._bulk.connection, _SQL["own_polls"], self._span)[0]
        return count

    def _log_polls(self) -> None:
        minutes: Sequence[int] = np.unique(self._times // MINUTE * MINUTE).tolist()
        polls = {"times": minutes, "last": self._last, "interval": self._interval}
        self._bulk.connection.execute(_SQL["log_polls"], self._span | polls)


def _minute_of(packed: Integers) -> Integers:
    return packed - nodes_and_times(packed)[1] % MINUTE
