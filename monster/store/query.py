"""Read-only queries typed by users."""

import contextlib
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg import pq

from monster.errors import DatabaseError
from monster.store import timescale
from monster.store.database import Connection, Database, database_errors, one_row
from monster.store.schema import SCHEMA, require_current
from monster.store.statements import statements


@contextlib.contextmanager
def reading(database: Database) -> Iterator[Connection]:
    with database_errors(), database.connect() as connection:
        require_current(connection)
        connection.execute(SCHEMA["reading_session"])
        yield connection


def run_query(connection: Connection, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """Column names, and rows that are fetched as they are used."""
    statement = query.encode(errors="replace")
    # Describing it first gives the columns of an empty result, and refuses a second statement.
    for result in (connection.pgconn.prepare(b"", statement), connection.pgconn.describe_prepared(b"")):
        if result.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
    if not result.nfields:
        raise DatabaseError("this is not a query, and 'monster sql' is read-only: give a SELECT")
    columns = [(result.fname(i) or b"").decode() for i in range(result.nfields)]
    return columns, connection.cursor().stream(statement, size=1000)


def describe_server(connection: Connection) -> str:
    version, mib, replica, _ = one_row(connection, statements("upkeep")["server"])
    role = ", a replica" if replica else ""
    return f"PostgreSQL {version.split()[0]} {timescale.edition(connection)}{role}: {mib:,} MiB."
