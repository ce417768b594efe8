"""Asks slurmdbd for jobs, through slurmrestd's /slurmdb."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from urllib.parse import urlencode

import structlog

from monster.records import AccountingRow, Rejection
from monster.settings import SlurmSettings
from monster.sources.accounting.slurmdbd.replies import read_slurmdb
from monster.sources.accounting.slurmdbd.visibility import JobVisibility
from monster.sources.slurm.api import Api
from monster.sources.slurm.client import Client
from monster.sources.slurm.private_data import OrdinaryUser
from monster.sources.slurm.replies import NotOffered, TooMuchAsked
from monster.sources.slurm.states import FINAL_JOB_STATES

_FINAL = sorted(FINAL_JOB_STATES)
_ENDED_OTHERWISE = ("REQUEUED", "RESIZING", "REVOKED")
# From this version of the API on, a query may repeat a parameter, and may name the states above.
_FULL_QUERIES_VERSION = 40
# How far back to look for a job of another user: from a quarter of an hour to a year.
_LOOK_BACK_SECONDS = [900 * 2**doublings for doublings in range(16)]

log = structlog.get_logger()


class SlurmdbdClient:
    """Asks slurmdbd for runs. It has a connection of its own, so that no poll of slurmctld waits for it."""

    def __init__(self, settings: SlurmSettings) -> None:
        self._client = Client(settings)
        self.url = self._client.url
        self._api = Api(self._client, settings.api_version)
        self._visibility = JobVisibility(self._api, self._client.tokens)
        # The ids of the jobs whose records could not be read. None stands for those without an id.
        self.unreadable: set[str | None] = set()

    def ended(self, since: int, until: int, job_ids: Collection[int] = ()) -> list[AccountingRow]:
        """Gives the runs that ended in a period: all, or those of some jobs.

        Without states, the whole queue would come too, and jobs that were never eligible would not.
        """
        if self._api.discover() >= _FULL_QUERIES_VERSION:
            return self._runs(since, until, [*_FINAL, *_ENDED_OTHERWISE], job_ids)
        rows = self._runs(since, until, [], job_ids)
        earlier_runs = [row for row in rows if row.run.state in _ENDED_OTHERWISE]
        return self._runs(since, until, _FINAL, job_ids) + earlier_runs

    def unfinished(self, now: int) -> list[AccountingRow]:
        """Gives the runs that are running or suspended."""
        return self._runs(now - 1, now, ["RUNNING", "SUSPENDED"])

    def take_unreadable(self) -> set[str | None]:
        """Gives `unreadable`, and empties it for the requests to come."""
        taken, self.unreadable = self.unreadable, set()
        return taken

    @property
    def sees_all_jobs(self) -> bool:
        """Says whether there is evidence by now that PrivateData hides no jobs."""
        return self._visibility.sees_all_jobs

    @property
    def ordinary_user(self) -> OrdinaryUser | None:
        """Gives who is asking, unless that is root, an operator or not known."""
        return self._visibility.ordinary_user

    def why_jobs_seem_hidden(self, now: int) -> str | None:
        """Looks for a job of another user, and gives the cause and the remedy if slurmdbd shows none."""
        with contextlib.suppress(TooMuchAsked):
            for since, until in _periods_before(now):
                if self.sees_all_jobs:
                    break
                self._request(since, until)
        return None if self.sees_all_jobs else self._visibility.explanation()

    def close(self) -> None:
        self._client.close()

    def _runs(
        self, since: int, until: int, states: Sequence[str], job_ids: Collection[int] = ()
    ) -> list[AccountingRow]:
        """Gives the records that can be read, and notes the others."""
        rows, rejections = self._request(since, until, states, job_ids)
        if rejections:
            self.unreadable.update(each.identity for each in rejections)
            log.warning(
                "accounting records cannot be read",
                count=len(rejections),
                job=rejections[0].identity,
                first=rejections[0].reason,
            )
        return rows

    def _request(
        self, since: int, until: int, states: Sequence[str] = (), job_ids: Collection[int] = ()
    ) -> tuple[list[AccountingRow], list[Rejection]]:
        # Any flag would turn off the defaults: every run of a job, with its times not cut to the window.
        query = {"start_time": [f"uts{since}"], "end_time": [f"uts{until}"]}
        for name, values in (("state", list(states)), ("step", list(map(str, job_ids)))):
            if values:
                query[name] = values if self._api.discover() >= _FULL_QUERIES_VERSION else [",".join(values)]
        try:
            records = self._api.get(f"jobs?{urlencode(query, doseq=True)}", read_slurmdb, "slurmdb")
        except NotOffered:
            if self._api.rediscover():
                return self._request(since, until, states, job_ids)
            raise NotOffered(
                f"{self._client.url} does not offer /slurmdb. Load slurmrestd's slurmdbd plugin, "
                "or use 'monster import' on sacct's output."
            ) from None
        rows = [each for each in records if isinstance(each, AccountingRow)]
        self._visibility.observe(rows)
        return rows, [each for each in records if isinstance(each, Rejection)]


def _periods_before(now: int) -> Iterator[tuple[int, int]]:
    """Gives adjoining periods that reach ever further into the past."""
    until = now
    for seconds in _LOOK_BACK_SECONDS:
        yield now - seconds, until
        until = now - seconds
