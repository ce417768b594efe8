"""Finds what keeps a collector from writing to a server that answers."""

from typing import NamedTuple

from monster.store.database import Connection, DatabaseUnavailable, one_row
from monster.store.schema import stored_version
from monster.store.statements import statements

SESSION = statements("session")
_TABLES_NAMED = 3


class LockHolder(NamedTuple):
    """A session that holds a lock on monster's tables."""

    pid: int
    user: str
    program: str
    writes: bool

    def __str__(self) -> str:
        return (
            f"session {self.pid} ({self.program or 'a program'} of {self.user}) holds a lock on monster's "
            f"tables. Let it finish, or end it with: SELECT pg_terminate_backend({self.pid})."
        )


def lock_holder(connection: Connection, for_seconds: float) -> LockHolder | None:
    """Finds the likeliest blocker among the sessions whose transactions have lasted `for_seconds`."""
    row = connection.execute(SESSION["lock_holder"], [for_seconds]).fetchone()
    return LockHolder(*row) if row else None


def describe_blocker(connection: Connection, for_seconds: float) -> str:
    """Says, after a lock was not granted in time, who has it and what to do."""
    if row := connection.execute(SESSION["migration_holder"]).fetchone():
        return (
            f"session {row[0]} holds the lock under which monster upgrades its tables. "
            f"Let it finish, or end it with: SELECT pg_terminate_backend({row[0]})."
        )
    return str(lock_holder(connection, for_seconds) or "another session holds a lock for too long.")


def set_timeout(connection: Connection, setting: str, seconds: float) -> None:
    """Sets one of the server's timeouts, such as lock_timeout, for the session."""
    connection.execute(SESSION["limit"], [setting, seconds])


def refuse_while_restoring(connection: Connection) -> None:
    """Raises while TimescaleDB restores: a row would go to a hypertable's root, where no query finds it."""
    if one_row(connection, SESSION["is_restoring"])[0]:
        raise DatabaseUnavailable(
            "the database is being restored. When that is done, run: SELECT timescaledb_post_restore()."
        )


def refuse_if_emptied(connection: Connection) -> None:
    """Raises if monster's tables are gone, since new ones would be in the way of a restore."""
    if not stored_version(connection):
        raise DatabaseUnavailable(
            "monster's tables are gone from the database. "
            "Restore them, or restart the collector to begin a new history."
        )


def require_rights(connection: Connection) -> None:
    """Raises unless the role may read and write all of monster's tables."""
    user, tables = one_row(connection, SESSION["forbidden_tables"])
    if tables:
        named = ", ".join(tables[:_TABLES_NAMED])
        if len(tables) > _TABLES_NAMED:
            named += " and more"
        raise DatabaseUnavailable(
            f"{user} may not write to {named}. "
            f"Connect as the tables' owner, or run: GRANT ALL ON ALL TABLES IN SCHEMA monster_data TO {user}"
        )
