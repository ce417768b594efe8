"""Read-only sessions, and the queries that users type."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from psycopg import generators, pq
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader

from monster.errors import DatabaseError, SettingsError
from monster.settings.cluster_lists import expand_clusters
from monster.store import timescale
from monster.store.database import Connection, Database, database_errors, one_row
from monster.store.schema import SCHEMA, require_current
from monster.store.sql_script import Statement
from monster.store.statements import statements

_NOT_A_QUERY = "this is not a query, and 'monster sql' is read-only: give a SELECT"
_SET_ZONE = re.compile(r"SET\s+(SESSION\s+)?(TIME\s+ZONE|timezone)\b", re.IGNORECASE)


@contextlib.contextmanager
def reading(database: Database) -> Iterator[Connection]:
    """Opens a read-only connection for the block. Raises unless the schema is up to date."""
    # Only closed: a rollback would wait for ever for a stream of rows that a failure left unfinished.
    with database_errors(), contextlib.closing(database.connect()) as connection:
        connection.execute(SCHEMA["reading_session"])
        require_current(connection, database.migrate_command())
        yield connection


def choose_clusters(connection: Connection, wanted: str | None) -> list[str]:
    """Gives the stored clusters that --cluster names, or else the only one stored."""
    names: list[str] = [name for (name,) in connection.execute(statements("cluster_choice")["clusters"])]
    if not names:
        raise DatabaseError("the database holds no cluster yet: run 'monster collect' or 'monster import'")
    chosen = names if wanted is None else expand_clusters(wanted, names)
    if wanted is None and len(names) > 1:
        problem = "several clusters are stored"
    elif unknown := [name for name in chosen if name not in names]:
        problem = f"no cluster {unknown[0]!r} is stored"
    else:
        return chosen
    raise SettingsError(f"{problem}: give --cluster with one of {', '.join(names)}")


def choose_cluster(connection: Connection, wanted: str | None) -> str:
    """Gives the cluster of a command that works on one only."""
    first, *others = chosen = choose_clusters(connection, wanted)
    if others:
        raise SettingsError(
            f"this takes one cluster at a time: give --cluster with one of {', '.join(chosen)}"
        )
    return first


def run_script(
    connection: Connection, script: Sequence[Statement], zone: str | None
) -> list[tuple[list[str], Iterator[tuple[Any, ...]]]]:
    """Checks a user's statements, and gives each query's column names and rows, to be fetched in order.

    They share one read-only transaction, which is never committed. A `zone` comes before a SET TIME ZONE.
    """
    session = statements("query_session")
    connection.execute(session["begin"])
    connection.execute(session["set_zone"], [zone])
    for kind, loader in (
        ("timestamptz", TimestamptzLoader),
        ("timestamp", TimestampLoader),
        ("date", DateLoader),
    ):
        connection.adapters.register_loader(kind, _with_text_fallback(loader))
    queries = []
    settings: list[bytes] = []
    for statement in script:
        where = f"in the statement of line {statement.line}, " if len(script) > 1 else ""
        text = statement.text.encode(errors="surrogateescape")
        try:
            with database_errors():
                columns = _describe(connection, text, statement.unset)
        except DatabaseError as error:
            raise type(error)(f"{where}{error}") from None
        if columns:
            queries.append((columns, _rows(connection, settings, text)))
            settings = []
        elif not _SET_ZONE.match(statement.text):
            raise DatabaseError(f"{where}{_NOT_A_QUERY}")
        elif zone is None:
            settings.append(text)
    if not queries:
        raise DatabaseError(_NOT_A_QUERY)
    return queries


def _describe(connection: Connection, statement: bytes, unset: Sequence[str]) -> list[str]:
    """Gives a statement's columns without running it. The server refuses it if it is more than one."""
    connection.pgconn.send_prepare(b"", statement)
    try:
        _result(connection)
    except psycopg.errors.SyntaxError as error:
        if unset and '":"' in str(error.diag.message_primary):
            raise SettingsError(f"the variable {unset[0]} has no value: give -v {unset[0]}=VALUE") from None
        raise
    connection.pgconn.send_describe_prepared(b"")
    result = _result(connection)
    return [(result.fname(i) or b"").decode() for i in range(result.nfields)]


def _rows(connection: Connection, settings: list[bytes], query: bytes) -> Iterator[tuple[Any, ...]]:
    for setting in settings:
        connection.execute(setting)
    yield from connection.cursor().stream(query, size=1000)


def _result(connection: Connection) -> pq.abc.PGresult:
    """Waits for the answer to what was sent. libpq's own wait would have no deadline."""
    result: pq.abc.PGresult = connection.wait(generators.execute(connection.pgconn))[0]
    if result.status == pq.ExecStatus.FATAL_ERROR:
        raise psycopg.errors.error_from_result(result)
    return result


def _with_text_fallback(loader: type[Loader]) -> type[Loader]:
    """Makes a loader that gives text where Python has no time: 'infinity', and years beyond 1 to 9999."""

    def load(self: Loader, data: Buffer) -> Any:
        try:
            return loader.load(self, data)
        except psycopg.DataError:
            return bytes(data).decode()

    return type(loader.__name__, (loader,), {"load": load})


def describe_server(connection: Connection) -> str:
    """Says in one line which server this is, and how large the database is."""
    version, mib, replica, _ = one_row(connection, statements("clusters")["server"])
    role = ", a replica" if replica else ""
    return f"PostgreSQL {version.split()[0]} {timescale.edition(connection)}{role}: {mib:,} MiB."
