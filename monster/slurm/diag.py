"""/diag: slurmctld's own counters."""

from pydantic import AliasPath, Field, ValidationError

from monster.errors import SlurmError
from monster.slurm.client import Response
from monster.slurm.replies import start_of
from monster.slurm.values import Integer, Payload

_MAX_BYTES = 64 * 2**20


class StartCounter(Payload):
    """How many jobs slurmctld had started at `time`. It starts again from 0 at midnight and on a restart."""

    starts: Integer = Field(validation_alias=AliasPath("statistics", "jobs_started"))
    time: Integer = Field(validation_alias=AliasPath("statistics", "req_time"))
    since: Integer = Field(validation_alias=AliasPath("statistics", "req_time_start"))


def read_start_counter(response: Response) -> StartCounter:
    try:
        return StartCounter.model_validate_json(start_of(response, _MAX_BYTES).decode(errors="replace"))
    except ValidationError:
        raise SlurmError(
            f"{response.path} answered {response.status}, without slurmctld's counters"
        ) from None
