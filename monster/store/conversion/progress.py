"""Keeps the list of old databases, and how far each of their tables was read."""

from collections.abc import Sequence

from monster.store.bulk import Bulk
from monster.store.database import Connection, one_row
from monster.store.statements import statements

_SQL = statements("conversion")


def try_lock(bulk: Bulk, cluster: str) -> bool:
    """Takes, until the connection ends, the lock that lets one import at a time into a cluster."""
    return bool(bulk.rows(_SQL["try_lock"], cluster)[0][0])


def add_old_database(bulk: Bulk, cluster_id: int, identity: str, name: str) -> int:
    """Gives an old database's number within a cluster. The caller holds the cluster's lock."""
    parameters = {"cluster_id": cluster_id, "identity": identity, "name": name}
    number: int = one_row(bulk.connection, _SQL["add_old_database"], parameters)[0]
    return number


def read_until(connection: Connection, cluster: str, identity: str) -> dict[str, int]:
    """Gives, by table, the time before which all rows are converted."""
    return dict(connection.execute(_SQL["read_until"], [cluster, identity]).fetchall())


def frozen_time(connection: Connection, cluster: str) -> int | None:
    """Gives the latest time before which retention has closed the hours of any source."""
    time: int | None = one_row(connection, _SQL["frozen_time"], {"cluster": cluster})[0]
    return time


def note_read(bulk: Bulk, cluster_id: int, old_database: int, tables: Sequence[str], until: int) -> None:
    bulk.connection.execute(_SQL["note_read"], [cluster_id, old_database, list(tables), until])
    note_importing(bulk, cluster_id, old_database, importing=True)


def note_importing(bulk: Bulk, cluster_id: int, old_database: int, *, importing: bool) -> None:
    bulk.connection.execute(_SQL["note_importing"], [importing, cluster_id, old_database])


def is_importing(bulk: Bulk, cluster_id: int) -> bool:
    """Says whether an import is under way or interrupted. Hours that froze now would lack its rows."""
    return bool(bulk.rows(_SQL["is_importing"], cluster_id)[0][0])
