"""All that differs between plain PostgreSQL and TimescaleDB's two editions."""

import contextlib
from typing import NamedTuple

import psycopg
import structlog
from psycopg import sql

from monster.store.bulk import table_name
from monster.store.database import Connection, one_row
from monster.store.statements import statements

log = structlog.get_logger()
TIMESCALE = statements("timescale")


class Hypertable(NamedTuple):
    column: str
    # Long chunks keep a query over years from opening thousands of tables.
    chunk: str
    segment_by: str
    order_by: str


class Chunk(NamedTuple):
    table: str
    start: float
    end: float


HYPERTABLES = {
    "samples": Hypertable("time", "7 days", "cluster_id, sample_block", "time"),
    "capacity_totals": Hypertable("time", "7 days", "cluster_id, partition, resource, gpu_model", "time"),
    "queue_totals": Hypertable("time", "7 days", "cluster_id, partition, state, reason", "time"),
    "diagnostics": Hypertable("time", "28 days", "cluster_id", "time"),
    "fair_shares": Hypertable("time", "28 days", "cluster_id, account", "time"),
    "allocations_closed": Hypertable("end_time", "28 days", "cluster_id", "end_time, job_id, node_id"),
    "waits_closed": Hypertable("end_time", "28 days", "cluster_id", "end_time, job_id"),
    "node_states_closed": Hypertable("end_time", "28 days", "cluster_id", "end_time, node_id"),
    "node_capacities_closed": Hypertable("end_time", "28 days", "cluster_id", "end_time, node_id"),
}


def adapt(connection: Connection) -> None:
    """Uses what the server offers, also for tables that were filled before it did."""
    _, schema, installable = one_row(connection, TIMESCALE["state"])
    if schema is None and installable:
        try:
            with connection.transaction():
                connection.execute(TIMESCALE["create_extension"])
        except psycopg.errors.InsufficientPrivilege:
            log.warning("using plain tables until an administrator runs: CREATE EXTENSION timescaledb")
    licence, schema, _ = one_row(connection, TIMESCALE["state"])
    if schema is None:
        return
    connection.execute(TIMESCALE["allow_large_deletes"])
    compressed: dict[str, bool] = dict(connection.execute(TIMESCALE["hypertables"]).fetchall())
    extension = sql.SQL(schema)
    for name, table in HYPERTABLES.items():
        parameters = {"table": f"monster_data.{name}", **table._asdict()}
        if name not in compressed:
            connection.execute(TIMESCALE["create_hypertable"].format(extension=extension), parameters)
        if licence == "timescale" and not compressed.get(name):
            connection.execute(TIMESCALE["compress"].format(table=table_name(name), **_layout(table)))
            connection.execute(TIMESCALE["compress_in_time"].format(extension=extension), parameters)


def edition(connection: Connection) -> str:
    licence, schema, _ = one_row(connection, TIMESCALE["state"])
    if schema is None:
        return "without TimescaleDB"
    return "with TimescaleDB, " + (
        "community edition" if licence == "timescale" else "Apache edition (no compression)"
    )


def advice(connection: Connection) -> str | None:
    """If the server offers more than the tables use."""
    licence, schema, installable = one_row(connection, TIMESCALE["state"])
    if schema is None:
        return "TimescaleDB is installed but not in use. Run: monster db migrate" if installable else None
    compressed = [enabled for _, enabled in connection.execute(TIMESCALE["hypertables"])]
    if len(compressed) < len(HYPERTABLES) or (licence == "timescale" and not all(compressed)):
        return "The tables do not use all that TimescaleDB offers. Run: monster db migrate"
    return None


def empty_chunks(connection: Connection, before: int) -> list[Chunk]:
    """Lists the chunks that end by `before` and have no committed rows."""
    _, schema, _ = one_row(connection, TIMESCALE["state"])
    if schema is None:
        return []
    chunks = map(Chunk._make, connection.execute(TIMESCALE["old_chunks"], [before]).fetchall())
    return [chunk for chunk in chunks if chunk.table in HYPERTABLES and _is_empty(connection, chunk)]


def drop_if_empty(connection: Connection, chunk: Chunk) -> None:
    """Frees a chunk's space. This must begin its transaction, which then keeps writers out until it ends.

    All clusters share the chunks, so one goes only if it is empty while nothing can write to it. One that is
    in use is left for the next time.
    """
    connection.execute(TIMESCALE["brief_waits"])
    _, schema, _ = one_row(connection, TIMESCALE["state"])
    with contextlib.suppress(psycopg.errors.LockNotAvailable), connection.transaction():
        connection.execute(TIMESCALE["lock_out_writers"].format(table=table_name(chunk.table)))
        if _is_empty(connection, chunk):
            connection.execute(TIMESCALE["drop_chunk"].format(extension=sql.SQL(schema)), chunk._asdict())


def _is_empty(connection: Connection, chunk: Chunk) -> bool:
    column = sql.Identifier(HYPERTABLES[chunk.table].column)
    has_rows = TIMESCALE["has_rows"].format(table=table_name(chunk.table), column=column)
    return not one_row(connection, has_rows, chunk._asdict())[0]


def _layout(table: Hypertable) -> dict[str, sql.Literal]:
    return {"segment_by": sql.Literal(table.segment_by), "order_by": sql.Literal(table.order_by)}
