"""Writes the polls of the BMCs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import astuple
from psycopg import sql

from monster.records import Alias, BmcEvent, BmcPoll, BmcSample, BmcState, Hardware, Sensor
from monster.records.bmcs import IMPORTED_PART, SAME_READING_SECONDS, NodeMeters, OldSensor, digest
from monster.store import rollups
from monster.store.bulk import Bulk, table_name
from monster.store.intervals import Boundary, Intervals
from monster.store.node_history import NodeIds
from monster.store.pushed_spans import note_pushes
from monster.store.series import BMC, BMC_PUSHED_SAMPLES, BMC_SAMPLES
from monster.store.statements import column_list, statements

BMCS = statements("bmcs")
SAMPLE_COLUMNS = ("time", "cluster_id", "node_id", "sensor_set", "wholes", "thousandths", "floats")
POLLED_COLUMNS = (*SAMPLE_COLUMNS, "watts", "joules", "interval_seconds", "delay_seconds")
SMALLINT_LIMIT, INTEGER_LIMIT = 2**15, 2**31


def write_bmc_poll(bulk: Bulk, cluster_id: int, poll: BmcPoll) -> None:
    """Stores what a poll read. The caller has logged it, and holds the lock on its part's mark."""
    if poll.states is None:
        return
    writer = _PollWriter(bulk, cluster_id, poll)
    add_sensor_sets(bulk, cluster_id, poll.sensor_sets or {})
    writer.add_samples()
    writer.add_events(poll.events or {})
    # A poll from the spool is late if a standby has stored newer ones, whose states it must not replace.
    if bulk.rows(BMCS["mark"], cluster_id, poll.part) == [(poll.time,)]:
        writer.set_states(poll.states)
        writer.set_hardware(poll.hardware or {})
        if poll.aliases is not None:
            writer.set_aliases(poll.aliases)
    earliest = poll.time + min((sample.offset_seconds for sample in poll.samples), default=0)
    rollups.reopen(bulk, cluster_id, BMC, earliest)
    offsets = [sample.offset_seconds for sample in (*poll.samples, *poll.pushed_samples)]
    if offsets:
        drop_imported_twins(bulk, cluster_id, poll.time + min(offsets), poll.time + max(offsets))


def add_sensor_sets(bulk: Bulk, cluster_id: int, sensor_sets: Mapping[int, Sequence[Sensor]]) -> None:
    known = bulk.rows(BMCS["known_sensor_sets"], cluster_id, list(sensor_sets))
    fields = OldSensor.__struct_fields__
    rows = [
        (key, cluster_id, place, *(getattr(sensor, field, None) for field in fields))
        # In order, so that two collectors that add the same sets cannot deadlock.
        for key in sorted(sensor_sets.keys() - {key for (key,) in known})
        for place, sensor in enumerate(sensor_sets[key], 1)
    ]
    _add_new(bulk, "bmc_sensors", ("sensor_set", "cluster_id", "place", *fields), rows)


def drop_imported_twins(bulk: Bulk, cluster_id: int, first: int, last: int) -> None:
    """Deletes the imported readings that monster itself has taken too, at times from `first` to `last`.

    The caller holds the source's lock, so of a poll and an import that run together, the second sees both.
    """
    near = SAME_READING_SECONDS
    if bulk.rows(BMCS["mark"], cluster_id, IMPORTED_PART) < [(first - near,)]:
        return
    span = {"cluster_id": cluster_id, "first": first, "last": last, "near": near}
    bulk.connection.execute(BMCS["blank_pushed_twins"], span)
    bulk.connection.execute(BMCS["drop_blank_samples"], span)
    bulk.connection.execute(BMCS["drop_polled_twins"], span)
    rollups.reopen(bulk, cluster_id, BMC, first - near)


