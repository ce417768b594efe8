"""Polls slurmdbd for what ended runs used, and for the runs that no poll of slurmctld saw."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from monster.collect.loading import store_rows
from monster.collect.polling import Clock, NothingToRead
from monster.collect.source import Source
from monster.records import AccountingPoll, AccountingRow, UnreadablePeriod
from monster.settings import Settings
from monster.sources.accounting.slurmdbd.client import SlurmdbdClient
from monster.sources.accounting.slurmdbd.slices import OVERLAP_SECONDS, SLICE_JOBS, ended_in_slices
from monster.sources.slurm.replies import NotOffered
from monster.store.accounting import progress
from monster.store.accounting.progress import AccountingProgress, UnaccountedRun
from monster.store.bulk import Bulk
from monster.store.poll_log import Writer
from monster.store.session import Session

# Runs that still lack their accounting are asked for by id: those of the last day in every round, and
# all once a day, a page a round. Some never get any, such as a pending array's tasks that were cancelled.
_DAY = 86_400
_RUNS_PER_PAGE = 1000
# Keeps a request's address within what slurmrestd and proxies accept.
_IDS_PER_REQUEST = 100
# Periods with unreadable records take turns, so that a round stays short however many there are.
_RETRIES_PER_ROUND = 4

log = structlog.get_logger()


class _Answer(NamedTuple):
    """What one request gave."""

    rows: Sequence[AccountingRow]
    # The time up to which accounting is complete with these rows, if that has moved.
    complete_until: int | None = None
    retried: tuple[UnreadablePeriod, ...] = ()
    unreadable: tuple[UnreadablePeriod, ...] = ()


class AccountingSource(Source[AccountingPoll]):
    """Reads slurmdbd in rounds. A round is one poll or, where it has much to catch up with, several in a row.

    Each round reads up to the last poll of slurmctld, so that the polls have seen these endings first.
    """

    name = "accounting"
    poll_type = AccountingPoll
    follows_slurm = True
    loss = "jobs get no measured usage while accounting cannot be read"

    def __init__(self, settings: Settings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._accounting = SlurmdbdClient(settings.slurm)
        self.address = self._accounting.url
        # The rest of the round under way, and the time up to which its polls have made accounting complete.
        self._round: Iterator[_Answer] | None = None
        self._complete_until = 0
        # How far this process has read, also where what slurmdbd gave may not have been all.
        self._read_until = 0
        # When the last search for runs that lack accounting began, and the run that it has come to.
        self._search_began = -math.inf
        self._searched_to: UnaccountedRun | None = None
        self._said_hidden = self._said_not_offered = False

    @classmethod
    def interval(cls, settings: Settings) -> int:
        return settings.slurm.accounting_interval

    def writer(self, session: Session) -> Writer[AccountingPoll]:
        # What to ask for depends on what is stored.
        self._session = session
        return super().writer(session)

    @property
    def is_behind(self) -> bool:
        return self._round is not None

    def read(self, blank: AccountingPoll) -> AccountingPoll:
        assert blank.cluster
        answers = self._round or self._new_round(blank.cluster)
        self._round = None
        try:
            return self._fill(blank, answers)
        except Exception as error:
            # What the failed poll had read is not stored, so the next must read it again.
            self._read_until = 0
            if not isinstance(error, NotOffered):
                raise
            if not self._said_not_offered:
                log.warning(self.loss, error=str(error))
            self._said_not_offered = True
            raise NothingToRead from None

    def store(self, bulk: Bulk, cluster_id: int, poll: AccountingPoll) -> None:
        assert poll.cluster
        if poll.rows:
            store_rows(bulk, poll.cluster, poll.rows)
        for period in poll.retried:
            progress.forget_unreadable(bulk, cluster_id, period)
        for period in poll.unreadable:
            progress.note_unreadable(bulk, cluster_id, period, poll.time)
        if poll.complete:
            progress.note_complete(bulk, cluster_id, *poll.complete)

    def close(self) -> None:
        self._accounting.close()

    def _fill(self, blank: AccountingPoll, answers: Iterator[_Answer]) -> AccountingPoll:
        """Takes answers until the round ends or the poll is full. The rest is left for the next poll."""
        since = self._complete_until
        rows: list[AccountingRow] = []
        retried: list[UnreadablePeriod] = []
        unreadable: list[UnreadablePeriod] = []
        for answer in answers:
            rows += answer.rows
            retried += answer.retried
            unreadable += answer.unreadable
            self._complete_until = answer.complete_until or self._complete_until
            if len(rows) >= SLICE_JOBS:
                self._round = answers
                break
        return replace(
            blank,
            rows=tuple(rows),
            complete=(since, self._complete_until),
            retried=tuple(retried),
            unreadable=tuple(unreadable),
        )

    def _new_round(self, cluster: str) -> Iterator[_Answer]:
        with self._session.transaction() as bulk:
            stored = progress.read_progress(bulk, cluster)
            to_retry = progress.unreadable_periods(bulk, cluster, _RETRIES_PER_ROUND)
        if stored is None:
            raise NothingToRead
        self._complete_until = stored.complete_until
        return self._ask(cluster, stored, to_retry)

    def _ask(
        self, cluster: str, stored: AccountingProgress, to_retry: list[UnreadablePeriod]
    ) -> Iterator[_Answer]:
        """Makes a round's requests: for unreadable records, the new period, and runs without accounting."""
        # What the last round left here were runs that polls saw, and those are asked for again in any case.
        self._accounting.take_unreadable()
        for period in to_retry:
            rows = self._accounting.ended(period.since, period.until, period.job_ids)
            yield _Answer(
                rows, retried=(period,), unreadable=self._take_unreadable(period.since, period.until)
            )

        day_before, day_after = stored.last_poll - _DAY, stored.last_poll + _DAY
        received: set[tuple[int, int]] = set()
        for answer in self._ask_for_new_period(stored):
            received.update(row.run.key for row in answer.rows if (row.run.end_time or 0) > day_before)
            yield answer

        recent = self._unaccounted_runs(cluster, day_before, before=UnaccountedRun(day_after, 0, 0))
        recent = [run for run in recent if (run.job_id, run.submit_time) not in received]
        older = self._next_page_of_older_runs(cluster, stored.last_poll)
        yield from self._ask_by_id(recent + older, stored.last_poll)
        if recent and stored.delivered_until == stored.last_poll:
            self._report_hidden_jobs(stored.last_poll)

    def _ask_for_new_period(self, stored: AccountingProgress) -> Iterator[_Answer]:
        """Calls a time complete only if slurmctld had handed over all before it, and no job is hidden."""
        accounting, since = self._accounting, stored.complete_until
        if self._read_until > stored.last_poll:
            # The polls have been moved back, since a clock had dated them ahead.
            self._read_until = 0
        if self._read_until > since and not (stored.delivered_until > since and accounting.sees_all_jobs):
            # Reading that again would make it no more certain.
            since = self._read_until
        slice_start = since - OVERLAP_SECONDS
        for until, rows in ended_in_slices(accounting, slice_start, stored.last_poll):
            self._read_until = until
            complete_until = None
            if since == stored.complete_until and accounting.sees_all_jobs:
                complete_until = max(min(until, stored.delivered_until), since)
            yield _Answer(rows, complete_until, unreadable=self._take_unreadable(slice_start, until))
            slice_start = until

    def _take_unreadable(self, since: int, until: int) -> tuple[UnreadablePeriod, ...]:
        """Gives the period of the last request if that had unreadable records, and otherwise nothing."""
        identities = self._accounting.take_unreadable()
        if not identities:
            return ()
        job_ids = sorted(int(each) for each in identities if each)
        if None in identities or len(job_ids) > _IDS_PER_REQUEST:
            job_ids = []
        return (UnreadablePeriod(since, until, tuple(job_ids)),)

    def _next_page_of_older_runs(self, cluster: str, last_poll: int) -> list[UnaccountedRun]:
        """Goes on with the daily search for runs without accounting, from the newest to the oldest."""
        if self._searched_to is None:
            if time.monotonic() <= self._search_began + _DAY:
                return []
            self._search_began = time.monotonic()
            self._searched_to = UnaccountedRun(last_poll - _DAY, 0, 0)
        page = self._unaccounted_runs(cluster, 0, before=self._searched_to)
        self._searched_to = page[-1] if len(page) == _RUNS_PER_PAGE else None
        return page

    def _unaccounted_runs(self, cluster: str, since: int, before: UnaccountedRun) -> list[UnaccountedRun]:
        with self._session.transaction() as bulk:
            return progress.unaccounted_runs(bulk, cluster, since, before, _RUNS_PER_PAGE)

    def _ask_by_id(self, runs: list[UnaccountedRun], last_poll: int) -> Iterator[_Answer]:
        for first in range(0, len(runs), _IDS_PER_REQUEST):
            batch = runs[first : first + _IDS_PER_REQUEST]
            since = min(run.submit_time for run in batch) - 1
            until = max(last_poll, *(run.end_time for run in batch)) + 1
            yield _Answer(self._accounting.ended(since, until, sorted({run.job_id for run in batch})))

    def _report_hidden_jobs(self, now: int) -> None:
        if not self._said_hidden and (reason := self._accounting.why_jobs_seem_hidden(now)):
            self._said_hidden = True
            log.error("other users' jobs get no measured usage", error=reason)
