"""Keeps a cluster's hourly rollups up to date and, if asked, deletes its old detail."""

import time
from typing import NamedTuple

from psycopg import sql

from monster.store import pruned_runs, retention, timescale
from monster.store.bulk import Bulk, table_name
from monster.store.database import Connection
from monster.store.session import Session
from monster.store.statements import statements

ROLLUPS = statements("rollups")
# Each step holds the cluster's lock, and so may delay a poll.
_STEP_SECONDS = 14 * retention.DAY


class _Progress(NamedTuple):
    cluster_id: int
    polls_rolled: int | None
    polls_end: int | None
    usage_rolled: int | None
    usage_end: int | None
    pruned: int | None


def tidy(session: Session, cluster: str, seconds: float, retention_days: int | None = None) -> None:
    """Works in steps for about `seconds` at most. The views work out the hours that are not stored yet."""
    deadline, more = time.monotonic() + seconds, True
    deleted_before = None
    while more and time.monotonic() < deadline:
        with session.transaction() as bulk:
            if not (rows := bulk.rows(ROLLUPS["lock"], cluster)):
                return
            progress = _Progress(*rows[0])
            more = _roll_up(bulk.connection, progress)
            if not more and retention_days and (pruned := _prune(bulk, progress, retention_days)):
                more, deleted_before = True, pruned
    if deleted_before:
        _drop_empty_chunks(session, deleted_before)


def roll_up_usage(bulk: Bulk, cluster: str, until: int) -> None:
    """Within a long transaction, for the hours that it has finished writing."""
    more = True
    while more:
        progress = _Progress(*bulk.rows(ROLLUPS["lock"], cluster)[0])
        end = min(progress.usage_end or 0, until // 3600 * 3600)
        more = _roll_up(bulk.connection, progress._replace(polls_end=None, usage_end=end))


def _roll_up(connection: Connection, progress: _Progress) -> bool:
    """Says whether there was anything to do."""
    worked = False
    for column, kinds, end in (
        ("polls_rolled", ("coverage", "capacity", "queue"), progress.polls_end),
        ("usage_rolled", ("usage", "starts", "ends"), progress.usage_end),
    ):
        if (since := getattr(progress, column)) is not None and end is not None and since < end:
            span = {
                "cluster_id": progress.cluster_id,
                "since": since,
                "until": min(since + _STEP_SECONDS, end),
            }
            for kind in kinds:
                names = {"table": table_name(f"hourly_{kind}"), "function": table_name(f"{kind}_by_hour")}
                connection.execute(ROLLUPS["clear"].format(**names), span)
                connection.execute(ROLLUPS["fill"].format(**names), span)
            connection.execute(ROLLUPS["advance"].format(column=sql.Identifier(column)), span)
            worked = True
    return worked


def _prune(bulk: Bulk, progress: _Progress, days: int) -> int | None:
    """Takes one step towards pruning the next day, if one is due. Everything must be rolled up."""
    if progress.polls_end is None:
        return None
    limit = retention.freeze_limit(progress.polls_end, progress.usage_end or progress.polls_end, days)
    cluster_id, pruned = progress.cluster_id, progress.pruned
    if pruned is not None and pruned >= limit:
        return None
    bulk.connection.execute(pruned_runs.FROZEN["fix_seal"], [cluster_id])
    if pruned is None:
        return retention.prune_day(bulk, cluster_id, pruned, limit)
    # Freezing a day deletes only runs that ended before it, so these are all that it would.
    if pruned_runs.pack(bulk, cluster_id, pruned):
        return pruned - retention.DAY
    with pruned_runs.keeping_runs_whole(bulk, cluster_id, pruned):
        return retention.prune_day(bulk, cluster_id, pruned, limit)


def _drop_empty_chunks(session: Session, before: int) -> None:
    with session.transaction() as bulk:
        chunks = timescale.empty_chunks(bulk.connection, before)
    for chunk in chunks:
        with session.transaction() as bulk:
            timescale.drop_if_empty(bulk.connection, chunk)
