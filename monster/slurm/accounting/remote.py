"""Asks slurmdbd for jobs, through slurmrestd's /slurmdb."""

from urllib.parse import urlencode

import structlog

from monster.records import Accounted
from monster.settings import SlurmSettings
from monster.slurm.accounting.slurmdb import read_slurmdb
from monster.slurm.api import Api
from monster.slurm.client import Client
from monster.slurm.replies import NotOffered
from monster.slurm.states import FINAL_JOB_STATES

_FINAL = sorted(FINAL_JOB_STATES)

log = structlog.get_logger()


class Accounting:
    """Has a connection of its own, so that no poll waits for it."""

    def __init__(self, settings: SlurmSettings) -> None:
        self._client = Client(settings)
        self._api = Api(self._client, settings.api_version)

    def ended(self, since: int, until: int) -> list[Accounted]:
        """Without states, the whole queue would come too, and jobs that were never eligible would not."""
        if self._api.discover() >= 40:
            return self._jobs(since, until, [*_FINAL, "REQUEUED", "RESIZING"])
        # Older versions cannot ask for these two states.
        earlier_runs = [
            row for row in self._jobs(since, until, []) if row.run.state in ("REQUEUED", "RESIZING")
        ]
        return self._jobs(since, until, _FINAL) + earlier_runs

    def unfinished(self, now: int) -> list[Accounted]:
        return self._jobs(now - 1, now, ["RUNNING", "SUSPENDED"])

    def close(self) -> None:
        self._client.close()

    def _jobs(self, since: int, until: int, states: list[str]) -> list[Accounted]:
        # Any flag would turn off the defaults: every run of a job, with its times not cut to the window.
        window = {"start_time": f"uts{since}", "end_time": f"uts{until}"}
        state = states if self._api.discover() >= 40 or not states else ",".join(states)
        query = urlencode(window | {"state": state}, doseq=True)
        try:
            found = self._api.get(f"jobs?{query}", read_slurmdb, "slurmdb")
        except NotOffered:
            if self._api.rediscover():
                return self._jobs(since, until, states)
            raise NotOffered(
                f"{self._client.url} does not offer /slurmdb. Load slurmrestd's slurmdbd plugin, "
                "or use 'monster import' on sacct's output."
            ) from None
        rows = [row for row in found if isinstance(row, Accounted)]
        if bad := [row for row in found if not isinstance(row, Accounted)]:
            log.warning(
                "accounting records cannot be read", count=len(bad), job=bad[0].identity, first=bad[0].reason
            )
        return rows
