"""Some stored runs, as the parameters of a statement that changes them."""

from collections.abc import Sequence
from typing import Any

from psycopg import sql

from monster.store.bulk import Bulk, table_name
from monster.store.database import one_row
from monster.store.statements import statements

CHOSEN = statements("chosen_runs")
_CLOSED = "allocations_closed"


def chosen_runs(bulk: Bulk, cluster_id: int, keys: Sequence[tuple[int, int]]) -> dict[str, Any]:
    """With when their closed allocations end: to delete without that, TimescaleDB decompresses all chunks."""
    runs = run_parameters(cluster_id, keys)
    ids = {"first_id": min(runs["job_ids"], default=None), "last_id": max(runs["job_ids"], default=None)}
    first, last = one_row(bulk.connection, CHOSEN["ends"].format(chosen=CHOSEN["condition"]), runs | ids)
    return runs | {"first_end": first, "last_end": last}


def delete_runs(bulk: Bulk, cluster_id: int, tables: Sequence[str], keys: Sequence[tuple[int, int]]) -> None:
    if keys:
        runs = chosen_runs(bulk, cluster_id, keys) if _CLOSED in tables else run_parameters(cluster_id, keys)
        for table in tables:
            query = CHOSEN["delete"].format(
                table=table_name(table), chosen=CHOSEN["condition"], narrowed=narrowed(table)
            )
            bulk.connection.execute(query, runs)


def narrowed(table: str) -> sql.SQL:
    return CHOSEN["between_ends"] if table == _CLOSED else sql.SQL("")


def run_parameters(cluster_id: int, keys: Sequence[tuple[int, int]]) -> dict[str, Any]:
    job_ids, submit_times = [job_id for job_id, _ in keys], [time for _, time in keys]
    return {"cluster_id": cluster_id, "job_ids": job_ids, "submit_times": submit_times}
