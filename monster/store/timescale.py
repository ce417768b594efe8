"""Handles all that differs between plain PostgreSQL and TimescaleDB's two editions."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import psycopg
import structlog
from psycopg import sql

from monster.store import series
from monster.store.bulk import table_name
from monster.store.database import Connection, one_row
from monster.store.statements import statements

if TYPE_CHECKING:
    from monster.store.session import Session

log = structlog.get_logger()
TIMESCALE = statements("timescale")


class Extension(NamedTuple):
    """What the server has of TimescaleDB."""

    licence: str | None
    # The schema of its functions, or None if the database does not use it.
    schema: str | None
    installable: bool

    @property
    def can_compress(self) -> bool:
        return self.licence == "timescale"


class Chunk(NamedTuple):
    table: str
    time_column: str
    start: float
    end: float


def adapt(connection: Connection) -> None:
    """Makes hypertables and turns on compression where the server can, also for tables that have rows."""
    extension = _extension(connection)
    if extension.schema is None and extension.installable:
        try:
            with connection.transaction():
                connection.execute(TIMESCALE["create_extension"])
        except psycopg.errors.InsufficientPrivilege:
            log.warning("using plain tables until an administrator runs: CREATE EXTENSION timescaledb")
        extension = _extension(connection)
    if extension.schema is None:
        return
    connection.execute(TIMESCALE["allow_large_deletes"])
    is_compressed = _hypertables(connection)
    schema = sql.SQL(extension.schema)
    for each in series.SERIES:
        if each.chunking is None:
            continue
        table = {"table": f"monster_data.{each.table}"}
        if each.table not in is_compressed:
            chunks = {"column": each.time_column, "chunk": f"{each.chunking.days} days"}
            connection.execute(TIMESCALE["create_hypertable"].format(extension=schema), table | chunks)
        if extension.can_compress and not is_compressed.get(each.table):
            layout = {"segment_by": each.chunking.segment_by, "order_by": each.chunking.order_by}
            connection.execute(TIMESCALE["compress"].format(table=table_name(each.table), **layout))
            connection.execute(TIMESCALE["add_compression_policy"].format(extension=schema), table)


def edition(connection: Connection) -> str:
    """Says which TimescaleDB the database uses, in words that follow the server's version."""
    extension = _extension(connection)
    if extension.schema is None:
        return "without TimescaleDB"
    if extension.can_compress:
        return "with TimescaleDB, community edition"
    return "with TimescaleDB, Apache edition (no compression)"


def advice(connection: Connection) -> str | None:
    """Says what to run if the server offers more than the tables use."""
    extension = _extension(connection)
    if extension.schema is None:
        if extension.installable:
            return "TimescaleDB is installed but not in use. Run: monster db migrate"
        return None
    is_compressed = _hypertables(connection)
    lacks_chunks = any(each.chunking and each.table not in is_compressed for each in series.SERIES)
    if lacks_chunks or (extension.can_compress and not all(is_compressed.values())):
        return "The tables do not use all that TimescaleDB offers. Run: monster db migrate"
    return None


def compress_before(
    session: "Session", tables: Sequence[str], before: int, again_after: int | None = None
) -> None:
    """Compresses the chunks of some tables that end by `before`, if the server can.

    Each takes a transaction of its own. Those of the last day are left, since a collector may write to them.
    Compressed ones that end after `again_after` are done again, for the rows that were added since.
    """
    with session.transaction() as bulk:
        extension = _extension(bulk.connection)
        if extension.schema is None or not extension.can_compress:
            return
        chunks = bulk.rows(TIMESCALE["uncompressed_chunks"], list(tables), again_after, before)
    for (chunk,) in chunks:
        with session.transaction() as bulk:
            bulk.rows(TIMESCALE["compress_chunk"].format(extension=sql.SQL(extension.schema)), chunk)


def empty_chunks(connection: Connection, before: int) -> list[Chunk]:
    """Lists the chunks that end by `before` and have no committed rows."""
    if _extension(connection).schema is None:
        return []
    time_columns = {each.table: each.time_column for each in series.SERIES}
    chunks = [
        Chunk(table, time_columns[table], start, end)
        for table, start, end in connection.execute(TIMESCALE["old_chunks"], [before])
        if table in time_columns
    ]
    return [chunk for chunk in chunks if _is_empty(connection, chunk)]


def drop_if_empty(connection: Connection, chunk: Chunk) -> None:
    """Frees a chunk's space. This must begin its transaction, which then keeps writers out until it ends.

    All clusters share the chunks, so one goes only if it is empty while nothing can write to it. One that is
    in use is left for the next time.
    """
    connection.execute(TIMESCALE["limit_lock_waits"])
    schema = _extension(connection).schema
    assert schema
    with contextlib.suppress(psycopg.errors.LockNotAvailable), connection.transaction():
        connection.execute(TIMESCALE["lock_out_writers"].format(table=table_name(chunk.table)))
        if _is_empty(connection, chunk):
            connection.execute(TIMESCALE["drop_chunk"].format(extension=sql.SQL(schema)), chunk._asdict())


def _is_empty(connection: Connection, chunk: Chunk) -> bool:
    column = sql.Identifier(chunk.time_column)
    has_rows = TIMESCALE["has_rows"].format(table=table_name(chunk.table), column=column)
    return not one_row(connection, has_rows, chunk._asdict())[0]


def _extension(connection: Connection) -> Extension:
    return Extension(*one_row(connection, TIMESCALE["extension"]))


def _hypertables(connection: Connection) -> dict[str, bool]:
    """Gives, for each hypertable, whether compression is on."""
    return dict(connection.execute(TIMESCALE["hypertables"]).fetchall())
