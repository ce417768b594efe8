"""Records when each node's metrics were pushed. Outside those times, the legacy views show polled ones."""

from psycopg import sql

from monster.store.bulk import Bulk
from monster.store.statements import statements

_NOTE_PUSHES = statements("legacy_ids")["note_pushes"]


def note_pushes(
    bulk: Bulk, cluster_id: int, rows: sql.Identifier, since: int, until: int, *, imported: bool = False
) -> None:
    """Takes the pushed samples of a period from the table `rows`. Their sensors must be stored."""
    parameters = {"cluster_id": cluster_id, "since": since, "until": until, "imported": imported}
    bulk.connection.execute(_NOTE_PUSHES.format(rows=rows), parameters)
