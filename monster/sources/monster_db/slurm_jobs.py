"""Reads an old database's slurm.jobs by time, although that has an index only on the job id."""

import functools
from collections.abc import Collection
from typing import Any, NamedTuple

from psycopg import sql

from monster.records.old_jobs import OldJob
from monster.sources.monster_db.catalogue import EpochPeriod
from monster.sources.monster_db.database import OldDatabase
from monster.sources.monster_db.slurm_samples import JOBS, SQL


class _Group(NamedTuple):
    """Some hundred consecutive ids, and the first and last time of their rows."""

    first_id: int
    last_id: int
    first: int | None
    last: int | None
    undated: int


class JobRows(NamedTuple):
    by_id: dict[int, OldJob]
    # The rows whose time is in the period. Each row is in one period.
    of_period: list[int]


class JobTable:
    def __init__(self, old: OldDatabase) -> None:
        self._old = old
        self._time = SQL["job_time"].format(now=old.opened_time)

    @functools.cached_property
    def _groups(self) -> list[_Group]:
        return list(map(_Group._make, self._old.rows(SQL["job_groups"].format(time=self._time))))

    def count_undated(self) -> int:
        return sum(group.undated for group in self._groups)

    def extent(self, within: EpochPeriod) -> EpochPeriod | None:
        """Gives the shortest period that holds all rows within another, or None without any."""
        times, cut = [], []
        for group in self._overlapping(within):
            if within.since <= (group.first or 0) and (group.last or 0) < within.until:
                times += [group.first, group.last]
            else:
                cut.append(group)
        times += self._span_and_count(cut, within)[:2]
        found = list(filter(None, times))
        return EpochPeriod(min(found), max(found) + 1) if found else None

    def has_more_than(self, limit: int, period: EpochPeriod) -> bool:
        groups = self._overlapping(period)
        at_most = sum(each.last_id - each.first_id + 1 for each in groups)
        return at_most > limit and self._span_and_count(groups, period)[2] > limit

    def read(self, period: EpochPeriod, job_ids: Collection[int]) -> JobRows:
        """Reads the rows of a period, and those of some ids."""
        types = self._old.tables[JOBS].columns
        columns: list[sql.Composable] = [
            sql.Identifier(name) if name in types else sql.NULL for name in OldJob.__struct_fields__[3:]
        ]
        if types.get("batch_host") != "text":
            columns[OldJob.__struct_fields__.index("batch_host") - 3] = sql.NULL
        state = SQL["state_list" if types["job_state"] == "text[]" else "state_word"]
        query = SQL["jobs"].format(time=self._time, state=state, columns=sql.SQL(", ").join(columns))
        rows = self._old.rows(query, _parameters(self._overlapping(period), period) | {"job_ids": [*job_ids]})
        return JobRows({row[1]: OldJob(*row[1:]) for row in rows}, [row[1] for row in rows if row[0]])

    def _span_and_count(self, groups: list[_Group], period: EpochPeriod) -> tuple[Any, ...]:
        return self._old.rows(SQL["job_extent"].format(time=self._time), _parameters(groups, period))[0]

    def _overlapping(self, period: EpochPeriod) -> list[_Group]:
        dated = (group for group in self._groups if group.first is not None)
        return [
            each for each in dated if (each.first or 0) < period.until and (each.last or 0) >= period.since
        ]


def cluster_names(old: OldDatabase) -> list[str]:
    """Names the clusters of the latest jobs."""
    if "cluster" not in _columns(old):
        return []
    return [name for (name,) in old.rows(SQL["clusters"])]


def batch_hosts(old: OldDatabase) -> dict[str, str]:
    """Gives Slurm's name for each name in the column `nodes` that was the first node of a batch job."""
    columns = _columns(old)
    if columns.get("batch_host") != "text" or not {"batch_flag", "restart_cnt"} <= columns.keys():
        return {}
    return dict(old.rows(SQL["batch_hosts"]))


def nodes_of_jobs(old: OldDatabase) -> set[str]:
    """Gives each name that the column `nodes` has."""
    return {name for (name,) in old.rows(SQL["nodes_of_jobs"])} if JOBS in old.tables else set()


def _columns(old: OldDatabase) -> dict[str, str]:
    return dict(old.tables[JOBS].columns) if JOBS in old.tables else {}


def _parameters(groups: list[_Group], period: EpochPeriod) -> dict[str, Any]:
    ids = {"firsts": [each.first_id for each in groups], "lasts": [each.last_id for each in groups]}
    return ids | period._asdict()
