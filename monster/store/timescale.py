"""All that differs between plain PostgreSQL and TimescaleDB's two editions."""

from typing import NamedTuple

import psycopg
import structlog
from psycopg import sql

from monster.store.database import Connection, one_row
from monster.store.statements import statements

log = structlog.get_logger()
TIMESCALE = statements("timescale")


class Hypertable(NamedTuple):
    column: str
    # Long chunks keep a query over years from opening thousands of tables.
    chunk: str


HYPERTABLES = {
    "samples": Hypertable("time", "7 days"),
    "capacity_totals": Hypertable("time", "7 days"),
    "queue_totals": Hypertable("time", "7 days"),
    "allocations_closed": Hypertable("end_time", "28 days"),
    "waits_closed": Hypertable("end_time", "28 days"),
    "node_states_closed": Hypertable("end_time", "28 days"),
    "node_capacities_closed": Hypertable("end_time", "28 days"),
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
        _, schema, _ = one_row(connection, TIMESCALE["state"])
    if schema is None:
        return
    existing = {name for name, _ in connection.execute(TIMESCALE["hypertables"])}
    create = TIMESCALE["create_hypertable"].format(extension=sql.SQL(schema))
    for name, table in HYPERTABLES.items():
        if name not in existing:
            connection.execute(create, {"table": f"monster_data.{name}", **table._asdict()})
