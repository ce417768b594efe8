"""Makes the views that have the names of MonSter's and Omnia's tables."""

from collections.abc import Collection

import psycopg
import structlog
from psycopg import sql

from monster.store.database import Connection
from monster.store.legacy_ids import LEGACY_IDS
from monster.store.legacy_layout import CORE_VIEWS, OldColumns, view_queries
from monster.store.statements import statements
from monster.store.view_objects import ViewObject, own_objects

log = structlog.get_logger()
SCHEMA = statements("schema")


def stored_layout(connection: Connection) -> OldColumns:
    rows = connection.execute(LEGACY_IDS["layout"])
    return {name: dict(zip(columns, types, strict=True)) for name, columns, types in rows}


def store_layout(connection: Connection, layout: OldColumns) -> None:
    for name, columns in layout.items():
        connection.execute(LEGACY_IDS["set_table"], [name, list(columns), list(columns.values())])


def make_way_for_old_tables(connection: Connection) -> list[str] | None:
    """Drops the legacy views if the database has a table of MonSter's, and names those that had to stay.

    Each program numbers the nodes itself, so a join of one's table to the other's view would mix nodes up.
    Without such a table, this gives None.
    """
    tables = [name for (name,) in connection.execute(SCHEMA["tables_of_monster"], [CORE_VIEWS])]
    if not tables:
        return None
    log.warning("MonSter's tables are left alone, and no view has their names", found=tables[0])
    own = [each.name for each in own_objects(connection) if each.is_legacy and not each.stands_in_for]
    return [name for name in own if not _drop(connection, name)]


def choose_legacy_views(
    connection: Connection, only: Collection[str] | None, in_use: Collection[ViewObject]
) -> dict[str, sql.Composed]:
    """Gives the queries of the views to make. All of monster's own have been dropped, except those in use."""
    queries = view_queries(stored_layout(connection))
    own = {each.name for each in in_use}
    taken = {name for (name,) in connection.execute(SCHEMA["taken_names"], [list(queries)])} - own
    if only is None and taken:
        log.warning("these names are taken, so no view of monster's has them", names=",".join(sorted(taken)))
    return {
        name: each for name, each in queries.items() if name not in taken and (only is None or name in only)
    }


def create_legacy_view(connection: Connection, name: str, query: sql.Composed) -> None:
    parts = name.split(".")
    create = SCHEMA["create_view"].format(
        schema=sql.Identifier(parts[0]), view=sql.Identifier(*parts), query=query
    )
    try:
        with connection.transaction():
            connection.execute(create)
    except psycopg.errors.InsufficientPrivilege:
        log.warning("not allowed to create in this schema, so the view is not made", view=name)


def _drop(connection: Connection, name: str) -> bool:
    try:
        with connection.transaction():
            connection.execute(SCHEMA["drop_view"].format(view=sql.Identifier(*name.split("."))))
    except (psycopg.errors.DependentObjectsStillExist, psycopg.errors.InsufficientPrivilege) as error:
        log.warning(
            f"{name} cannot be removed. Its node ids are not MonSter's, so never join it to those tables. "
            f"Remove the cause, then run: DROP VIEW {name}",
            cause=error.diag.message_detail or error.diag.message_primary,
        )
        return False
    return True
