"""Work on whole clusters: dropping one, and copying them to another server."""

from collections.abc import Callable

from psycopg import sql

from monster.errors import DatabaseError
from monster.store.bulk import BULK, Bulk, table_name
from monster.store.database import Connection, one_row
from monster.store.series_writer import BLOCK
from monster.store.session import Session
from monster.store.statements import column_list, statements

UPKEEP = statements("upkeep")


def cluster_names(connection: Connection) -> list[str]:
    return [name for (name,) in connection.execute(UPKEEP["cluster_names"])]


def drop_cluster(session: Session, name: str) -> None:
    with session.transaction() as bulk:
        for cluster_id, *_ in bulk.rows(statements("writer")["lock_cluster"], name):
            delete_cluster(bulk, cluster_id)


def delete_cluster(bulk: Bulk, cluster_id: int) -> None:
    for table, _ in bulk.rows(UPKEEP["cluster_tables"]):
        bulk.connection.execute(UPKEEP["delete_cluster_rows"].format(table=table_name(table)), [cluster_id])


def copy_clusters(source: Connection, target: Session, copied: Callable[[str, int], None]) -> None:
    """All of the source as of one moment, in one transaction, beside the clusters that the target has."""
    with source.transaction(), target.transaction() as bulk:
        source.execute(UPKEEP["one_moment"])
        if one_row(source, UPKEEP["is_collecting"])[0]:
            raise DatabaseError("a collector is writing to the embedded database: stop it, then copy")
        answer = bulk.connection.execute(UPKEEP["offsets"])
        answer.nextset()
        clusters, blocks, has_unnamed = answer.fetchall()[0]
        if both := sorted({*cluster_names(source)} & {*cluster_names(bulk.connection)}):
            raise DatabaseError(
                f"the target already has cluster {', '.join(both)}, so nothing was copied. "
                "To replace that history, first run 'monster db drop-cluster' on the target."
            )
        offsets = {"cluster_id": clusters, "node_id": blocks * BLOCK, "sample_block": blocks}
        for table, columns in bulk.rows(UPKEEP["cluster_tables"]):
            values = (
                UPKEEP["shifted"].format(
                    column=sql.Identifier(name), offset=offsets[name], keep_zero=name == "node_id"
                )
                if name in offsets
                else sql.Identifier(name)
                for name in columns
            )
            name = table_name(table)
            out = UPKEEP["copy_out"].format(
                columns=sql.SQL(", ").join(values), table=name, unnamed_too=not has_unnamed
            )
            cursor = bulk.connection.cursor()
            with (
                source.cursor().copy(out) as reading,
                cursor.copy(BULK["copy"].format(table=name, columns=column_list(columns))) as writing,
            ):
                for data in reading:
                    writing.write(data)
            copied(table, cursor.rowcount)
            bulk.connection.execute(UPKEEP["analyze"].format(table=name))
        bulk.connection.execute(UPKEEP["after_copy"])
