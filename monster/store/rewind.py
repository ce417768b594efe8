"""Moves what a clock that ran ahead has dated back to where it belongs."""

from psycopg import sql

from monster.parse.dating import PollsAhead
from monster.store.bulk import Bulk, table_name
from monster.store.database import one_row
from monster.store.series import SERIES
from monster.store.statements import statements

_SQL = statements("rewind")
# The intervals that begin and end at polls. Allocations have Slurm's own times, unless an end is estimated.
_INTERVALS = (
    *("node_configs", "node_aliases", "partitions", "reservations"),
    *("node_states_open", "node_states_closed", "node_capacities_open", "node_capacities_closed"),
    *("waits_open", "waits_closed"),
)


def polls_ahead(bulk: Bulk, cluster_id: int, now: int) -> PollsAhead:
    """Describes the cluster's polls that are dated after `now`. There must be one."""
    return PollsAhead(*one_row(bulk.connection, _SQL["polls_ahead"], {"cluster_id": cluster_id, "now": now}))


def rewind(bulk: Bulk, cluster_id: int, ahead: PollsAhead, now: int, seconds: int) -> None:
    """Takes `seconds` off each time after `now` that a poll gave. The caller holds the cluster's lock."""
    settled = ahead.previous or ahead.first - seconds
    parameters = {"cluster_id": cluster_id, "now": now, "seconds": seconds, "settled": settled}

    def execute(statement: sql.SQL | sql.Composed) -> None:
        bulk.connection.execute(statement, parameters)

    # This comes first, since it waits for the other sources' writers.
    execute(_SQL["source_marks"])
    for series in SERIES:
        if series.time_column == "time":
            execute(_SQL["series"].format(table=table_name(series.table)))
        for rollup in series.rollups:
            execute(_SQL["rollup"].format(table=table_name(f"hourly_{rollup}")))
    for table in _INTERVALS:
        execute(_SQL["intervals"].format(table=table_name(table)))
    for name in ("allocations", "jobs", "listed_jobs", "cluster"):
        execute(_SQL[name])
