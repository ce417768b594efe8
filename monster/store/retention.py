"""Deletes a cluster's old detail, once its rollups are stored."""

from psycopg import sql

from monster.store import timescale
from monster.store.bulk import Bulk, table_name
from monster.store.statements import statements

RETENTION = statements("retention")
DAY = 86_400
# Hours freeze a day before their detail goes, since a poll also stands for some time after it.
_OVERLAP = DAY
# The tables that are pruned by time alone, with the column that holds it.
_DETAIL = {
    name: table.column for name, table in timescale.HYPERTABLES.items() if name != "allocations_closed"
} | {"polls": "time", "rejections": "time", "source_polls": "time"}


def freeze_limit(last_poll: int, rolled_until: int, days: int) -> int:
    """Gives the midnight, in UTC, up to which hours may be frozen so that `days` of detail are left."""
    return min(last_poll - days * DAY + _OVERLAP, rolled_until) // DAY * DAY


def prune_day(bulk: Bulk, cluster_id: int, pruned: int | None, limit: int) -> int | None:
    """Freezes the next day that has history, and deletes the detail that is then no longer needed.

    The caller holds the cluster's lock, so polls wait meanwhile. Gives the time before which the detail is
    gone, or None if there was nothing to do.
    """
    if pruned is not None and pruned >= limit:
        return None
    ((next_hour,),) = bulk.rows(RETENTION["next_hour"], cluster_id, cluster_id, cluster_id, pruned)
    if pruned is None and (next_hour is None or next_hour >= limit):
        return None
    frozen: int = limit if next_hour is None else min(limit, (next_hour // DAY + 1) * DAY)
    connection = bulk.connection
    span = {"cluster_id": cluster_id, "since": pruned and pruned - _OVERLAP, "until": frozen - _OVERLAP}
    for statement in ("keep_failures", "keep_downtime", "prune_allocations", "prune_jobs"):
        connection.execute(RETENTION[statement], span)
    for name, column in _DETAIL.items():
        delete = RETENTION["prune"].format(table=table_name(name), column=sql.Identifier(column))
        connection.execute(delete, span)
    connection.execute(RETENTION["freeze"], [frozen, cluster_id])
    return frozen - _OVERLAP
