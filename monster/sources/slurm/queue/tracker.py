"""Chooses, poll by poll, between a full /jobs and fetching only the jobs that changed."""

import contextlib
import math
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import structlog

from monster.errors import SlurmError
from monster.records import Node, ReportedJob
from monster.sources.slurm.api import Api
from monster.sources.slurm.client import SlurmUnreachable
from monster.sources.slurm.diag import Diag
from monster.sources.slurm.queue.audits import NodeAudit
from monster.sources.slurm.queue.costs import Costs
from monster.sources.slurm.queue.known import JobReply, KnownJobs
from monster.sources.slurm.queue.listing import read_listing
from monster.sources.slurm.reader import RecordReader, require_mostly_readable
from monster.sources.slurm.replies import NotOffered

# One request is with slurmctld while another is being read. More would only crowd its locks.
_PARALLEL_REQUESTS = 2
# Slurm's default, in seconds, for how long it lists a finished job.
_MIN_JOB_AGE = 300
_FIRST_VERSION_WITH_LISTING = 40
# slurmrestd answers 404 to /job/ID from this id on, which takes in every job of a federation.
_FIRST_REFUSED_ID = 2**26 - 1

log = structlog.get_logger()


class FullFetchIsCheaper(Exception):
    """A full reply would cost less than going on."""


class NotGivenById(SlurmError):
    """Slurm lists a job that it does not give by id. Only a full reply can tell whether the job is there."""


