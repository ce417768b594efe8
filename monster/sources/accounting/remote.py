"""Asks slurmdbd for jobs, through slurmrestd's /slurmdb."""

import contextlib
import functools
from collections.abc import Collection, Sequence
from urllib.parse import quote, urlencode

import structlog

from monster.records import Accounted
from monster.settings import SlurmSettings
from monster.sources.accounting.slurmdb import read_slurmdb
from monster.sources.slurm.api import Api
from monster.sources.slurm.client import Client, Response
from monster.sources.slurm.private_data import BECOME_OPERATOR, OrdinaryUser, UserPayload, UsersPayload
from monster.sources.slurm.replies import NotOffered, TooMuchAsked, start_of
from monster.sources.slurm.states import FINAL_JOB_STATES

_FINAL = sorted(FINAL_JOB_STATES)
_ENDED_OTHERWISE = ("REQUEUED", "RESIZING", "REVOKED")
_MAX_USER_BYTES = 2**22
# How far back to look for a job of another user: from a quarter of an hour to a year.
_LOOK_BACK_SECONDS = [900 * 2**doublings for doublings in range(16)]

log = structlog.get_logger()


class Accounting:
    """Has a connection of its own, so that no poll waits for it."""

    def __init__(self, settings: SlurmSettings) -> None:
        self._client = Client(settings)
        self._api = Api(self._client, settings.api_version)
        self._saw_other_users = False
        # The ids of the jobs whose records could not be read. None stands for those without an id.
        self.unreadable: set[str | None] = set()

    def ended(self, since: int, until: int, job_ids: Collection[int] = ()) -> list[Accounted]:
        """The runs that ended in a period: all, or those of some jobs.

        Without states, the whole queue would come too, and jobs that were never eligible would not.
        """
        if self._api.discover() >= 40:
            return self._jobs(since, until, [*_FINAL, *_ENDED_OTHERWISE], job_ids)
        # Older versions cannot ask for these states.
        rows = self._jobs(since, until, [], job_ids)
        earlier_runs = [row for row in rows if row.run.state in _ENDED_OTHERWISE]
        return self._jobs(since, until, _FINAL, job_ids) + earlier_runs

    def unfinished(self, now: int) -> list[Accounted]:
        return self._jobs(now - 1, now, ["RUNNING", "SUSPENDED"])

    @property
    def sees_all_jobs(self) -> bool:
        """Whether it is certain by now that PrivateData hides nothing, which slurmdbd would not say."""
        return self._saw_other_users or self.ordinary_user is None

    @functools.cached_property
    def ordinary_user(self) -> OrdinaryUser | None:
        """Who is asking, unless that is root, an operator or not known."""
        name = self._client.tokens.headers().get("X-SLURM-USER-NAME")
        if name is None or name == "root":
            return None
        return self._api.get(f"user/{quote(name, safe='')}?with_coords=true", _user, "slurmdb").as_ordinary(
            name
        )

    def why_jobs_seem_hidden(self, now: int) -> str | None:
        """Looks for a job of another user, and gives the cause and the remedy if slurmdbd shows none."""
        with contextlib.suppress(TooMuchAsked):
            for seconds in _LOOK_BACK_SECONDS:
                if not self.sees_all_jobs:
                    self._jobs(now - seconds, now - seconds // 2 if seconds > 900 else now, [])
        if self.sees_all_jobs or not (user := self.ordinary_user):
            return None
        return (
            f"slurmdbd shows {user.name} no job of another user. Unless there is none, PrivateData=jobs in "
            f"slurmdbd.conf hides them, so {BECOME_OPERATOR}"
        )

    def close(self) -> None:
        self._client.close()

    def _jobs(
        self, since: int, until: int, states: Sequence[str], job_ids: Collection[int] = ()
    ) -> list[Accounted]:
        # Any flag would turn off the defaults: every run of a job, with its times not cut to the window.
        query = {"start_time": [f"uts{since}"], "end_time": [f"uts{until}"]}
        for name, values in (("state", list(states)), ("step", list(map(str, job_ids)))):
            if values:
                query[name] = values if self._api.discover() >= 40 else [",".join(values)]
        try:
            found = self._api.get(f"jobs?{urlencode(query, doseq=True)}", read_slurmdb, "slurmdb")
        except NotOffered:
            if self._api.rediscover():
                return self._jobs(since, until, states, job_ids)
            raise NotOffered(
                f"{self._client.url} does not offer /slurmdb. Load slurmrestd's slurmdbd plugin, "
                "or use 'monster import' on sacct's output."
            ) from None
        rows = [row for row in found if isinstance(row, Accounted)]
        if bad := [row for row in found if not isinstance(row, Accounted)]:
            self.unreadable.update(each.identity for each in bad)
            log.warning(
                "accounting records cannot be read", count=len(bad), job=bad[0].identity, first=bad[0].reason
            )
        if not self._saw_other_users and (user := self.ordinary_user):
            self._saw_other_users = not all(user.always_sees(row.run) for row in rows)
        return rows


def _user(response: Response) -> UserPayload:
    """A user whom slurmdbd does not know, or does not show, has no privileges."""
    with contextlib.suppress(ValueError, IndexError):
        return UsersPayload.model_validate_json(start_of(response, _MAX_USER_BYTES)).users[0]
    return UserPayload()