class _PollWriter:
    def __init__(self, bulk: Bulk, cluster_id: int, poll: BmcPoll) -> None:
        self._bulk, self._cluster_id, self._poll = bulk, cluster_id, poll
        self._ids = NodeIds(bulk, cluster_id)
        self._ids.register(poll.states or ())
        self._ids.register(sample.node for sample in (*poll.samples, *poll.pushed_samples))
        self._ids.register(poll.events or ())

    def add_samples(self) -> None:
        poll = self._poll
        meters = {key: NodeMeters(sensors) for key, sensors in (poll.sensor_sets or {}).items()}
        polled = [
            (
                *self._sample_row(sample),
                *meters[sample.sensor_set].read(sample.values),
                poll.interval_seconds,
                sample.delay_seconds,
            )
            for sample in poll.samples
        ]
        _add_new(self._bulk, BMC_SAMPLES.table, POLLED_COLUMNS, polled)
        pushed = [self._sample_row(sample) for sample in poll.pushed_samples]
        if stage := _add_new(self._bulk, BMC_PUSHED_SAMPLES.table, SAMPLE_COLUMNS, pushed):
            times = [time for time, *_ in pushed]
            note_pushes(self._bulk, self._cluster_id, stage, min(times), max(times) + 1)

    def add_events(self, events: Mapping[str, tuple[BmcEvent, ...]]) -> None:
        columns = ("cluster_id", "node_id", "seen_time", "digest", *BmcEvent.__struct_fields__)
        rows = [
            (self._cluster_id, self._ids[node], self._poll.time, digest(event.identity), *astuple(event))
            for node, own in events.items()
            for event in own
        ]
        _add_new(self._bulk, "bmc_events", columns, rows)

    def set_states(self, states: Mapping[str, BmcState]) -> None:
        intervals = Intervals(self._bulk, self._cluster_id, "bmc_states", ["node_id"], BmcState)
        of_other_parts = {key for key, each in intervals.open.items() if each.value.part != self._poll.part}
        untried = {(self._ids[node],) for node in self._poll.untried if node in self._ids}
        by_id = {(self._ids[node],): state for node, state in states.items()}
        intervals.set_all(by_id, Boundary(self._poll.time), of_other_parts | untried)
        intervals.flush()

    def set_hardware(self, hardware: Mapping[str, Hardware]) -> None:
        intervals = Intervals(self._bulk, self._cluster_id, "node_hardware", ["node_id"], Hardware)
        for node, value in hardware.items():
            intervals.set((self._ids[node],), value, Boundary(self._poll.time))
        intervals.flush()

    def set_aliases(self, aliases: Mapping[str, Alias]) -> None:
        """Stores the mapping for the nodes that are polled, unless a poll of Slurm has taken that over."""
        if not self._bulk.rows(BMCS["lock_unless_slurm_is_polled"], self._cluster_id):
            return
        intervals = Intervals(self._bulk, self._cluster_id, "node_aliases", ["node_id"], Alias)
        for node in self._poll.states or ():
            intervals.set((self._ids[node],), aliases.get(node), Boundary(self._poll.time))
        if intervals.changed_since is not None:
            intervals.flush()
            self._bulk.connection.execute(BMCS["count_change"], [self._cluster_id])

    def _sample_row(self, sample: BmcSample) -> tuple[Any, ...]:
        time = self._poll.time + sample.offset_seconds
        return (time, self._cluster_id, self._ids[sample.node], sample.sensor_set, *_narrowed(sample.values))


def _add_new(
    bulk: Bulk, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> sql.Identifier | None:
    """Adds the rows that are new, and gives the temporary table that holds all of them."""
    if not rows:
        return None
    stage = bulk.stage(table, columns, rows)
    names = {"table": table_name(table), "columns": column_list(columns), "stage": stage}
    bulk.connection.execute(BMCS["add_new"].format(**names))
    return stage


def _narrowed(values: Sequence[float | None]) -> Iterable[Sequence[float | None]]:
    """Gives the arrays wholes, thousandths and floats. Each ends with the last value that it holds."""
    wholes: list[float | None] = []
    thousandths: list[float | None] = []
    floats: list[float | None] = []
    for place, value in enumerate(values):
        if value is None:
            continue
        if -SMALLINT_LIMIT <= value < SMALLINT_LIMIT and (whole := int(value)) == value:
            array, value = wholes, whole
        elif abs(value) < INTEGER_LIMIT // 1000 and (scaled := round(value * 1000)) / 1000 == value:
            array, value = thousandths, scaled
        else:
            array = floats
        if len(array) < place:
            array += [None] * (place - len(array))
        array.append(value)
    return wholes, thousandths, floats
