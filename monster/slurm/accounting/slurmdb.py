"""Replies of /slurmdb/vN/jobs, in every version. `sacct --json` prints the same."""

import re
from collections.abc import Callable, Sequence

import msgspec

from monster.errors import SlurmError
from monster.records import Accounted, Rejection
from monster.slurm.accounting.slurmdb_job import JobPayload
from monster.slurm.client import Response
from monster.slurm.replies import Splitter
from monster.slurm.values import storable, why_unreadable


def read_slurmdb(response: Response) -> list[Accounted | Rejection]:
    """Raises SlurmError for an error reply, even one with status 200 or with some jobs."""
    records: list[Accounted | Rejection] = []
    stream_slurmdb(response, records.extend)
    return records


def stream_slurmdb(response: Response, take: Callable[[Sequence[Accounted | Rejection]], None]) -> None:
    """If this raises, what `take` was given is not the whole reply."""
    envelope = Splitter("jobs", msgspec.Raw).split(response, lambda raws: take([*map(_record, raws)]))
    if envelope.errors:
        raise SlurmError(f"{response.path} is incomplete ({envelope.errors[0]}). Check slurmdbd's log.")


def _record(raw: msgspec.Raw) -> Accounted | Rejection:
    text = bytes(raw).decode(errors="replace")
    try:
        return JobPayload.model_validate_json(text).record()
    except ValueError as error:
        reason = why_unreadable(error)
    # The ids of its array, its components and its steps are in objects of their own.
    own_id = re.search(r'"job_id"\s*:\s*(\d{1,10})\s*,\s*"name"', text)
    return Rejection("accounting", own_id and own_id[1], reason, storable(text[:500]))
