"""Brings a database's schema up to date. Migrations only go forward."""

import psycopg
import structlog

from monster.errors import DatabaseError
from monster.store import series, timescale, view_versions, views
from monster.store.database import Connection, one_row
from monster.store.statements import scripts, statements
from monster.store.view_objects import upgrade_blocked

OLDEST_SERVER = 15

log = structlog.get_logger()
SCHEMA = statements("schema")


def migrate(connection: Connection) -> None:
    """Applies the missing migrations and the current views.

    It is one transaction under a lock, so a second collector waits and a killed one changes nothing.
    """
    with connection.transaction():
        connection.execute(SCHEMA["lock"])
        connection.execute(SCHEMA["neutral_search_path"])
        stored = stored_version(connection)
        missing = list(scripts("migrations").items())[stored:]
        if not stored:
            check_server(connection)
            connection.execute(SCHEMA["create_migrations"])
        if missing or view_versions.are_outdated(connection):
            with views.recreating(connection):
                for version, (name, script) in enumerate(missing, stored + 1):
                    _apply_migration(connection, version, name, script)
                _record_rollups(connection)
                timescale.adapt(connection)
            view_versions.record(connection)
        else:
            view_versions.warn_if_superseded(connection)
            timescale.adapt(connection)


def _apply_migration(connection: Connection, version: int, name: str, script: bytes) -> None:
    try:
        connection.execute(script)
    except (psycopg.errors.DependentObjectsStillExist, psycopg.errors.FeatureNotSupported) as error:
        if not error.diag.message_detail:
            raise
        raise upgrade_blocked(f"{error.diag.message_detail}, which migration {name} changes") from error
    connection.execute(SCHEMA["neutral_search_path"])
    connection.execute(SCHEMA["record_migration"], [version])
    log.info("applied a migration", migration=name)


def _record_rollups(connection: Connection) -> None:
    for each in series.SERIES:
        for rollup in each.rollups:
            connection.execute(SCHEMA["record_rollup"], [rollup, each.follows])


def require_current(connection: Connection, migrate_command: str = "monster db migrate") -> None:
    """Raises unless the schema is up to date. The commands that only read call this in place of `migrate`."""
    stored = stored_version(connection)
    if not stored:
        raise DatabaseError("this database holds no history yet: run 'monster collect' on it first")
    if stored < len(scripts("migrations")) or view_versions.are_outdated(connection):
        raise DatabaseError(f"this database is of an older monster. Run: {migrate_command}")


def stored_version(connection: Connection) -> int:
    """Gives the number of migrations applied. Raises if this program does not know them all."""
    if not one_row(connection, SCHEMA["has_migrations"])[0]:
        return 0
    stored: int = one_row(connection, SCHEMA["version"])[0]
    known = len(scripts("migrations"))
    if stored > known:
        raise DatabaseError(
            f"the database is newer than this program (schema {stored}, against {known}): upgrade monster"
        )
    return stored


def check_server(connection: Connection) -> None:
    """Raises unless monster can make its tables here."""
    if (major := connection.info.server_version // 10_000) < OLDEST_SERVER:
        raise DatabaseError(f"the server is PostgreSQL {major}, and monster needs {OLDEST_SERVER} or newer")
    name, user, encoding, may_create = one_row(connection, SCHEMA["database"])
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise DatabaseError(
            f"database {name} is in {encoding}, which cannot hold every job name. "
            "Make one with: CREATE DATABASE monster ENCODING 'UTF8' TEMPLATE template0"
        )
    if not may_create:
        raise DatabaseError(
            f"{user} may not create monster's tables. "
            f'An administrator must run: ALTER DATABASE "{name}" OWNER TO "{user}"'
        )
