"""Keeps the list of imported files, and undoes the latest import."""

from monster.errors import MonsterError
from monster.store.accounting.changes import RUN_TABLES
from monster.store.accounting.frozen_hours import FrozenHours
from monster.store.accounting.merger import AccountingMerger
from monster.store.bulk import Bulk, table_name
from monster.store.clusters import delete_cluster
from monster.store.database import Connection, one_row
from monster.store.pruned_runs import unpack_import
from monster.store.snapshot_writer import lock_cluster
from monster.store.statements import statements

_SQL = statements("imports")
_TABLES_TO_ANALYZE = (*RUN_TABLES, "clusters", "nodes", "hourly_usage", "hourly_starts", "hourly_ends")


def begin(bulk: Bulk, merger: AccountingMerger, file: str) -> None:
    """Records a new import, to which all that the merger writes from now on belongs."""
    parameters = {"cluster_id": merger.cluster_id, "file": file}
    (merger.import_id,) = one_row(bulk.connection, _SQL["begin_import"], parameters)


def finish(bulk: Bulk, merger: AccountingMerger) -> None:
    """Records how many runs the import added and changed. One that changed nothing leaves no trace."""
    ids = {"cluster_id": merger.cluster_id, "import_id": merger.import_id}
    if merger.counts:
        counts = {"added": merger.counts["added"], "changed": merger.counts["changed"]}
        bulk.connection.execute(_SQL["finish_import"], ids | counts)
    else:
        bulk.connection.execute(_SQL["forget_import"], ids)


def undo(bulk: Bulk, cluster: str) -> tuple[str, int]:
    """Takes back the latest import, and gives its file's name and the number of runs.

    The runs that a poll or slurmdbd has given since then stay.
    """
    connection = bulk.connection
    cluster_id = lock_cluster(bulk, cluster).cluster_id
    for (name,) in bulk.rows(_SQL["later_old_database"], cluster_id):
        raise MonsterError(
            f"the latest import into {cluster} is of the old database {name}, which cannot be undone. "
            "To start again, run 'monster db drop-cluster', which deletes all of the cluster's history."
        )
    latest = bulk.rows(_SQL["last_import"], cluster_id)
    if not latest:
        raise MonsterError(f"no import into {cluster} is left to undo")
    ((import_id, file),) = latest
    ids = {"cluster_id": cluster_id, "import_id": import_id}
    frozen = FrozenHours(bulk, cluster_id)
    earliest_times = []
    if frozen.until is not None:
        unpack_import(bulk, cluster_id, import_id)
        earliest_times = bulk.rows(_SQL["earliest_times"], cluster_id, import_id)
    with frozen.recounting(earliest_times):
        runs = _take_back(connection, ids)
    connection.execute(_SQL["forget_import"], ids)
    # A cluster that the import made, perhaps by a slip, would have every command ask for --cluster.
    (is_empty,) = one_row(connection, _SQL["is_cluster_empty"], ids)
    if is_empty:
        delete_cluster(bulk, cluster_id)
    return file, runs


def _take_back(connection: Connection, ids: dict[str, int]) -> int:
    """Deletes an import's runs and restores those that it changed. Gives the number deleted."""
    connection.execute(_SQL["note_undo"], ids)
    connection.execute(_SQL["drop_superseded_rows"], ids)
    first_end, last_end = one_row(connection, _SQL["end_time_bounds"], ids)
    connection.execute(_SQL["delete_allocations"], ids | {"first_end": first_end, "last_end": last_end})
    connection.execute(_SQL["delete_steps"], ids)
    runs = connection.execute(_SQL["delete_jobs"], ids).rowcount
    for table in RUN_TABLES:
        connection.execute(_SQL["restore_rows"].format(table=table_name(table), name=table), ids)
    return runs


def analyze(bulk: Bulk, runs: int) -> None:
    """Updates the planner's statistics, if so many runs are a large part of those stored.

    Autovacuum would too, but a minute late, and an embedded server has stopped by then.
    """
    ((is_large,),) = bulk.rows(_SQL["is_large_change"], runs)
    if is_large:
        for table in _TABLES_TO_ANALYZE:
            bulk.connection.execute(statements("clusters")["analyze"].format(table=table_name(table)))
