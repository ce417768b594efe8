"""How many jobs Slurm has, without fetching them."""

import contextlib

from pydantic import AliasPath, Field

from monster.errors import SlurmError
from monster.settings import SlurmSettings
from monster.sources.slurm.api import Api
from monster.sources.slurm.client import Client, Response
from monster.sources.slurm.replies import start_of
from monster.sources.slurm.values import Integer, Payload

_MAX_BYTES = 64 * 2**20


class JobCounts(Payload):
    pending: Integer = Field(validation_alias=AliasPath("statistics", "jobs_pending"))
    running: Integer = Field(validation_alias=AliasPath("statistics", "jobs_running"))


def queue_size(settings: SlurmSettings, api_version: str | None) -> int | None:
    """The pending and running jobs by /diag, which counts them twice a minute. None if it does not say."""
    try:
        with contextlib.closing(Client(settings)) as client:
            counts = Api(client, api_version).get("diag", _read_counts)
    except (SlurmError, ValueError):
        return None
    return counts.pending + counts.running


def _read_counts(response: Response) -> JobCounts:
    return JobCounts.model_validate_json(start_of(response, _MAX_BYTES).decode(errors="replace"))
