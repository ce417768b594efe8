"""Keeps a cluster's hourly rollups up to date and, if asked, deletes its old detail."""

import time

from psycopg import sql

from monster.store import timescale
from monster.store.bulk import Bulk, table_name
from monster.store.statements import statements

ROLLUPS = statements("rollups")
DAY = 86_400
# Each step holds the cluster's lock, and so may delay a poll.
_STEP_SECONDS = 14 * DAY
# Hours freeze a day before their detail goes, since a poll also stands for some time after it.
_OVERLAP = DAY
_KINDS = {"polls_rolled": ("coverage", "capacity", "queue"), "usage_rolled": ("usage",)}
_DETAIL = {name: table.column for name, table in timescale.HYPERTABLES.items()} | {
    "polls": "time",
    "rejections": "time",
}


def roll_up(bulk: Bulk, cluster: str, seconds: float) -> None:
    """Stores the hours that are over. Views work out what is left when the time is up."""
    deadline = time.monotonic() + seconds
    while _step(bulk, cluster) and time.monotonic() < deadline:
        pass


def prune(bulk: Bulk, cluster: str, days: int) -> None:
    """Deletes by whole days, counted back from the last poll, and only what is rolled up."""
    connection = bulk.connection
    with connection.transaction():
        for cluster_id, polls_rolled, last_hour, usage_rolled, _, pruned in bulk.rows(
            ROLLUPS["lock"], cluster
        ):
            if last_hour is None:
                return
            limits = (last_hour - days * DAY + _OVERLAP, polls_rolled, usage_rolled)
            frozen = min(limit for limit in limits if limit is not None) // DAY * DAY
            if pruned is not None and frozen <= pruned:
                return
            span = {"cluster_id": cluster_id, "until": frozen}
            connection.execute(ROLLUPS["advance"].format(column=sql.Identifier("pruned")), span)
            everywhere = bulk.rows(ROLLUPS["pruned_everywhere"])[0][0]
            timescale.prepare_to_prune(connection, everywhere and everywhere - _OVERLAP)
            span["until"] = frozen - _OVERLAP
            for name, column in _DETAIL.items():
                delete = ROLLUPS["prune"].format(table=table_name(name), column=sql.Identifier(column))
                connection.execute(delete, span)
            connection.execute(ROLLUPS["prune_jobs"], span)


def _step(bulk: Bulk, cluster: str) -> bool:
    """Says whether more is to be done."""
    connection, more = bulk.connection, False
    with connection.transaction():
        for cluster_id, *bounds, _ in bulk.rows(ROLLUPS["lock"], cluster):
            for (column, kinds), since, end in zip(_KINDS.items(), bounds[::2], bounds[1::2], strict=True):
                if since is None or end is None or since >= end:
                    continue
                span = {"cluster_id": cluster_id, "since": since, "until": min(since + _STEP_SECONDS, end)}
                for kind in kinds:
                    names = {"table": table_name(f"hourly_{kind}"), "function": table_name(f"{kind}_by_hour")}
                    connection.execute(ROLLUPS["clear"].format(**names), span)
                    connection.execute(ROLLUPS["fill"].format(**names), span)
                connection.execute(ROLLUPS["advance"].format(column=sql.Identifier(column)), span)
                more |= span["until"] < end
    return more
