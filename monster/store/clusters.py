"""Drops a whole cluster, or copies clusters to another server.

Both find a cluster's tables by their column `cluster_id`, so a new table needs no change here.
"""

from collections.abc import Callable

import structlog
from psycopg import sql

from monster.errors import DatabaseError
from monster.store.bulk import BULK, Bulk, table_name
from monster.store.database import Connection, one_row
from monster.store.legacy_ids import keep_names, keep_nodeids, numbered_nodes, old_names
from monster.store.legacy_views import stored_layout
from monster.store.series_writer import NODES_PER_BLOCK
from monster.store.session import Session
from monster.store.statements import column_list, statements
from monster.store.views import follow_layout

log = structlog.get_logger()
CLUSTERS = statements("clusters")


def cluster_names(connection: Connection) -> list[str]:
    return [name for (name,) in connection.execute(CLUSTERS["cluster_names"])]


def drop_cluster(session: Session, name: str) -> None:
    """Deletes a cluster's whole history, in one transaction."""
    with session.transaction() as bulk:
        for (cluster_id,) in bulk.rows(CLUSTERS["lock_cluster"], name):
            delete_cluster(bulk, cluster_id)


def delete_cluster(bulk: Bulk, cluster_id: int) -> None:
    """Deletes a cluster's rows from every table. The caller holds the cluster's lock."""
    bulk.connection.execute(CLUSTERS["lock_sources"], [cluster_id])
    for table, _ in bulk.rows(CLUSTERS["cluster_tables"]):
        bulk.connection.execute(CLUSTERS["delete_cluster_rows"].format(table=table_name(table)), [cluster_id])


def copy_clusters(source: Connection, target: Session, copied: Callable[[str, int], None]) -> None:
    """Adds all clusters of the source to those of the target, as of one moment and in one transaction.

    Calls `copied` with each table's name and number of rows.
    """
    with source.transaction(), target.transaction() as bulk:
        source.execute(CLUSTERS["use_one_snapshot"])
        if one_row(source, CLUSTERS["is_collecting"])[0]:
            raise DatabaseError("a collector is writing to the embedded database: stop it, then copy")
        bulk.connection.execute(CLUSTERS["lock_ids"])
        clusters, blocks, has_unnamed_polls = one_row(bulk.connection, CLUSTERS["offsets"])
        if both := sorted({*cluster_names(source)} & {*cluster_names(bulk.connection)}):
            raise DatabaseError(
                f"the target already has cluster {', '.join(both)}, so nothing was copied. "
                "To replace that history, first run 'monster db drop-cluster' on the target."
            )
        settled = {node.node_id for node in numbered_nodes(bulk.connection)}
        offsets = {"cluster_id": clusters, "node_id": blocks * NODES_PER_BLOCK, "sample_block": blocks}
        for table, columns in bulk.rows(CLUSTERS["cluster_tables"]):
            name = table_name(table)
            values = sql.SQL(", ").join(_shifted(column, offsets) for column in columns)
            copy_out = CLUSTERS["copy_out"].format(
                columns=values, table=name, unnamed_too=not has_unnamed_polls
            )
            copy_in = BULK["copy"].format(table=name, columns=column_list(columns))
            cursor = bulk.connection.cursor()
            with source.cursor().copy(copy_out) as reading, cursor.copy(copy_in) as writing:
                for data in reading:
                    writing.write(data)
            copied(table, cursor.rowcount)
            bulk.connection.execute(CLUSTERS["analyze"].format(table=name))
        bulk.connection.execute(CLUSTERS["advance_sequences"])
        claims = [(node.node_id + offsets["node_id"], node.nodeid) for node in numbered_nodes(source)]
        notes = keep_nodeids(bulk.connection, claims, settled)
        notes += keep_names(bulk.connection, old_names(source))
        for note in notes + follow_layout(bulk.connection, stored_layout(source)):
            log.warning(note)


def _shifted(column: str, offsets: dict[str, int]) -> sql.Composable:
    """Gives the expression that copies a column. Ids move past those that the target has."""
    if column == "legacy_id":
        return CLUSTERS["no_legacy_id"]
    if column not in offsets:
        return sql.Identifier(column)
    expression = CLUSTERS["shifted_node_id" if column == "node_id" else "shifted_id"]
    return expression.format(column=sql.Identifier(column), offset=offsets[column])
