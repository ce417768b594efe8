"""Decides how much of a cluster's detail is old enough to go, and deletes one day of it."""

from psycopg import sql

from monster.store import energy, series
from monster.store.bulk import Bulk, table_name
from monster.store.conversion.progress import is_importing
from monster.store.database import one_row
from monster.store.rollups import Progress
from monster.store.series import SLURM
from monster.store.statements import statements

RETENTION = statements("retention")
DAY = 86_400
# Hours freeze a day before their detail goes, since a poll also stands for some time after it.
_OVERLAP = DAY


def freeze_limit(bulk: Bulk, polls: Progress, rolled: int, days: int) -> int | None:
    """Gives the midnight, in UTC, up to which hours may be frozen so that `days` of detail are left.

    Gives None if no more may be frozen. Any clock can be wrong, so the days are counted back from the
    earliest of the last poll, the server's time, and the time that the polls have confirmed. No hour
    is frozen before its energy is rolled up.
    """

    def limit_at(now: int, rolled: int) -> int | None:
        limit = min(now - days * DAY + _OVERLAP, rolled) // DAY * DAY
        return limit if polls.pruned is None or limit > polls.pruned else None

    # This settles nearly every poll without a query.
    if polls.last_poll is None or limit_at(polls.last_poll, rolled) is None:
        return None
    if is_importing(bulk, polls.cluster_id) or (confirmed := _confirmed_time(bulk, polls)) is None:
        return None
    now = min(polls.last_poll, server_time(bulk), confirmed)
    if (due := limit_at(now, rolled)) is None:
        return None
    return limit_at(now, energy.rolled_until(bulk, polls.cluster_id, due))


def server_time(bulk: Bulk) -> int:
    now: int = one_row(bulk.connection, RETENTION["server_time"])[0]
    return now


def _confirmed_time(bulk: Bulk, polls: Progress) -> int | None:
    """Gives the time of the last poll, or of the last before a gap that a day of polls has not followed yet.

    A clock that jumps ahead looks like a gap, and the server's clock may be the very same one. The first
    poll has to be confirmed too, so this is None until there is a day of polls.
    """
    time: int | None = one_row(bulk.connection, RETENTION["confirmed_time"], polls._asdict())[0]
    return time


def prune_day(bulk: Bulk, polls: Progress, limit: int) -> int | None:
    """Freezes the next day that has history, and deletes the detail that is then no longer needed.

    The caller holds the source's lock, so its polls wait meanwhile. Gives the time before which the detail
    is gone, or None if there was nothing to do.
    """
    connection, is_slurm = bulk.connection, polls.follows == SLURM
    (next_hour,) = one_row(connection, RETENTION["next_hour" if is_slurm else "next_poll"], polls._asdict())
    if polls.pruned is None and (next_hour is None or next_hour >= limit):
        return None
    frozen: int = limit if next_hour is None else min(limit, (next_hour // DAY + 1) * DAY)
    span = {
        "cluster_id": polls.cluster_id,
        "follows": polls.follows,
        "other_sources": series.other_sources(),
        "since": None if polls.pruned is None else polls.pruned - _OVERLAP,
        "until": frozen - _OVERLAP,
        "frozen": frozen,
    }
    if is_slurm:
        steps = ["keep_failures", "keep_downtime", "prune_orphans", "prune_other_polls", "freeze_cluster"]
        connection.execute(RETENTION["keep_comments"], span, prepare=False)
        connection.execute(energy.ENERGY["prune"], span)
    else:
        steps = ["prune_source_polls", "freeze_source"]
    for step in steps:
        connection.execute(RETENTION[step], span)
    for each in series.SERIES:
        if each.follows == polls.follows and each.expires:
            names = {"table": table_name(each.table), "column": sql.Identifier(each.time_column)}
            connection.execute(RETENTION["prune"].format(**names), span)
    return frozen - _OVERLAP
