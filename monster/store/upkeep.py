"""Work on whole clusters."""

from monster.store import timescale
from monster.store.bulk import table_name
from monster.store.database import Connection
from monster.store.statements import statements

UPKEEP = statements("upkeep")


def drop_cluster(connection: Connection, name: str) -> bool:
    """Says whether there was such a cluster."""
    with connection.transaction():
        found = connection.execute(statements("writer")["lock_cluster"], [name]).fetchone()
        if found:
            timescale.prepare_to_prune(connection, None)
            for (table,) in connection.execute(UPKEEP["cluster_tables"]).fetchall():
                connection.execute(UPKEEP["delete_cluster_rows"].format(table=table_name(table)), [found[0]])
    return found is not None
