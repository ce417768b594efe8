"""Reads slurmdbd through slurmrestd in slices of time: the recent past while collecting, or a backfill."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import structlog

from monster.collect.accounting import batches
from monster.errors import MonsterError
from monster.records import Accounted
from monster.settings import Settings
from monster.slurm.accounting.remote import Accounting
from monster.slurm.client import STOPPED, SlurmStrained
from monster.slurm.replies import TooMuchAsked
from monster.store.accounting.changes import ACCOUNTING
from monster.store.accounting.ledger import Ledger
from monster.store.bulk import Bulk
from monster.store.database import Database
from monster.store.session import Session

# slurmrestd builds a whole reply in memory, at about 80 KB a job.
SLICE_JOBS = 2000
FIRST_SLICE, SHORTEST_SLICE, LONGEST_SLICE = 900, 30, 7 * 86_400
# slurmctld hands records to slurmdbd a little later, and the two may not share our clock.
OVERLAP_SECONDS = 600
# Runs that still lack their accounting are asked for by id: those of the last day in every round, and
# all once a day, a page a round. Some never get any, such as a pending array's tasks that were cancelled.
_DAY = 86_400
_LACKING_RUNS_PER_PAGE = 1000
# Keeps a request's address within what slurmrestd and proxies accept.
_IDS_PER_REQUEST = 100

log = structlog.get_logger()


class _LackingRun(NamedTuple):
    """A run that polls saw end, and of which accounting has said nothing since."""

    end_time: int
    job_id: int
    submit_time: int


class Follower:
    """The slower task beside a collector's polls. A site without slurmdbd loses only this."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self._every = settings.slurm.accounting_interval
        self._accounting = Accounting(settings.slurm)
        self.session = Session(database, settings.database.timeout)
        self._due = 0.0
        self._failing = self._said_hidden = False
        # How far this process has read, also where what slurmdbd gave may not have been all.
        self._read_until = 0
        # When the last search for runs that lack accounting began, and the run that it has come to.
        self._search_began = -math.inf
        self._searched_to: _LackingRun | None = None

    def follow(self, cluster: str) -> None:
        if not self._every or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + self._every
        try:
            self._catch_up(cluster)
            self._failing = False
        except MonsterError as error:
            if not self._failing and STOPPED not in str(error):
                log.warning("jobs get no measured usage while accounting cannot be read", error=str(error))
            self._failing = True

    def stop(self) -> None:
        self._accounting.close()

    def _catch_up(self, cluster: str) -> None:
        """Reads up to the last poll, so that the polls have seen these endings first."""
        with self.session.transaction() as bulk:
            progress = bulk.rows(ACCOUNTING["progress"], cluster)
        for accounted_until, last_poll, delivered_until in progress:
            self._read_period(cluster, accounted_until, last_poll, delivered_until)
            recent = self._lacking(cluster, last_poll - _DAY, _LackingRun(last_poll + _DAY, 0, 0))
            self._ask_by_id(cluster, recent + self._next_page(cluster, last_poll), last_poll)
            if recent and delivered_until == last_poll:
                self._report_hidden_jobs(last_poll)

    def _read_period(self, cluster: str, accounted_until: int, last_poll: int, delivered_until: int) -> None:
        """Notes a time as accounted for only once slurmctld had handed over all that came before it."""
        since = accounted_until
        if self._read_until > since and not (delivered_until > since and self._accounting.sees_all_jobs):
            # Reading that again would make it no more certain.
            since = self._read_until
        for until, rows in _slices(self._accounting, since - OVERLAP_SECONDS, last_poll):
            with self.session.transaction() as bulk:
                cluster_id = _store(bulk, cluster, rows).cluster_id
                if since == accounted_until and self._accounting.sees_all_jobs:
                    reached = max(min(until, delivered_until), accounted_until)
                    bulk.connection.execute(ACCOUNTING["note_accounted"], [reached, cluster_id])
            self._read_until = until

    def _next_page(self, cluster: str, last_poll: int) -> list[_LackingRun]:
        """Goes on with the daily search through the older runs, from the newest to the oldest."""
        if self._searched_to is None and time.monotonic() > self._search_began + _DAY:
            self._search_began, self._searched_to = time.monotonic(), _LackingRun(last_poll - _DAY, 0, 0)
        page = self._lacking(cluster, 0, self._searched_to) if self._searched_to else []
        self._searched_to = page[-1] if len(page) == _LACKING_RUNS_PER_PAGE else None
        return page

    def _lacking(self, cluster: str, since: int, before: _LackingRun) -> list[_LackingRun]:
        bounds = (since, before.end_time, before.end_time, before.job_id)
        with self.session.transaction() as bulk:
            rows = bulk.rows(ACCOUNTING["lacking_runs"], cluster, *bounds, _LACKING_RUNS_PER_PAGE)
        return [_LackingRun(*row) for row in rows]

    def _ask_by_id(self, cluster: str, runs: list[_LackingRun], last_poll: int) -> None:
        for first in range(0, len(runs), _IDS_PER_REQUEST):
            some = runs[first : first + _IDS_PER_REQUEST]
            since = min(run.submit_time for run in some) - 1
            until = max(last_poll, *(run.end_time for run in some)) + 1
            if rows := self._accounting.ended(since, until, sorted({run.job_id for run in some})):
                with self.session.transaction() as bulk:
                    _store(bulk, cluster, rows)

    def _report_hidden_jobs(self, now: int) -> None:
        if not self._said_hidden and (reason := self._accounting.why_jobs_seem_hidden(now)):
            self._said_hidden = True
            log.error("other users' jobs get no measured usage", error=reason)


