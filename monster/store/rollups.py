"""Keeps a cluster's hourly rollups up to date and, if asked, deletes its old detail."""

import time
from typing import NamedTuple

from psycopg import sql

from monster.store import timescale
from monster.store.bulk import Bulk, table_name
from monster.store.database import Connection
from monster.store.session import Session
from monster.store.statements import statements

ROLLUPS = statements("rollups")
DAY = 86_400
# Each step holds the cluster's lock, and so may delay a poll.
_STEP_SECONDS = 14 * DAY
# Hours freeze a day before their detail goes, since a poll also stands for some time after it.
_OVERLAP = DAY
_DETAIL = {name: table.column for name, table in timescale.HYPERTABLES.items()} | {
    "polls": "time",
    "rejections": "time",
}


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
    while more and time.monotonic() < deadline:
        with session.transaction() as bulk:
            progress = [_Progress(*row) for row in bulk.rows(ROLLUPS["lock"], cluster)]
            more = any(
                _roll_up(bulk.connection, each) or (retention_days and _prune(bulk, each, retention_days))
                for each in progress
            )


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


def _prune(bulk: Bulk, progress: _Progress, days: int) -> bool:
    """By whole days, counted back from the last poll, once everything is rolled up."""
    if progress.polls_end is None:
        return False
    connection, cluster_id = bulk.connection, progress.cluster_id
    reached = (
        progress.pruned
        or bulk.rows(ROLLUPS["first_hour"], cluster_id, cluster_id)[0][0]
        or progress.polls_end
    )
    limit = min(progress.polls_end - days * DAY + _OVERLAP, progress.usage_end or progress.polls_end)
    if (frozen := min(limit, reached + _STEP_SECONDS) // DAY * DAY) <= reached:
        return False
    advance = ROLLUPS["advance"].format(column=sql.Identifier("pruned"))
    connection.execute(advance, {"cluster_id": cluster_id, "until": frozen})
    if everywhere := bulk.rows(ROLLUPS["pruned_everywhere"])[0][0]:
        timescale.drop_chunks(connection, everywhere - _OVERLAP)
    span = {"cluster_id": cluster_id, "until": frozen - _OVERLAP}
    for name, column in _DETAIL.items():
        connection.execute(
            ROLLUPS["prune"].format(table=table_name(name), column=sql.Identifier(column)), span
        )
    connection.execute(ROLLUPS["prune_jobs"], span)
    return True
