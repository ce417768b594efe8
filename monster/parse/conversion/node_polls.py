"""Arranges what an old database sampled of Slurm's nodes as a grid, with a row for each poll."""

import functools
import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from monster.parse.clamp import INT4_MAX
from monster.records.old_jobs import OLD_INTERVAL, SlurmLayout
from monster.records.old_samples import (
    CPU_LOAD,
    MEMORY_PERCENT,
    MEMORY_USED,
    STATE,
    Integers,
    NodeSlice,
    StateInterval,
)
from monster.records.polls import gap_seconds
from monster.sources.slurm.nodes import SILENT_STATES
from monster.sources.slurm.states import State, node_state

Cells = NDArray[np.bool_]
UNKNOWN = -1
_NUMBERED_STATES = {"1": "ALLOCATED", "0": "IDLE", "-1": "DOWN"}
_ALL_MEMORY = 10_000


class NodePolls:
    """The polls of a slice. Each grid has a row for each of `times`, and a column for each of `node_ids`."""

    def __init__(self, read: NodeSlice, layout: SlurmLayout, node_ids: Mapping[int, int], until: int) -> None:
        """`node_ids` gives monster's id for each old nodeid. The rows from `until` on are left for later."""
        self.states = [_state(text) for text in read.states]
        # By table, how many rows were read, and how many of those are of no known node.
        self.rows: dict[str, int] = {}
        self.unknown_rows: dict[str, int] = {}
        old_ids = np.array(sorted(node_ids) or [-2])
        places = {}
        for name, (times, nodeids, values) in read.tables.items():
            place = np.minimum(np.searchsorted(old_ids, nodeids), len(old_ids) - 1)
            is_due = times < until
            kept = is_due & (old_ids[place] == nodeids)
            self.rows[name] = int(np.count_nonzero(is_due))
            self.unknown_rows[name] = self.rows[name] - int(np.count_nonzero(kept))
            places[name] = (times, place, values) if kept.all() else (times[kept], place[kept], values[kept])
        self.times, rows = _numbered([times for times, _, _ in places.values()])
        seen, columns = _numbered([place for _, place, _ in places.values()])
        ours = np.array([node_ids[nodeid] for nodeid in old_ids[seen].tolist()], np.int64)
        self.node_ids, column_of = np.unique(ours, return_inverse=True)

        shape = len(self.times), len(self.node_ids)
        self.values = {
            name: np.full(shape, UNKNOWN) for name in (CPU_LOAD, MEMORY_USED, MEMORY_PERCENT, STATE)
        }
        # Where each table has a row.
        self.present = {name: np.zeros(shape, bool) for name in self.values}
        for (name, (_, _, values)), row, column in zip(places.items(), rows, columns, strict=True):
            cells = row * shape[1] + column_of[column]
            self.values[name].ravel()[cells] = values
            self.present[name].ravel()[cells] = True
        self.listed: Cells = np.logical_or.reduce(list(self.present.values()))
        self._blank_false_values(layout)

    def in_state(self, words: set[str] | frozenset[str]) -> Cells:
        """Gives the cells whose state or flags have one of these words."""
        has = [each is not None and not words.isdisjoint((each[0], *each[1])) for each in self.states]
        # The last one is for UNKNOWN.
        cells: Cells = np.array([*has, False])[self.values[STATE]]
        return cells

    def _blank_false_values(self, layout: SlurmLayout) -> None:
        load, used, percent = (self.values[name] for name in (CPU_LOAD, MEMORY_USED, MEMORY_PERCENT))
        # The layout of 2024 has zeros for a node that is down.
        silent = self.in_state(SILENT_STATES | {"DOWN"} if layout == "2024" else SILENT_STATES)
        # A node that has never answered has no free memory, and from 2025 a load of 0.
        unanswered = (percent == _ALL_MEMORY) & ((load <= 0) | (load >= INT4_MAX))
        load[silent | unanswered | (load < 0) | (load >= INT4_MAX)] = UNKNOWN
        no_memory = silent | unanswered | (self.present[MEMORY_USED] & ((used <= 0) | (used >= INT4_MAX)))
        used[no_memory] = percent[no_memory] = UNKNOWN

    def state_intervals(self, cells: Cells, limits: Integers) -> list[StateInterval]:
        """Gives the intervals of the states in some cells. Each lasts until the next poll, or for a minute.

        `limits` has for each cell the time at which that minute must end at the latest.
        """
        is_state = np.array([*(each is not None for each in self.states), False])
        columns, rows = np.nonzero((cells & is_state[self.values[STATE]]).T)
        if not len(rows):
            return []
        times, codes = self.times[rows], self.values[STATE][rows, columns]
        is_followed = np.append(
            (columns[1:] == columns[:-1]) & (np.diff(times) <= gap_seconds(OLD_INTERVAL)), False
        )
        lasts = np.flatnonzero(~is_followed | (codes != np.roll(codes, -1)))
        firsts = np.append(0, lasts[:-1] + 1)
        alone = np.minimum(times[lasts] + OLD_INTERVAL, limits[rows[lasts], columns[lasts]])
        ends = np.where(is_followed[lasts], np.roll(times, -1)[lasts], np.maximum(alone, times[lasts] + 1))
        fields = self.node_ids[columns[firsts]], times[firsts], ends, ~is_followed[lasts], codes[firsts]
        return [
            StateInterval(node_id, start, end, estimated, *(self.states[code] or ("", ())))
            for node_id, start, end, estimated, code in zip(*(each.tolist() for each in fields), strict=True)
        ]

    def minutes_with_jobs(self, since: int, with_rows: int) -> int:
        """Adds to the minutes in which node_jobs has rows those in which it rightly has none.

        MonSter took a failed request for an empty queue. Only the nodes' states tell the two apart.
        """
        is_idle = self.present[STATE].any(axis=1) & ~self.in_state({"ALLOCATED", "MIXED"}).any(axis=1)
        for minute in ((self.times[is_idle] - since) // OLD_INTERVAL).tolist():
            with_rows |= 1 << minute
        return with_rows

    def poll_times(self, since: int, until: int) -> list[int]:
        """Gives for each minute the time of its poll, or else its own start."""
        times = np.arange(since, until, OLD_INTERVAL)
        times[(self.times - since) // OLD_INTERVAL] = self.times
        result: list[int] = times.tolist()
        return result


def _numbered(arrays: Sequence[Integers]) -> tuple[Integers, list[Integers]]:
    """Gives the distinct values of some arrays, and each element's place among them.

    The values lie close together, so this need not sort.
    """
    filled = [each for each in arrays if len(each)]
    if not filled:
        return np.empty(0, np.int64), list(arrays)
    low = min(each.min() for each in filled)
    found = np.zeros(max(each.max() for each in filled) - low + 1, bool)
    for each in filled:
        found[each - low] = True
    places = np.cumsum(found) - 1
    return np.flatnonzero(found) + low, [places[each - low] for each in arrays]


@functools.lru_cache(1024)
def _state(text: str) -> State | None:
    words = re.findall(r"[A-Za-z_+]+", _NUMBERED_STATES.get(text, text))
    words = [word for word in words if word.strip("+") and word != "NULL"]
    return node_state(tuple(words)) if words else None
