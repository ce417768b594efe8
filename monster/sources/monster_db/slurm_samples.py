"""Finds the layout of an old database's schema slurm, and reads what it sampled each minute."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from psycopg import postgres

from monster.errors import DatabaseError
from monster.records.old_jobs import SlurmLayout
from monster.records.old_samples import CPU_LOAD, MEMORY_PERCENT, MEMORY_USED, STATE, NodeRows, NodeSlice
from monster.sources.monster_db.arrays import decode_array
from monster.sources.monster_db.catalogue import TIMESTAMP, EpochPeriod, OldTable
from monster.sources.monster_db.database import OldDatabase
from monster.store.statements import statements

SQL = statements("old_slurm")
JOBS, NODE_JOBS = "slurm.jobs", "slurm.node_jobs"
_HOUR = 3600
_TIMES, _INTEGERS = (postgres.types[name].array_oid for name in ("timestamptz", "int4"))
_NUMBERS = ("integer", "bigint", "smallint", "real", "double precision")
_SAMPLED = {"timestamp": (TIMESTAMP,), "nodeid": _NUMBERS}
_LISTS = ("integer[]", "bigint[]")
# The columns that each table must have, with the types that they may have.
_COLUMNS: dict[str, dict[str, tuple[str, ...]]] = {
    JOBS: {
        **dict.fromkeys(("job_id", "submit_time", "start_time", "end_time"), ("integer", "bigint")),
        "job_state": ("text", "text[]"),
        "nodes": ("text[]", "integer[]"),
    },
    NODE_JOBS: _SAMPLED | {"jobs": _LISTS, "cpus": _LISTS},
    STATE: _SAMPLED | {"value": ("integer", "text", "text[]")},
    **{name: _SAMPLED | {"value": _NUMBERS} for name in (CPU_LOAD, MEMORY_USED, MEMORY_PERCENT)},
}
_LAYOUT_BY_STATE: dict[str, SlurmLayout] = {"integer": "2023", "text": "2024", "text[]": "2025"}


class Sightings(NamedTuple):
    """What slurm.node_jobs has in a slice. A set of minutes is an integer, whose lowest bit is the first."""

    # By job id, and then by nodeid and CPUs.
    minutes_of_jobs: dict[int, dict[tuple[int, int], int]]
    minutes: int
    # By the first job of each row, which is -1 if it has none, and its nodeid.
    rows: Counter[tuple[int, int]]


def slurm_tables(old: OldDatabase) -> list[OldTable]:
    """Gives those that the database has. Raises if one has other columns than any known layout."""
    tables = [old.tables[name] for name in _COLUMNS if name in old.tables]
    for table in tables:
        for column, types in _COLUMNS[table.name].items():
            if (found := table.columns.get(column)) not in types:
                raise DatabaseError(
                    f"{table.name} in {old.name} is in no layout of MonSter's: its column {column} is "
                    f"{found or 'missing'}, and should be {' or '.join(types)}. Nothing was imported."
                )
    return tables


def slurm_layout(old: OldDatabase) -> SlurmLayout | None:
    if not slurm_tables(old):
        return None
    if STATE in old.tables:
        return _LAYOUT_BY_STATE[old.tables[STATE].columns["value"]]
    # Of the two that are then alike, this one's CPU counts are trusted less.
    return "2025" if JOBS in old.tables and old.tables[JOBS].columns["job_state"] == "text[]" else "2024"


def sampled_nodeids(old: OldDatabase) -> set[int]:
    """Gives the nodes that have rows in the first or the last hour."""
    nodeids: set[int] = set()
    for table in (old.tables[name] for name in (STATE, NODE_JOBS) if name in old.tables):
        if whole := old.extent(table, EpochPeriod(0, old.opened_time + 1)):
            for hour in (
                EpochPeriod(whole.since, whole.since + _HOUR),
                EpochPeriod(whole.until - _HOUR, whole.until),
            ):
                nodeids.update(
                    row[0] for row in old.rows(SQL["nodeids"].format(rows=old.between(table, hour)))
                )
    return nodeids


def read_node_slice(old: OldDatabase, period: EpochPeriod) -> NodeSlice:
    """Reads the states first. MonSter commits them after a poll's other samples, which are then there too."""
    tables = {}
    states: list[str] = []
    if STATE in old.tables:
        parts = []
        for state, times, nodeids in old.rows(
            SQL["states"].format(rows=old.between(old.tables[STATE], period))
        ):
            columns = decode_array(times, _TIMES), decode_array(nodeids, _INTEGERS)
            parts.append((*columns, np.full(len(columns[0]), len(states))))
            states.append(state)
        if parts:
            tables[STATE] = NodeRows(*map(np.concatenate, zip(*parts, strict=True)))
    for name in (CPU_LOAD, MEMORY_USED, MEMORY_PERCENT):
        if name in old.tables:
            query = SQL["percentages" if name == MEMORY_PERCENT else "samples"]
            tables[name] = NodeRows(*old.arrays(query.format(rows=old.between(old.tables[name], period))))
    return NodeSlice(tables, states)


def read_sightings(old: OldDatabase, period: EpochPeriod) -> Sightings:
    jobs: defaultdict[int, dict[tuple[int, int], int]] = defaultdict(dict)
    rows: Counter[tuple[int, int]] = Counter()
    all_minutes = 0
    if NODE_JOBS in old.tables:
        query = SQL["sightings"].format(rows=old.between(old.tables[NODE_JOBS], period), since=period.since)
        columns = (column.tolist() for column in old.arrays(query))
        for job_id, nodeid, cpus, hour, in_hour, count in zip(*columns, strict=True):
            minutes = in_hour << 60 * hour
            places = jobs[job_id]
            places[nodeid, cpus] = places.get((nodeid, cpus), 0) | minutes
            all_minutes |= minutes
            rows[job_id, nodeid] += count
    jobs.pop(-1, None)
    return Sightings(dict(jobs), all_minutes, rows)
