"""Stores an old database's polls of Slurm's nodes, where no poll is stored yet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from psycopg import postgres

from monster.parse.conversion.node_polls import UNKNOWN, Cells, NodePolls
from monster.records.old_jobs import OLD_INTERVAL
from monster.records.old_samples import CPU_LOAD, MEMORY_PERCENT, MEMORY_USED, Integers, StateInterval
from monster.store import energy
from monster.store.bulk import BULK, Bulk, table_name
from monster.store.series import SAMPLES
from monster.store.series_writer import NODES_PER_BLOCK
from monster.store.statements import column_list, statements

_SQL = statements("conversion")
_ARRAYS = {
    CPU_LOAD: "cpu_load_x100",
    MEMORY_USED: "memory_used_mib",
    MEMORY_PERCENT: "imported_memory_percent_x100",
}
_BITS = np.uint64(1) << np.arange(NODES_PER_BLOCK, dtype=np.uint64)


class Outcomes(NamedTuple):
    """What becomes of each cell of a grid. Each listed cell is in one of the first four."""

    pruned: Cells
    polled: Cells
    imported: Cells
    new: Cells
    # The new cells from before monster polled the node. Its own intervals run on through its gaps.
    new_states: Cells


class NodePollWriter:
    """Writes one slice. The caller holds the cluster's lock."""

    def __init__(self, bulk: Bulk, cluster_id: int, since: int, until: int) -> None:
        self._bulk, self._cluster_id = bulk, cluster_id
        self._slice = {"cluster_id": cluster_id, "since": since, "until": until}

    def write(self, polls: NodePolls, minutes_with_jobs: int, now: int) -> Outcomes:
        bulk, times = self._bulk, polls.times[:, None]
        is_polled = np.zeros(times.shape, bool)
        for start, end in bulk.connection.execute(_SQL["own_spans"], self._slice, binary=True):
            is_polled |= (start <= times) & (times < end)
        pruned = polls.listed & (times < (bulk.rows(_SQL["pruned"], self._cluster_id)[0][0] or 0))
        polled = polls.listed & is_polled & ~pruned
        minutes = (polls.times - self._slice["since"]) // OLD_INTERVAL
        taken = self._imported_minutes(polls.node_ids)
        imported = polls.listed & taken[minutes] & ~pruned & ~polled
        new = polls.listed & ~(pruned | polled | imported)
        self._copy_samples(polls, new, [bool(minutes_with_jobs >> minute & 1) for minute in minutes.tolist()])

        # A collector that starts after this must find no state that lasts into its own.
        first_polled = dict(bulk.rows(_SQL["first_polled"], self._cluster_id))
        own_from = np.array([first_polled.get(node_id, now + 1) for node_id in polls.node_ids.tolist()])
        next_minute = (times // OLD_INTERVAL + 1) * OLD_INTERVAL
        limits = np.where(taken[minutes + 1], np.minimum(next_minute, own_from), own_from)
        new_states = new & (times < own_from)
        self._add_states(polls.state_intervals(new_states, limits))
        return Outcomes(pruned, polled, imported, new, new_states)

    def add_spans(self, stretches: Sequence[tuple[int, int]]) -> None:
        """Notes as observed the time of some stretches of polls, each given by its first and its last."""
        if stretches:
            starts, ends = [first for first, _ in stretches], [last + OLD_INTERVAL for _, last in stretches]
            self._bulk.connection.execute(_SQL["add_spans"], self._slice | {"starts": starts, "ends": ends})
            energy.reopen(self._bulk, self._cluster_id, starts[0])

    def _imported_minutes(self, node_ids: Integers) -> Cells:
        """Gives the nodes that have an imported sample, for each minute of the slice and the one after it."""
        since, until = self._slice["since"], self._slice["until"]
        blocks, places = np.divmod(node_ids, NODES_PER_BLOCK)
        distinct, columns = np.unique(blocks, return_inverse=True)
        column_of = {block: column for column, block in enumerate(distinct.tolist())}
        listed = np.zeros(((until - since) // OLD_INTERVAL + 1, len(distinct)), np.int64)
        for time, block, bits in self._bulk.connection.execute(
            _SQL["imported_samples"], self._slice, binary=True
        ):
            if block in column_of:
                listed[(time - since) // OLD_INTERVAL, column_of[block]] |= bits
        taken: Cells = listed[:, columns] >> places & 1 == 1
        return taken

    def _copy_samples(self, polls: NodePolls, cells: Cells, saw_jobs: Sequence[bool]) -> None:
        columns = ("cluster_id", "sample_block", "time", "imported_saw_jobs", "listed", *_ARRAYS.values())
        statement = BULK["copy"].format(table=table_name(SAMPLES.table), columns=column_list(columns))
        blocks, places = np.divmod(polls.node_ids, NODES_PER_BLOCK)
        with self._bulk.connection.cursor().copy(statement) as copy:
            # The server takes any bytes for the column's own type, so the arrays go as they are encoded here.
            copy.set_types(["int4", "int4", "timestamptz", "bool", "int8", *["bytea"] * len(_ARRAYS)])
            for block in np.unique(blocks).tolist():
                own = np.flatnonzero(blocks == block)
                rows = np.flatnonzero(cells[:, own].any(axis=1))
                listed = cells[np.ix_(rows, own)]
                arrays = []
                for name in _ARRAYS:
                    values = np.full((len(rows), places[own].max() + 1), UNKNOWN)
                    values[:, places[own]] = np.where(listed, polls.values[name][np.ix_(rows, own)], UNKNOWN)
                    arrays.append(_binary_arrays(values))
                bits = (listed * _BITS[places[own]]).sum(axis=1, dtype=np.uint64).view(np.int64)
                fields = rows.tolist(), polls.times[rows].tolist(), bits.tolist(), *arrays
                for row, time, *rest in zip(*fields, strict=True):
                    copy.write_row((self._cluster_id, block, time, saw_jobs[row], *rest))

    def _add_states(self, intervals: list[StateInterval]) -> None:
        """Stores intervals, and joins each node's first to the one that the slice before left."""
        if not intervals:
            return
        firsts = {each.node_id: place for place, each in reversed(list(enumerate(intervals)))}
        starts = [intervals[place].start_time for place in firsts.values()]
        bounds = {"first": min(starts) - OLD_INTERVAL, "last": max(starts) + OLD_INTERVAL}
        parameters = self._slice | bounds | {"node_ids": list(firsts), "starts": starts}
        for *fields, flags in self._bulk.connection.execute(
            _SQL["take_last_states"], parameters, binary=True
        ):
            last = StateInterval._make((*fields, tuple(flags or ())))
            first = intervals[firsts[last.node_id]]
            # An import ends the last interval at its own time, which may be before the minute is over.
            if first.start_time >= last.end_time + OLD_INTERVAL - 1:
                intervals.append(last)
            elif (last.state, last.flags) == (first.state, first.flags):
                intervals[firsts[last.node_id]] = first._replace(start_time=last.start_time)
            else:
                intervals.append(last._replace(end_time=first.start_time, end_estimated=False))
        rows = [(self._cluster_id, *each) for each in intervals]
        self._bulk.copy("node_states_closed", ("cluster_id", *StateInterval._fields), rows)


def _binary_arrays(values: Integers) -> list[bytes | None]:
    """Encodes each row as an integer[] with NULL for what is unknown, or as None if all of it is."""
    rows, length = values.shape
    known = values != UNKNOWN
    # The header has the dimensions, whether there may be NULLs, the type, the length and the first index.
    words = np.empty((rows, 5 + 2 * length), ">i4")
    words[:, :5] = 1, 1, postgres.types["int4"].oid, length, 1
    words[:, 5::2], words[:, 6::2] = np.where(known, 4, -1), values
    sent = np.ones(words.shape, bool)
    sent[:, 6::2] = known
    data = words[sent].tobytes()
    counts = known.sum(axis=1)
    sizes = 4 * (5 + length + counts)
    fields = np.cumsum(sizes).tolist(), sizes.tolist(), counts.tolist()
    return [data[end - size : end] if count else None for end, size, count in zip(*fields, strict=True)]
