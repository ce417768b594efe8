"""Keeps a cluster's hourly rollups of energy up to date.

They depend on the BMCs' readings, on Slurm's polls and on the runs, so they follow no one source. Each writer
adds a row to `energy_changes`, and the views work out all hours from the earliest such row on.
"""

import time
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg import sql

from monster.store.bulk import Bulk, table_name
from monster.store.database import one_row
from monster.store.session import Session
from monster.store.statements import statements

ENERGY = statements("energy")
_HOUR = 3600
_SLOTS_PER_HOUR = 12
# A step takes a few seconds with this many readings.
_READINGS_PER_STEP = 200_000
_LONGEST_STEP_HOURS = 14 * 24
_TABLES = ("cluster_energy", "node_energy", "user_energy", "job_energy", "idle_watts")

_Span = dict[str, int | str]


def keep_energy_rolled(session: Session, cluster: str, seconds: float, before: int | None = None) -> None:
    """Stores the complete hours of energy that are new or have changed, for about `seconds` at most.

    It takes no lock that a writer wants, and returns at once if another collector is at this work.
    `before` is the time up to which an import has come.
    """
    deadline = time.monotonic() + seconds
    with session.transaction() as bulk:
        bulk.connection.execute(ENERGY["add_lock"], [cluster])
    more = True
    while more and time.monotonic() < deadline:
        with session.transaction() as bulk:
            locked = bulk.rows(ENERGY["try_lock"], cluster)
            more = bool(locked) and _step(bulk, locked[0][0], before)


def reopen(bulk: Bulk, cluster_id: int, earliest: int) -> None:
    """Has the hours looked at again on which the readings from this time on can bear."""
    bulk.connection.execute(ENERGY["reopen"], {"cluster_id": cluster_id, "time": earliest})


def rolled_until(bulk: Bulk, cluster_id: int, limit: int) -> int:
    """Gives the time, `limit` at most, before which no readings wait for their energy to be rolled up."""
    hour: int = _row(bulk, "first_unrolled_hour", {"cluster_id": cluster_id, "until": limit})[0]
    return hour


def step_seconds(bulk: Bulk, cluster_id: int, since: int) -> int:
    """Gives how many whole hours of readings one transaction should roll up, in seconds."""
    (readings,) = _row(bulk, "readings_per_hour", {"cluster_id": cluster_id, "since": since})
    return _HOUR * min(max(_READINGS_PER_STEP // (readings or 1), 1), _LONGEST_STEP_HOURS)


def _step(bulk: Bulk, cluster_id: int, before: int | None) -> bool:
    """Goes through the next few hours, and says whether there are more."""
    address, rolled, complete = _row(bulk, "take_changes", {"cluster_id": cluster_id, "before": before})
    if complete is None or rolled >= complete:
        return False
    (since,) = _row(bulk, "first_hour", {"cluster_id": cluster_id, "since": rolled, "until": complete})
    until: int = min(since + step_seconds(bulk, cluster_id, since), complete)
    span = {"cluster_id": cluster_id, "address": address, "since": since, "until": until}
    if since < until:
        first_changed, changed_until = _row(bulk, "changed_hours", span)
        if first_changed is not None:
            changed = span | {"since": first_changed, "until": changed_until}
            if _store(bulk, changed):
                bulk.connection.execute(ENERGY["forget_later_inputs"], changed)
                until = changed_until
        _clear(bulk, "booked_energy", span)
        bulk.connection.execute(ENERGY["book"], span, prepare=False)
        bulk.connection.execute(ENERGY["distrust_if_changed"], span)
        if _row(bulk, "is_frozen", span)[0]:
            # Retention has overtaken a late change, so some of the detail may have been gone already.
            raise psycopg.Rollback
    bulk.connection.execute(ENERGY["advance"], span | {"until": until})
    return bool(until < complete)


def _store(bulk: Bulk, span: _Span) -> bool:
    """Makes some hours anew, and says whether that changed any node's idle watts."""
    idle_before = _row(bulk, "idle_digest", span)
    for table in _TABLES:
        _clear(bulk, table, span)
    slots = (ENERGY["slot_sum"].format(slot=slot + 1) for slot in range(_SLOTS_PER_HOUR))
    (slot_seconds,) = _row(bulk, "slot_seconds", span)
    fill = ENERGY["fill"].format(slot_sums=sql.SQL(", ").join(slots))
    bulk.connection.execute(fill, span | {"slot_seconds": slot_seconds})
    return _row(bulk, "idle_digest", span) != idle_before


def _clear(bulk: Bulk, rollup: str, span: _Span) -> None:
    bulk.connection.execute(statements("rollups")["clear"].format(table=table_name(f"hourly_{rollup}")), span)


def _row(bulk: Bulk, statement: str, parameters: Mapping[str, Any]) -> tuple[Any, ...]:
    return one_row(bulk.connection, ENERGY[statement], parameters)
