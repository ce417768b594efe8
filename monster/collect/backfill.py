"""Loads the past from slurmdbd."""

import contextlib
from collections import Counter
from collections.abc import Callable

from monster.collect.loading import store_rows
from monster.collect.polled.policy import read_parts
from monster.records import PolicyPoll
from monster.settings import SlurmSettings
from monster.sources.accounting.slurmdbd.client import SlurmdbdClient
from monster.sources.accounting.slurmdbd.slices import (
    FIRST_SLICE,
    LONGEST_SLICE,
    OVERLAP_SECONDS,
    SLICE_JOBS,
    ended_in_slices,
)
from monster.sources.policy.client import PolicyClient
from monster.store.accounting import progress
from monster.store.policy_writer import write_unlogged
from monster.store.session import Session

# A slice may hold this many times the jobs that it should.
_OVERFILL_FACTOR = 5


def backfill(
    accounting: SlurmdbdClient,
    session: Session,
    cluster: str,
    since: int,
    now: int,
    reached: Callable[[int], None],
) -> Counter[str]:
    """Loads a period, and counts the runs "added" and "changed". Calls `reached` with the time it has got to.

    It goes on from where an interrupted backfill with the same or an earlier start has stopped.
    """
    loaded_from = start = since
    with session.transaction() as bulk:
        loaded = progress.interrupted_backfill(bulk, cluster)
    if loaded and loaded.since <= since <= loaded.until:
        loaded_from, start = loaded.since, max(loaded.until - OVERLAP_SECONDS, since)
    counts: Counter[str] = Counter()
    reached(start)
    for until, rows in ended_in_slices(accounting, start, now, _longest_slice(accounting, now)):
        if until == now:
            rows += accounting.unfinished(now)
        with session.transaction() as bulk:
            counts += store_rows(bulk, cluster, rows)
            if accounting.sees_all_jobs and not accounting.unreadable:
                progress.note_backfill(bulk, cluster, progress.BackfilledPeriod(loaded_from, until))
            if until == now:
                progress.note_backfill(bulk, cluster, None)
        reached(until)
    return counts


def backfill_policy(settings: SlurmSettings, session: Session, cluster: str, now: int) -> str | None:
    """Stores the account tree, with its deleted accounts, the associations and the QOS. Gives any error."""
    with contextlib.closing(PolicyClient(settings)) as client:
        blank = PolicyPoll(time=now, interval_seconds=0, address=client.url, cluster=cluster)
        poll = read_parts(blank, [client.add_qos, client.add_associations, client.add_deleted_accounts])
    with session.transaction() as bulk:
        write_unlogged(bulk, poll)
    return poll.error


def _longest_slice(accounting: SlurmdbdClient, now: int) -> int:
    """Gives the seconds in which a few slices' worth of jobs end, at the present rate.

    Slices grow through the years that slurmdbd has purged, and the first with jobs must not be too full.
    """
    lately = sum(len(rows) for _, rows in ended_in_slices(accounting, now - FIRST_SLICE, now))
    return min(FIRST_SLICE * _OVERFILL_FACTOR * SLICE_JOBS // max(lately, 1), LONGEST_SLICE)
