"""Writes the records of series, which every poll adds whether or not anything changed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import astuple

from monster.records import Record, Sample, Snapshot
from monster.store import rollups
from monster.store.bulk import Bulk
from monster.store.series import CAPACITY_TOTALS, DIAGNOSTICS, QUEUE_TOTALS, SAMPLES, Series

# A row of samples holds this many nodes, one for each bit of its bigint column `listed`.
NODES_PER_BLOCK = 64
_UNKNOWN_SAMPLE = (None,) * len(Sample.__struct_fields__)


def write_records(bulk: Bulk, series: Series, cluster_id: int, time: int, records: Iterable[Record]) -> None:
    """Stores what one poll read, and has its hour rolled up again. A source's `store` calls this."""
    bulk.copy(series.table, _columns(series), [(time, cluster_id, *astuple(each)) for each in records])
    if series.rollups:
        rollups.reopen(bulk, cluster_id, series.follows, time)


class SeriesWriter:
    """Collects the series of several polls of slurmctld, and then writes each table at once."""

    def __init__(self, bulk: Bulk, cluster_id: int, node_ids: Mapping[str, int]) -> None:
        self._bulk, self._cluster_id, self._node_ids = bulk, cluster_id, node_ids
        self._rows: defaultdict[Series, list[tuple[Any, ...]]] = defaultdict(list)
        self._sample_rows: list[tuple[Any, ...]] = []

    def apply(self, snapshot: Snapshot) -> None:
        """Keeps a poll's rows until `flush`."""
        self._add_samples(snapshot.time, snapshot.samples or {})
        self._add(CAPACITY_TOTALS, snapshot.time, snapshot.capacity_totals)
        self._add(QUEUE_TOTALS, snapshot.time, snapshot.queue_totals)
        if snapshot.diagnostics:
            self._add(DIAGNOSTICS, snapshot.time, [snapshot.diagnostics])

    def flush(self) -> None:
        self._bulk.copy(SAMPLES.table, (*_columns(SAMPLES), "sample_block", "listed"), self._sample_rows)
        for series, rows in self._rows.items():
            self._bulk.copy(series.table, _columns(series), rows)
        self._sample_rows.clear()
        self._rows.clear()

    def _add(self, series: Series, time: int, records: Iterable[Record]) -> None:
        self._rows[series] += [(time, self._cluster_id, *astuple(record)) for record in records]

    def _add_samples(self, time: int, samples: Mapping[str, Sample]) -> None:
        blocks: defaultdict[int, list[tuple[Any, ...]]]
        blocks = defaultdict(lambda: [_UNKNOWN_SAMPLE] * NODES_PER_BLOCK)
        listed: defaultdict[int, int] = defaultdict(int)
        for name, sample in samples.items():
            block, place = divmod(self._node_ids[name], NODES_PER_BLOCK)
            blocks[block][place] = astuple(sample)
            listed[block] |= 1 << place
        for block, rows in blocks.items():
            # A field that is unknown for every node is stored as NULL, which Bulk writes for ().
            arrays = [
                () if values.count(None) == NODES_PER_BLOCK else values for values in zip(*rows, strict=True)
            ]
            self._sample_rows.append((time, self._cluster_id, *arrays, block, _as_bigint(listed[block])))


def _columns(series: Series) -> tuple[str, ...]:
    assert series.record, f"the series {series.table} declares no record"
    return (series.time_column, "cluster_id", *series.record.__struct_fields__)


def _as_bigint(bits: int) -> int:
    """Reads 64 bits as a signed number, since PostgreSQL has no unsigned ones."""
    return int.from_bytes(bits.to_bytes(8), signed=True)
