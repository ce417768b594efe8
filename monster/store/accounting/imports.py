"""The record of imported files, by which the latest one can be undone."""

from monster.errors import MonsterError
from monster.store.accounting.changes import ACCOUNTING, RUN_TABLES
from monster.store.accounting.chosen import narrowed
from monster.store.accounting.ledger import Ledger
from monster.store.bulk import Bulk, table_name
from monster.store.database import Connection, one_row
from monster.store.pruned_runs import FROZEN, unpack_import
from monster.store.statements import statements
from monster.store.upkeep import delete_cluster

_FILLED = (*RUN_TABLES, "clusters", "nodes", "hourly_usage", "hourly_starts", "hourly_ends")


def begin(bulk: Bulk, ledger: Ledger, file: str) -> None:
    ledger.import_id = one_row(
        bulk.connection, ACCOUNTING["begin_import"], {"cluster_id": ledger.cluster_id, "file": file}
    )[0]


def finish(bulk: Bulk, ledger: Ledger) -> None:
    """An import that changed nothing leaves no trace."""
    counts = {
        "cluster_id": ledger.cluster_id,
        "import_id": ledger.import_id,
        "added": ledger.counts["added"],
        "changed": ledger.counts["changed"],
    }
    bulk.connection.execute(ACCOUNTING["finish_import" if ledger.counts else "forget_import"], counts)


def undo(bulk: Bulk, cluster: str) -> tuple[str, int]:
    """Gives the file's name and the number of runs. Those that a poll or slurmdbd has changed since stay."""
    ledger, connection = Ledger(bulk, cluster), bulk.connection
    if not (found := bulk.rows(ACCOUNTING["last_import"], ledger.cluster_id)):
        raise MonsterError(f"no import into {cluster} is left to undo")
    import_id, file = found[0]
    names = {"cluster_id": ledger.cluster_id, "import_id": import_id}
    imported = []
    if ledger.frozen.until:
        unpack_import(bulk, ledger.cluster_id, import_id)
        imported = bulk.rows(FROZEN["imported_runs"], ledger.cluster_id, import_id)
    with ledger.frozen.recounting(imported):
        runs = _take_back(connection, names)
    connection.execute(ACCOUNTING["forget_import"], names)
    # One that the import made, perhaps by a slip, would have every command ask for --cluster.
    if one_row(connection, ACCOUNTING["is_empty"], names)[0]:
        delete_cluster(bulk, ledger.cluster_id)
    return file, runs


def _take_back(connection: Connection, names: dict[str, int]) -> int:
    """Deletes an import's runs and restores those that it changed. Gives the number deleted."""
    connection.execute(ACCOUNTING["reopen_before_undo"], names)
    connection.execute(ACCOUNTING["forget_what_moved_on"], names)
    first, last = one_row(connection, ACCOUNTING["imported_ends"], names)
    for table in reversed(RUN_TABLES):
        delete = ACCOUNTING["delete_imported"].format(table=table_name(table), narrowed=narrowed(table))
        runs = connection.execute(delete, names | {"first_end": first, "last_end": last}).rowcount
    for table in RUN_TABLES:
        connection.execute(ACCOUNTING["restore"].format(table=table_name(table), name=table), names)
    return runs


def analyze(bulk: Bulk, runs: int) -> None:
    """Autovacuum would too, but a minute late, and an embedded server has stopped by then."""
    if bulk.rows(ACCOUNTING["is_large_change"], runs)[0][0]:
        for table in _FILLED:
            bulk.connection.execute(statements("upkeep")["analyze"].format(table=table_name(table)))
