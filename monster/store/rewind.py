"""Moves what a clock that ran ahead has dated back to where it belongs."""

from collections.abc import Iterator

import structlog
from psycopg import sql

from monster.parse.dating import TOLERANCE_SECONDS, PollsAhead, seconds_dated_ahead
from monster.records import Poll
from monster.store import energy
from monster.store.bulk import Bulk, table_name
from monster.store.database import one_row
from monster.store.series import BMC, POLICY, RUNS, SERIES, SLURM, rollups_following
from monster.store.statements import statements

log = structlog.get_logger()
_SQL = statements("rewind")
# The intervals that begin and end at polls. Allocations have Slurm's own times, unless an end is estimated.
_INTERVALS = {
    SLURM: (
        *("node_configs", "node_aliases", "partitions", "reservations"),
        *("node_states_open", "node_states_closed", "node_capacities_open", "node_capacities_closed"),
        *("waits_open", "waits_closed"),
    ),
    BMC: ("bmc_states", "node_hardware"),
    POLICY: ("accounts", "associations", "qos", "licenses", "scheduler_settings"),
}


def rewind_if_dated_ahead(
    bulk: Bulk, cluster_id: int, source: str, poll: Poll, mark: int | None, clock_lead: int = 0
) -> bool:
    """Moves a source's last polls back if a fresh one shows that a clock ran ahead, and says whether it did.

    `poll` has the time under which it would be stored. The caller holds the source's lock.
    """
    # Another collector's poll can be newer than a fresh one, but only by a little.
    margin = poll.duration_seconds + poll.interval_seconds + TOLERANCE_SECONDS
    if mark is None or mark <= poll.time + margin:
        return False
    parameters = {"cluster_id": cluster_id, "source": source, "part": poll.part, "now": poll.time}
    around = _SQL["slurm_polls_around" if source == SLURM else "source_polls_around"]
    previous, first = one_row(bulk.connection, around, parameters)
    seconds = seconds_dated_ahead(
        PollsAhead(previous, first, mark), poll.time, poll.interval_seconds, clock_lead
    )
    if seconds is None:
        return False
    log.warning("the last polls were dated by a clock that ran ahead, and are moved back", seconds=seconds)
    # Rollups and accounting are right up to `settled`, and are done again from there.
    parameters |= {"seconds": seconds, "settled": previous or first - seconds}
    for statement in _statements(source):
        bulk.connection.execute(statement, parameters)
    energy.reopen(bulk, cluster_id, previous or first - seconds)
    return True


def _statements(source: str) -> Iterator[sql.SQL | sql.Composed]:
    """Gives the statements that move all that a source's polls have dated."""
    for series in SERIES:
        if (series.written_by or series.follows) == source and series.time_column == "time":
            yield _SQL["series"].format(table=table_name(series.table))
    yield from (_SQL["intervals"].format(table=table_name(table)) for table in _INTERVALS.get(source, ()))
    rollups = rollups_following(source)
    if source == SLURM:
        rollups += rollups_following(RUNS)
        yield from (_SQL[name] for name in ("allocations", "jobs", "listed_jobs", "cluster"))
    else:
        yield from (_SQL[name] for name in ("source_polls", "source_mark"))
    yield from (_SQL["rollup"].format(table=table_name(f"hourly_{rollup}")) for rollup in rollups)
