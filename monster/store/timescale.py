"""All that differs between plain PostgreSQL and TimescaleDB's two editions."""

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


def drop_chunks(connection: Connection, before: int) -> None:
    """Far cheaper than deleting their rows."""
    _, schema, _ = one_row(connection, TIMESCALE["state"])
    for name, _ in connection.execute(TIMESCALE["hypertables"]).fetchall() if schema else ():
        drop = TIMESCALE["drop_chunks"].format(extension=sql.SQL(schema))
        connection.execute(drop, [f"monster_data.{name}", before])


def _layout(table: Hypertable) -> dict[str, sql.Literal]:
    return {"segment_by": sql.Literal(table.segment_by), "order_by": sql.Literal(table.order_by)}
