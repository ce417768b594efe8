"""Converts the readings of the BMCs: MonSter's idrac tables, and Omnia's timeseries_metrics."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from monster.collect.conversion.converter import (
    ALREADY_STORED,
    STORED,
    UNKNOWN_NODE,
    Converter,
    ImportTarget,
    Tally,
)
from monster.parse.conversion.readings import SensorValues, clean, parse_texts
from monster.parse.conversion.samples import MINUTE, comes_each_minute, interval_of, look_up
from monster.parse.conversion.sensors import describe, node_power_rank
from monster.records.old_readings import Integers, OldRows, Readings, moments, nodes_and_times
from monster.sources.monster_db.catalogue import EpochPeriod, OldTable
from monster.sources.monster_db.database import OldDatabase
from monster.sources.monster_db.readings import ReadingsReader, reading_tables
from monster.store import timescale
from monster.store.bulk import Bulk
from monster.store.conversion.readings import SliceWriter, allow_idling, frozen_until
from monster.store.rollups import roll_up_readings
from monster.store.series import BMC_PUSHED_SAMPLES, BMC_SAMPLES
from monster.store.session import Session

FROZEN = "older than retention allows"
# Neither MonSter nor Omnia is older, so an earlier time is that of a BMC whose clock was reset.
_EARLIEST = int(datetime(2018, 1, 1, tzinfo=UTC).timestamp())
_HOUR = 3600


class _Slice(NamedTuple):
    readings: Readings
    interval_seconds: int
    left_out: Tally


class ReadingsConverter(Converter[_Slice]):
    def __init__(self, old: OldDatabase, tables: Sequence[OldTable], *, pushed: bool) -> None:
        super().__init__(old, "pushed readings" if pushed else "readings", tables)
        self._reader, self._pushed = ReadingsReader(old, tables), pushed
        self._background = ThreadPoolExecutor(1)
        self._rollups: Future[None] | None = None
        if pushed:
            # A pushed row has the BMC's time, which is hours behind if that is local time taken for UTC.
            self.settle_seconds = 13 * _HOUR

    def count_undated(self, table: OldTable, until: int) -> int:
        return self.old.count_outside(table, EpochPeriod(_EARLIEST, until))

    def extent(self, table: OldTable, within: EpochPeriod) -> EpochPeriod | None:
        return super().extent(table, EpochPeriod(max(within.since, _EARLIEST), within.until))

    def read(self, target: ImportTarget, period: EpochPeriod) -> _Slice:
        left_out = Tally()
        groups = [
            rows._replace(sensor=describe(rows.sensor, pushed=self._pushed))
            for rows in self._reader.read(period)
        ]
        series = [each for rows in groups for each in _series(rows, target, left_out)]
        return _Slice(clean(series, left_out), self._interval(groups, target, period), +left_out)

    def store(self, bulk: Bulk, target: ImportTarget, period: EpochPeriod, read: _Slice) -> Tally:
        readings, tally = read.readings, read.left_out.copy()
        if period.since < (frozen := frozen_until(bulk, target.cluster_id)):
            is_frozen = nodes_and_times(readings.moment)[1] < frozen
            tally.update(
                {(table, FROZEN): count for table, count in readings.where(is_frozen).counts().items()}
            )
            readings = readings.where(~is_frozen)
        if len(readings.moment):
            writer = SliceWriter(
                bulk, target.cluster_id, target.old_database, readings, read.interval_seconds
            )
            added = writer.write(pushed=self._pushed)
            for table, count in readings.counts().items():
                tally.update({(table, STORED): added[table], (table, ALREADY_STORED): count - added[table]})
        return +tally

    def after_slice(self, session: Session, target: ImportTarget, period: EpochPeriod) -> None:
        """Rolls up and compresses beside the next slice, since that takes the server longest."""
        self._wait_for_rollups()
        self._rollups = self._background.submit(_settle, session.another(), target.cluster, period)

    def finish(self, bulk: Bulk, target: ImportTarget) -> None:
        allow_idling(bulk)
        self._wait_for_rollups()
        self._background.shutdown()

    def _wait_for_rollups(self) -> None:
        if self._rollups:
            self._rollups.result()

    def _interval(self, groups: list[OldRows], target: ImportTarget, period: EpochPeriod) -> int:
        """Gives the seconds between two readings of a node's power. The old database does not say."""
        meters = (
            [rows for rows in groups if node_power_rank(rows.sensor) is not None] if self._pushed else groups
        )
        if not meters:
            return MINUTE
        rows = max(meters, key=lambda each: (each.sensor.kind == "power", len(each.times)))
        if comes_each_minute(moments(_node_ids(rows, target), rows.times)):
            return MINUTE
        # The slice may be too short to tell a slow pace from a gap.
        return interval_of(
            self._reader.times_of(rows, EpochPeriod(period.since - 2 * _HOUR, period.until + 2 * _HOUR))
        )


def find_converters(old: OldDatabase) -> list[ReadingsConverter]:
    found = {pushed: reading_tables(old, pushed=pushed) for pushed in (False, True)}
    return [ReadingsConverter(old, tables, pushed=pushed) for pushed, tables in found.items() if tables]


def _settle(session: Session, cluster: str, period: EpochPeriod) -> None:
    with contextlib.closing(session):
        roll_up_readings(session, cluster, period.until)
        # The next hour's rollups still read the last ones.
        since, until = (time - 2 * _HOUR for time in period)
        timescale.compress_before(session, [BMC_SAMPLES.table, BMC_PUSHED_SAMPLES.table], until, since)


def _series(rows: OldRows, target: ImportTarget, left_out: Tally) -> Iterator[SensorValues]:
    """Gives the rows of the known nodes, with numbers for values."""
    nodes, times, values = _node_ids(rows, target), rows.times, rows.values
    if not (is_known := nodes > 0).all():
        left_out[rows.sensor.origin, UNKNOWN_NODE] += int(np.count_nonzero(~is_known))
        nodes, times = nodes[is_known], times[is_known]
        values = (
            [values[place] for place in np.flatnonzero(is_known)]
            if isinstance(values, list)
            else values[is_known]
        )
    if isinstance(values, list):
        yield from parse_texts(rows.sensor, moments(nodes, times), values, left_out)
    else:
        yield rows.sensor, moments(nodes, times), values


def _node_ids(rows: OldRows, target: ImportTarget) -> Integers:
    """Gives monster's id of each row's node, or -1."""
    if isinstance(rows.nodes, list):
        ids = {tag: target.by_service_tag.get(tag.strip().upper(), -1) for tag in set(rows.nodes)}
        return np.fromiter(map(ids.__getitem__, rows.nodes), np.int64, len(rows.nodes))
    return look_up(rows.nodes, np.array(list(target.node_ids)), np.array(list(target.node_ids.values())))
