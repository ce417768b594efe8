"""Makes the views that have the names of MonSter's tables."""

import psycopg
import structlog
from psycopg import sql

from monster.store.database import Connection
from monster.store.statements import statements

log = structlog.get_logger()
SCHEMA, LEGACY_VIEWS = statements("schema"), statements("legacy_views")


def choose_legacy_views(connection: Connection) -> list[str]:
    """Names the legacy views to make, which is all of them unless the database has a table of MonSter's.

    If it has, this drops them, and names those that could not be dropped. Each program numbers the nodes
    itself, so a join of one's table to the other's view would mix nodes up.
    """
    names = list(LEGACY_VIEWS)
    tables = [name for (name,) in connection.execute(SCHEMA["tables_of_monster"], [names])]
    if not tables:
        return names
    log.warning("MonSter's tables are left alone, and no view has their names", found=tables[0])
    for (name,) in connection.execute(SCHEMA["own_legacy_views"], [names]).fetchall():
        _drop(connection, name)
    return [name for (name,) in connection.execute(SCHEMA["own_legacy_views"], [names])]


def create_legacy_view(connection: Connection, name: str) -> None:
    parts = name.split(".")
    create = SCHEMA["create_view"].format(
        schema=sql.Identifier(parts[0]), view=sql.Identifier(*parts), query=LEGACY_VIEWS[name]
    )
    try:
        with connection.transaction():
            connection.execute(create)
    except psycopg.errors.InsufficientPrivilege:
        log.warning("not allowed to create in this schema, so the view is not made", view=name)


def _drop(connection: Connection, name: str) -> None:
    try:
        with connection.transaction():
            connection.execute(SCHEMA["drop_view"].format(view=sql.Identifier(*name.split("."))))
    except (psycopg.errors.DependentObjectsStillExist, psycopg.errors.InsufficientPrivilege) as error:
        log.warning(
            f"{name} cannot be removed. Its node ids are not MonSter's, so never join it to those tables. "
            f"Remove the cause, then run: DROP VIEW {name}",
            cause=error.diag.message_detail or error.diag.message_primary,
        )
