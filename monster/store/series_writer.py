"""What every poll adds whether or not anything changed: node samples, totals and slurmctld's figures."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec.structs import astuple

from monster.records import CapacityTotal, Diagnostics, QueueTotal, Sample, Snapshot
from monster.store.bulk import Bulk

BLOCK = 64
_UNKNOWN = (None,) * len(Sample.__struct_fields__)


class SeriesWriter:
    def __init__(self, bulk: Bulk, cluster_id: int, node_ids: Mapping[str, int]) -> None:
        self._bulk, self._cluster_id, self._ids = bulk, cluster_id, node_ids
        self._rows: defaultdict[str, list[tuple[Any, ...]]] = defaultdict(list)

    def apply(self, snapshot: Snapshot) -> None:
        head = snapshot.time, self._cluster_id
        blocks: defaultdict[int, list[tuple[Any, ...]]] = defaultdict(lambda: [_UNKNOWN] * BLOCK)
        listed: defaultdict[int, int] = defaultdict(int)
        for name, sample in (snapshot.samples or {}).items():
            block, place = divmod(self._ids[name], BLOCK)
            blocks[block][place] = astuple(sample)
            listed[block] |= 1 << place
        for block, samples in blocks.items():
            signed = listed[block] - (listed[block] >> (BLOCK - 1) << BLOCK)
            arrays = (() if values.count(None) == BLOCK else values for values in zip(*samples, strict=True))
            self._rows["samples"].append((*head, block, signed, *arrays))
        self._rows["capacity_totals"] += [(*head, *astuple(total)) for total in snapshot.capacity_totals]
        self._rows["queue_totals"] += [(*head, *astuple(total)) for total in snapshot.queue_totals]
        if snapshot.diagnostics:
            self._rows["diagnostics"].append((*head, *astuple(snapshot.diagnostics)))

    def flush(self) -> None:
        for table, columns in (
            ("samples", ("sample_block", "listed", *Sample.__struct_fields__)),
            ("capacity_totals", CapacityTotal.__struct_fields__),
            ("queue_totals", QueueTotal.__struct_fields__),
            ("diagnostics", Diagnostics.__struct_fields__),
        ):
            self._bulk.copy(table, ("time", "cluster_id", *columns), self._rows.pop(table, []))
