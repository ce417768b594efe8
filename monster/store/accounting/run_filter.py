"""Picks out stored runs by their keys, for the statements that change or delete them."""

from collections.abc import Sequence
from typing import Any

from monster.store.bulk import Bulk, table_name
from monster.store.database import one_row
from monster.store.statements import statements

_SQL = statements("run_filter")


def run_filter(cluster_id: int, keys: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """Gives the parameters by which a statement finds the runs with these job ids and submit times."""
    return {
        "cluster_id": cluster_id,
        "job_ids": [job_id for job_id, _ in keys],
        "submit_times": [submit_time for _, submit_time in keys],
    }


def bounded_run_filter(bulk: Bulk, cluster_id: int, keys: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """Gives `run_filter`'s parameters, and the first and last end of the runs' closed allocations.

    To delete allocations without those bounds, TimescaleDB would decompress every chunk.
    """
    runs = run_filter(cluster_id, keys)
    ids = {"first_id": min(runs["job_ids"], default=None), "last_id": max(runs["job_ids"], default=None)}
    first_end, last_end = one_row(bulk.connection, _SQL["end_time_bounds"], runs | ids)
    return runs | {"first_end": first_end, "last_end": last_end}


def delete_runs(bulk: Bulk, cluster_id: int, tables: Sequence[str], keys: Sequence[tuple[int, int]]) -> None:
    """Deletes the rows of these runs from each of the tables."""
    if not keys:
        return
    for table in tables:
        if table == "allocations_closed":
            bulk.connection.execute(
                _SQL["delete_closed_allocations"], bounded_run_filter(bulk, cluster_id, keys)
            )
        else:
            delete = _SQL["delete_rows"].format(table=table_name(table))
            bulk.connection.execute(delete, run_filter(cluster_id, keys))
