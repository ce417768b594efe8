"""Read-only sessions, and the queries that users type."""

import contextlib
from collections.abc import Iterator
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
from monster.store.statements import statements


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


def run_query(connection: Connection, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """Runs a user's query, and gives its column names and its rows, which are fetched as they are used."""
    statement = query.encode(errors="surrogateescape")
    # Describing it first gives the columns of an empty result, and refuses a second statement.
    connection.pgconn.send_prepare(b"", statement)
    _result(connection)
    connection.pgconn.send_describe_prepared(b"")
    result = _result(connection)
    if not result.nfields:
        raise DatabaseError("this is not a query, and 'monster sql' is read-only: give a SELECT")
    columns = [(result.fname(i) or b"").decode() for i in range(result.nfields)]
    for kind, loader in (
        ("timestamptz", TimestamptzLoader),
        ("timestamp", TimestampLoader),
        ("date", DateLoader),
    ):
        connection.adapters.register_loader(kind, _with_text_fallback(loader))
    return columns, connection.cursor().stream(statement, size=1000)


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
