"""Puts schema monster on readers' search paths, so that `jobs` and `nodes` are its views in any client."""

import contextlib

import psycopg
import structlog
from psycopg import sql

from monster.store.database import Connection, one_row
from monster.store.statements import statements

log = structlog.get_logger()
SEARCH_PATH = statements("search_path")
_DEFAULT = '"$user", public'


def set_for_reader(connection: Connection, role: str, *, old_queries: bool) -> None:
    """Sets the role's path or else the database's, and says what an administrator must do if neither works.

    An ordinary owner may not alter another role, but may alter the database.
    """
    if old_queries:
        _put_public_first(connection, role)
        return
    if not _finds_views(connection, role):
        _try_to_set(connection, role)
    if not _finds_views(connection, role) and not _would_hide_tables(connection):
        owners_path = _stored_path(connection, connection.info.user) or _DEFAULT
        _try_to_set(connection, None)
        # The owner's own queries may mean MonSter's `nodes`.
        _set(connection, connection.info.user, owners_path)
    if not _finds_views(connection, role):
        remedy = _statement_for(connection, "for_an_administrator", role).as_string().strip()
        log.warning(f"{role} must write monster.jobs for jobs, until an administrator runs: {remedy}")


def _put_public_first(connection: Connection, role: str) -> None:
    """Makes `nodes` mean the view with MonSter's columns."""
    if _finds_views(connection, role):
        _set(connection, role, _DEFAULT)
    if _finds_views(connection, role):
        remedy = _statement_for(connection, "public_for_an_administrator", role).as_string().strip()
        log.warning(f"{role} must write public.nodes for nodes, until an administrator runs: {remedy}")


def _try_to_set(connection: Connection, role: str | None) -> None:
    """Puts monster first on the role's path, or without a role on the database's."""
    if not _finds_views(connection, role):
        _set(connection, role, f"monster, {_stored_path(connection, role) or _DEFAULT}")


def _set(connection: Connection, role: str | None, path: str) -> None:
    """Sets the role's path, or without a role the database's. Does nothing if that is not allowed."""
    with contextlib.suppress(psycopg.errors.InsufficientPrivilege), connection.transaction():
        connection.execute(SEARCH_PATH["choose"], [path])
        connection.execute(_statement_for(connection, "set_for_role" if role else "set_for_database", role))


def _statement_for(connection: Connection, statement: str, role: str | None) -> sql.Composed:
    return SEARCH_PATH[statement].format(
        role=sql.Identifier(role) if role else None, database=sql.Identifier(connection.info.dbname)
    )


def _stored_path(connection: Connection, role: str | None) -> str | None:
    path: str | None = one_row(connection, SEARCH_PATH["stored"], [role])[0]
    return path


def _finds_views(connection: Connection, role: str | None) -> bool:
    """Says whether monster is on the role's path, and before public."""
    schemas = [name.strip(' "') for name in (_stored_path(connection, role) or _DEFAULT).split(",")]
    return next((name for name in schemas if name in ("monster", "public")), None) == "monster"


def _would_hide_tables(connection: Connection) -> bool:
    return bool(one_row(connection, SEARCH_PATH["would_hide_tables"])[0])
