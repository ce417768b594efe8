"""Brings a database's schema up to date. Migrations only go forward."""

import structlog

from monster.errors import DatabaseError
from monster.store import roles, timescale
from monster.store.database import Connection, one_row
from monster.store.legacy_views import update_legacy_views
from monster.store.statements import scripts, statements

OLDEST_SERVER = 15

log = structlog.get_logger()
SCHEMA = statements("schema")


def migrate(connection: Connection) -> None:
    """One transaction under a lock, so a second collector waits and a killed one changes nothing."""
    with connection.transaction():
        connection.execute(SCHEMA["lock"])
        connection.execute(SCHEMA["neutral_search_path"])
        stored = stored_version(connection)
        missing = list(scripts("migrations").items())[stored:]
        if not stored:
            check_server(connection)
            connection.execute(SCHEMA["create_migrations"])
        rights = roles.current_rights(connection) if missing else {}
        for version, (name, script) in enumerate(missing, stored + 1):
            connection.execute(script)
            connection.execute(SCHEMA["neutral_search_path"])
            connection.execute(SCHEMA["record_migration"], [version])
            log.info("applied a migration", migration=name)
        timescale.adapt(connection)
        if missing:
            for script in scripts("views").values():
                connection.execute(script)
            update_legacy_views(connection)
            roles.carry_over_rights(connection, rights)


def require_current(connection: Connection) -> None:
    """For the commands that only read."""
    stored = stored_version(connection)
    if not stored:
        raise DatabaseError("this database holds no history yet: run 'monster collect' on it first")
    if stored < len(scripts("migrations")):
        raise DatabaseError("this database is of an older monster: run 'monster db migrate'")


def stored_version(connection: Connection) -> int:
    stored: int = (
        one_row(connection, SCHEMA["has_migrations"])[0] and one_row(connection, SCHEMA["version"])[0]
    )
    if stored > (known := len(scripts("migrations"))):
        raise DatabaseError(
            f"the database is newer than this program (schema {stored}, against {known}): upgrade monster"
        )
    return int(stored)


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