class QueueTracker:
    def __init__(
        self, api: Api, reader: RecordReader[ReportedJob, int | None], interval: int, max_staleness: int
    ) -> None:
        self._api, self._reader = api, reader
        self._interval, self._max_staleness = interval, max_staleness
        self._known = KnownJobs()
        self._costs = Costs()
        self._node_audit = NodeAudit()
        self._last_poll = -math.inf
        self._just_fetched: set[int] = set()
        self._refreshing = False
        self._suspend_requests = 0

    def poll(self, now: int, diag: Diag | None, nodes: Callable[[], Mapping[str, Node]]) -> JobReply:
        """Gives all the jobs. `nodes` waits for this poll's /nodes, which is asked for meanwhile."""
        reply = None
        if diag and self._known.starts.is_comparable(diag.counters) and self._may_list(now):
            try:
                reply = self._read_changes(now, diag, nodes)
            except SlurmUnreachable:
                raise
            except (FullFetchIsCheaper, SlurmError) as error:
                log.debug("reading the whole queue instead", reason=repr(error))
            self._costs.attempted(paid_off=reply is not None)
        self._refreshing = reply is not None
        if reply is None:
            # Its cost is not worth paying if the poll has already failed.
            nodes()
            reply = self._read_all(now, diag)
        self._last_poll = now
        self._suspend_requests = diag.suspend_requests if diag else 0
        self._reader.remember(reply.entries.values())
        return reply

    def read_times(self) -> tuple[int, dict[int, int]]:
        """When the whole queue was last read, and when each job was that has been read at another time."""
        return self._known.full_time, self._known.details_times()

    def refresh(self, now: int) -> None:
        """Between polls, fetches just enough of the stalest jobs that no poll will have to."""
        if not (self._refreshing and self._costs.refreshes_by_id()):
            return
        by_age = sorted(self._known.fetch_times().items(), key=lambda item: item[1])
        # The n stalest jobs must all be fetched within the polls that the nth has left.
        quota = max(
            (rank / self._polls_left(fetched, now) for rank, (_, fetched) in enumerate(by_age, 1)), default=0
        )
        self._just_fetched = set()
        try:
            self._fetch([job_id for job_id, _ in by_age[: math.ceil(quota)]], now, self._interval / 2)
        except (FullFetchIsCheaper, SlurmError) as error:
            log.debug("the refresh is left to the next poll", reason=str(error))

    def _polls_left(self, fetched: int, now: int) -> int:
        """Counts the polls until a job is too stale. What is fetched after one is stored by the next."""
        return max((fetched + self._max_staleness - now) // self._interval, 1)

    def _may_list(self, now: int) -> bool:
        """Whether the listing of states is offered, can be trusted, and is worth its cost."""
        return (
            self._api.discover() >= _FIRST_VERSION_WITH_LISTING
            and self._max_staleness >= 3 * self._interval
            # After a longer pause, an id may belong to another job in the same state.
            and 0 <= now - self._last_poll <= max(_MIN_JOB_AGE, 2 * self._interval)
            and max(self._known.entries, default=0) < _FIRST_REFUSED_ID
            and self._costs.worth_listing(len(self._known.entries), self._known.listing_size())
        )

    def _read_all(self, now: int, diag: Diag | None) -> JobReply:
        began = time.monotonic()
        reply = self._api.get("jobs", self._reader.read)
        self._costs.measured_full(time.monotonic() - began, len(reply.entries))
        require_mostly_readable(reply, "jobs")
        self._known.replace(reply, now)
        self._known.starts.take_baseline(diag.counters if diag else None, restart=True)
        self._node_audit = NodeAudit()
        # Those without an id are not among the known jobs.
        return replace(self._known.reply(), rejections=reply.rejections)

    def _read_changes(self, now: int, diag: Diag, nodes: Callable[[], Mapping[str, Node]]) -> JobReply:
        """Fetches by id the jobs that have changed or may have. Raises FullFetchIsCheaper if too many."""
        known, counter, began = self._known, diag.counters, time.monotonic()
        tasks = known.tasks()
        listing = self._api.get("jobs/state/", lambda response: read_listing(response, tasks))
        self._costs.measured_listing(time.monotonic() - began, sum(count for _, count in listing.values()))
        deadline = began + self._costs.full(len(listing))
        self._just_fetched = set()

        def fetch(job_ids: Collection[int]) -> None:
            self._fetch(job_ids, now, deadline - time.monotonic())

        def unfinished(test: Callable[[ReportedJob], object]) -> set[int]:
            return {job.run.job_id for job in known.jobs() if job.run.end_time is None and test(job)}

        changed_ids = known.changed_ids(listing)
        fetch(
            changed_ids
            | {
                job_id
                for job_id, fetched in known.fetch_times().items()
                if now - fetched >= self._max_staleness
            }
            # One that was suspended before may be suspended and resumed again unseen.
            | unfinished(lambda job: job.run.suspend_time)
        )
        known.ignore_mismatch(changed_ids, listing)
        if diag.suspend_requests != self._suspend_requests:
            fetch(unfinished(lambda job: job.grants))
        fetch(self._node_audit.suspects(nodes(), known.jobs()))
        # The likeliest first: scrontab's jobs are requeued after every run.
        for likely in (lambda job: job.run.restarts, lambda job: job.grants, lambda job: True):
            if known.starts.has_missed_starts(counter):
                fetch(unfinished(likely))
        if known.starts.has_missed_starts(counter):
            raise FullFetchIsCheaper
        known.starts.take_baseline(counter, restart=False)
        self._node_audit.take_baseline(nodes(), known.jobs())
        reply = known.reply()
        require_mostly_readable(reply, "jobs")
        return reply

    def _fetch(self, job_ids: Collection[int], now: int, seconds: float) -> None:
        """Fetches these jobs by id. Raises FullFetchIsCheaper if that takes more than `seconds`."""
        # In order, because an array's own id comes before those of the tasks that it brings.
        wanted = sorted(set(job_ids) - self._just_fetched)
        if not wanted:
            return
        if self._costs.requests(len(wanted), self._known.reply_size(wanted)) > seconds:
            raise FullFetchIsCheaper
        began, requests, records = time.monotonic(), 0, 0
        pool = ThreadPoolExecutor(_PARALLEL_REQUESTS)
        try:
            for job_id, reply in zip(wanted, pool.map(self._fetch_one, wanted), strict=True):
                if reply is not None:
                    self._known.update(job_id, reply, now)
                    requests, records = requests + 1, records + len(reply.entries)
                # Under a rate limit, slurmrestd only gets slow.
                if time.monotonic() - began > seconds:
                    raise FullFetchIsCheaper
        finally:
            pool.shutdown(cancel_futures=True)
            self._costs.measured_requests(time.monotonic() - began, requests, records)

    def _fetch_one(self, job_id: int) -> JobReply | None:
        if job_id in self._just_fetched:
            return None
        reply = None
        with contextlib.suppress(NotOffered):
            reply = self._api.get(f"job/{job_id}", self._reader.read)
        if not reply or not (reply.entries or any(each.identity for each in reply.rejections)):
            raise NotGivenById(f"job {job_id} is listed, but is not given by its id")
        self._just_fetched.update(reply.entries, [job_id])
        return reply
