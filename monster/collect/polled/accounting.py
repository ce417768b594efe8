"""slurmdbd as a source: what ended runs used, and the runs that no poll of slurmctld saw."""

import math
import time
from collections.abc import Iterator

import structlog
from msgspec.structs import replace

from monster.collect.loading import store_rows
from monster.collect.polling import Clock, NothingToRead
from monster.collect.source import Source
from monster.records import Accounted, AccountingPoll
from monster.settings import Settings
from monster.sources.accounting.remote import Accounting
from monster.sources.accounting.slices import OVERLAP_SECONDS, SLICE_JOBS, ended_in_slices
from monster.sources.slurm.replies import NotOffered
from monster.store.accounting import progress
from monster.store.accounting.progress import LackingRun, Progress
from monster.store.bulk import Bulk
from monster.store.poll_log import Writer
from monster.store.session import Session

# Runs that still lack their accounting are asked for by id: those of the last day in every round, and
# all once a day, a page a round. Some never get any, such as a pending array's tasks that were cancelled.
_DAY = 86_400
_LACKING_RUNS_PER_PAGE = 1000
# Keeps a request's address within what slurmrestd and proxies accept.
_IDS_PER_REQUEST = 100

# What one request gave, and the time up to which accounting is complete with it, if that has moved.
_Answer = tuple[list[Accounted], int | None]

log = structlog.get_logger()


class AccountingSource(Source[AccountingPoll]):
    """Each round reads up to the last poll of slurmctld, so that the polls have seen these endings first.

    A round is one poll or, where it has much to catch up with, several in a row.
    """

    name = "accounting"
    poll_type = AccountingPoll
    follows_slurm = True
    loss = "jobs get no measured usage while accounting cannot be read"

    def __init__(self, settings: Settings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._accounting = Accounting(settings.slurm)
        self.address = settings.slurm.url or ""
        # The rest of the round under way, and the time up to which its polls have made accounting complete.
        self._round: Iterator[_Answer] | None = None
        self._complete_until = 0
        # How far this process has read, also where what slurmdbd gave may not have been all.
        self._read_until = 0
        # When the last search for runs that lack accounting began, and the run that it has come to.
        self._search_began = -math.inf
        self._searched_to: LackingRun | None = None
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
        answers, self._round = self._round or self._new_round(blank.cluster), None
        since = self._complete_until
        rows: list[Accounted] = []
        try:
            for found, complete_until in answers:
                rows += found
                self._complete_until = complete_until or self._complete_until
                if len(rows) >= SLICE_JOBS:
                    self._round = answers
                    break
        except NotOffered as error:
            if not self._said_not_offered:
                log.warning(self.loss, error=str(error))
            self._said_not_offered = True
            raise NothingToRead from None
        except Exception:
            # What the failed poll had read is not stored, so the next must read it again.
            self._read_until = 0
            raise
        return replace(blank, rows=tuple(rows), complete=(since, self._complete_until))

    def store(self, bulk: Bulk, cluster_id: int, poll: AccountingPoll) -> None:
        assert poll.cluster
        if poll.rows:
            store_rows(bulk, poll.cluster, poll.rows)
        if poll.complete:
            progress.note_complete(bulk, cluster_id, *poll.complete)

    def close(self) -> None:
        self._accounting.close()

    def _new_round(self, cluster: str) -> Iterator[_Answer]:
        with self._session.transaction() as bulk:
            stored = progress.read_progress(bulk, cluster)
        if stored is None:
            raise NothingToRead
        self._complete_until = stored.complete_until
        return self._ask(cluster, stored)

    def _ask(self, cluster: str, stored: Progress) -> Iterator[_Answer]:
        given: set[tuple[int, int]] = set()
        for rows, complete_until in self._ask_for_period(stored):
            given.update(row.run.key for row in rows if (row.run.end_time or 0) > stored.last_poll - _DAY)
            yield rows, complete_until
        recent = self._lacking(cluster, stored.last_poll - _DAY, LackingRun(stored.last_poll + _DAY, 0, 0))
        recent = [run for run in recent if (run.job_id, run.submit_time) not in given]
        yield from self._ask_by_id(recent + self._next_page(cluster, stored.last_poll), stored.last_poll)
        if recent and stored.delivered_until == stored.last_poll:
            self._report_hidden_jobs(stored.last_poll)

    def _ask_for_period(self, stored: Progress) -> Iterator[_Answer]:
        """Calls a time complete only if slurmctld had handed over all before it, and no job is hidden."""
        accounting, since = self._accounting, stored.complete_until
        if self._read_until > since and not (stored.delivered_until > since and accounting.sees_all_jobs):
            # Reading that again would make it no more certain.
            since = self._read_until
        for until, rows in ended_in_slices(accounting, since - OVERLAP_SECONDS, stored.last_poll):
            self._read_until = until
            certain = since == stored.complete_until and accounting.sees_all_jobs
            yield rows, max(min(until, stored.delivered_until), since) if certain else None

    def _next_page(self, cluster: str, last_poll: int) -> list[LackingRun]:
        """Goes on with the daily search through the older runs, from the newest to the oldest."""
        if self._searched_to is None and time.monotonic() > self._search_began + _DAY:
            self._search_began, self._searched_to = time.monotonic(), LackingRun(last_poll - _DAY, 0, 0)
        page = self._lacking(cluster, 0, self._searched_to) if self._searched_to else []
        self._searched_to = page[-1] if len(page) == _LACKING_RUNS_PER_PAGE else None
        return page

    def _lacking(self, cluster: str, since: int, before: LackingRun) -> list[LackingRun]:
        with self._session.transaction() as bulk:
            return progress.lacking_runs(bulk, cluster, since, before, _LACKING_RUNS_PER_PAGE)

    def _ask_by_id(self, runs: list[LackingRun], last_poll: int) -> Iterator[_Answer]:
        for first in range(0, len(runs), _IDS_PER_REQUEST):
            some = runs[first : first + _IDS_PER_REQUEST]
            since = min(run.submit_time for run in some) - 1
            until = max(last_poll, *(run.end_time for run in some)) + 1
            yield self._accounting.ended(since, until, sorted({run.job_id for run in some})), None

    def _report_hidden_jobs(self, now: int) -> None:
        if not self._said_hidden and (reason := self._accounting.why_jobs_seem_hidden(now)):
            self._said_hidden = True
            log.error("other users' jobs get no measured usage", error=reason)
