"""Keeps a cluster's hourly rollups up to date."""

import time
from typing import NamedTuple

from psycopg import sql

from monster.store.bulk import Bulk, table_name
from monster.store.database import Connection
from monster.store.session import Session
from monster.store.statements import statements

ROLLUPS = statements("rollups")
# Each step holds the cluster's lock, and so may delay a poll.
_STEP_SECONDS = 14 * 86_400


class Progress(NamedTuple):
    cluster_id: int
    polls_rolled: int | None
    polls_end: int | None
    usage_rolled: int | None
    usage_end: int | None
    pruned: int | None


def roll_up(session: Session, cluster: str, seconds: float) -> None:
    """Works in steps for about `seconds` at most. The views work out the hours that are not stored yet."""
    deadline, more = time.monotonic() + seconds, True
    while more and time.monotonic() < deadline:
        with session.transaction() as bulk:
            progress = lock_progress(bulk, cluster)
            more = progress is not None and roll_up_step(bulk.connection, progress)


def lock_progress(bulk: Bulk, cluster: str) -> Progress | None:
    """Takes the cluster's lock, and gives how far it is rolled up and pruned. None if it is not stored."""
    rows = bulk.rows(ROLLUPS["lock"], cluster)
    return Progress(*rows[0]) if rows else None


def roll_up_usage(bulk: Bulk, cluster: str, until: int) -> None:
    """Within a long transaction, for the hours that it has finished writing."""
    more = True
    while more:
        progress = Progress(*bulk.rows(ROLLUPS["lock"], cluster)[0])
        end = min(progress.usage_end or 0, until // 3600 * 3600)
        more = roll_up_step(bulk.connection, progress._replace(polls_end=None, usage_end=end))


def roll_up_step(connection: Connection, progress: Progress) -> bool:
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
