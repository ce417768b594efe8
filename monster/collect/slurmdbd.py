"""Reads slurmdbd through slurmrestd in slices of time: the recent past while collecting, or a backfill."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

import structlog

from monster.collect.accounting import batches
from monster.errors import MonsterError
from monster.records import Accounted
from monster.settings import Settings
from monster.slurm.accounting.remote import Accounting
from monster.slurm.client import STOPPED, SlurmStrained
from monster.store.accounting.changes import ACCOUNTING
from monster.store.accounting.ledger import Ledger
from monster.store.database import Database
from monster.store.session import Session

# slurmrestd builds a whole reply in memory, at about 80 KB a job.
SLICE_JOBS = 2000
FIRST_SLICE, SHORTEST_SLICE, LONGEST_SLICE = 900, 30, 7 * 86_400
# slurmctld hands records to slurmdbd a little later, and the two may not share our clock.
OVERLAP_SECONDS = 600

log = structlog.get_logger()


class Follower:
    """The slower task beside a collector's polls. A site without slurmdbd loses only this."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._every = settings.slurm.accounting_interval
        self._accounting = Accounting(settings.slurm)
        self.session = Session(database, settings.database.timeout)
        self._due = 0.0
        self._failing = False

    def follow(self, cluster: str) -> None:
        if not self._every or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + self._every
        try:
            catch_up(self._accounting, self.session, cluster)
            self._failing = False
        except MonsterError as error:
            if not self._failing and STOPPED not in str(error):
                log.warning("jobs get no measured usage while accounting cannot be read", error=str(error))
            self._failing = True

    def stop(self) -> None:
        self._accounting.close()


def catch_up(accounting: Accounting, session: Session, cluster: str) -> None:
    """Up to the last poll, so that the polls have seen these endings first."""
    with session.transaction() as bulk:
        progress = bulk.rows(ACCOUNTING["progress"], cluster)
    for reached, last_poll, _, _ in progress:
        if last_poll is not None:
            for until, rows in _slices(accounting, reached - OVERLAP_SECONDS, last_poll):
                _store(session, cluster, rows, "note_accounted", max(until, reached))


def backfill(
    accounting: Accounting,
    session: Session,
    cluster: str,
    since: int,
    now: int,
    reached: Callable[[int], None],
) -> Counter[str]:
    """Goes on from where an earlier one with the same or an earlier start has got to."""
    with session.transaction() as bulk:
        ((_, _, first, last),) = bulk.rows(ACCOUNTING["progress"], cluster) or [(None,) * 4]
    resuming = first is not None and first <= since <= last
    first, start = (first, max(last - OVERLAP_SECONDS, since)) if resuming else (since, since)
    counts: Counter[str] = Counter()
    reached(start)
    # Slices grow through the years that slurmdbd has purged. The first with jobs must not swamp slurmrestd.
    lately = len(accounting.ended(now - FIRST_SLICE, now))
    longest = min(FIRST_SLICE * 5 * SLICE_JOBS // max(lately, 1), LONGEST_SLICE)
    for until, rows in _slices(accounting, start, now, longest):
        if until == now:
            rows += accounting.unfinished(now)
        counts += _store(session, cluster, rows, "note_backfilled", first, until)
        reached(until)
    return counts


def _store(session: Session, cluster: str, rows: list[Accounted], note: str, *times: int) -> Counter[str]:
    """A slice, and with it how far the reading has got."""
    with session.transaction() as bulk:
        ledger = Ledger(bulk, cluster)
        for batch in batches(rows):
            ledger.changes(batch).write()
        bulk.connection.execute(ACCOUNTING[note], [*times, ledger.cluster_id])
    return ledger.counts


def _slices(
    accounting: Accounting, since: int, end: int, longest: int = LONGEST_SLICE
) -> Iterator[tuple[int, list[Accounted]]]:
    """Each slice's length follows from how full the last one was."""
    length = FIRST_SLICE
    while since < end:
        until = min(since + length, end)
        try:
            rows = accounting.ended(since, until)
        except SlurmStrained:
            # It may be too much at once, or over MaxQueryTimeRange.
            if until - since <= FIRST_SLICE:
                raise
            length = longest = (until - since) // 4
            continue
        yield until, rows
        fitting = length * SLICE_JOBS // max(len(rows), 1)
        since, length = until, max(min(fitting, 2 * length, longest), SHORTEST_SLICE)