def backfill(
    accounting: Accounting,
    session: Session,
    cluster: str,
    since: int,
    now: int,
    reached: Callable[[int], None],
) -> Counter[str]:
    """Loads a period. It goes on from where an interrupted one with the same or an earlier start got to."""
    with session.transaction() as bulk:
        ((first, last),) = bulk.rows(ACCOUNTING["interrupted_backfill"], cluster) or [(None, None)]
    resuming = first is not None and first <= since <= last
    first, start = (first, max(last - OVERLAP_SECONDS, since)) if resuming else (since, since)
    counts: Counter[str] = Counter()
    reached(start)
    # Slices grow through the years that slurmdbd has purged. The first with jobs must not swamp slurmrestd.
    lately = sum(len(rows) for _, rows in _slices(accounting, now - FIRST_SLICE, now))
    longest = min(FIRST_SLICE * 5 * SLICE_JOBS // max(lately, 1), LONGEST_SLICE)
    for until, rows in _slices(accounting, start, now, longest):
        if until == now:
            rows += accounting.unfinished(now)
        with session.transaction() as bulk:
            ledger = _store(bulk, cluster, rows)
            if until == now:
                bulk.connection.execute(ACCOUNTING["note_backfilled"], [None, None, ledger.cluster_id])
            elif accounting.sees_all_jobs and not accounting.unreadable:
                bulk.connection.execute(ACCOUNTING["note_backfilled"], [first, until, ledger.cluster_id])
        counts += ledger.counts
        reached(until)
    return counts


def _store(bulk: Bulk, cluster: str, rows: list[Accounted]) -> Ledger:
    ledger = Ledger(bulk, cluster)
    for batch in batches(rows):
        ledger.changes(batch).write()
    return ledger


def _slices(
    accounting: Accounting, since: int, end: int, longest: int = LONGEST_SLICE
) -> Iterator[tuple[int, list[Accounted]]]:
    """Gives the runs of a period slice by slice. Each slice's length follows from how full the last was."""
    length = FIRST_SLICE
    while since < end:
        until = min(since + length, end)
        try:
            rows = accounting.ended(since, until)
        except (TooMuchAsked, SlurmStrained) as error:
            # A time-out or a failure may also come of asking for too much, but hardly of one short slice.
            if until - since <= (SHORTEST_SLICE if isinstance(error, TooMuchAsked) else FIRST_SLICE):
                raise
            length = longest = max((until - since) // 4, SHORTEST_SLICE)
            continue
        yield until, rows
        fitting = length * SLICE_JOBS // max(len(rows), 1)
        since, length = until, max(min(fitting, 2 * length, longest), SHORTEST_SLICE)
