"""Reads replies of /slurmdb/vN/jobs, in every version. `sacct --json` prints the same."""

import re
from collections.abc import Callable, Sequence

import msgspec

from monster.errors import SlurmError
from monster.records import AccountingRow, Rejection
from monster.sources.accounting.runs.time_checks import REPLY_LEAD_SECONDS, latest_time
from monster.sources.accounting.slurmdbd.job_payload import AccountingJobPayload
from monster.sources.slurm.client import Response
from monster.sources.slurm.replies import Splitter
from monster.sources.slurm.values import storable, why_unreadable


def read_slurmdb(response: Response) -> list[AccountingRow | Rejection]:
    """Gives the records of a reply. Raises SlurmError for an error, even with status 200 or some jobs."""
    records: list[AccountingRow | Rejection] = []
    stream_slurmdb(response, records.extend, latest_time(REPLY_LEAD_SECONDS))
    return records


def stream_slurmdb(
    response: Response, take: Callable[[Sequence[AccountingRow | Rejection]], None], latest: int
) -> None:
    """Hands a reply's records to `take` in batches. A job with a time after `latest` is rejected.

    If this raises, `take` was not given the whole reply.
    """
    envelope = Splitter("jobs", msgspec.Raw).split(
        response, lambda raws: take([_record(raw, latest) for raw in raws])
    )
    if envelope.errors:
        raise SlurmError(f"{response.path} is incomplete ({envelope.errors[0]}). Check slurmdbd's log.")


def _record(raw: msgspec.Raw, latest: int) -> AccountingRow | Rejection:
    text = bytes(raw).decode(errors="replace")
    try:
        return AccountingJobPayload.model_validate_json(text).record(latest)
    except ValueError as error:
        reason = why_unreadable(error)
    # The ids of its array, its components and its steps are in objects of their own.
    own_id = re.search(r'"job_id"\s*:\s*(\d{1,10})\s*,\s*"name"', text)
    return Rejection("accounting", own_id[1] if own_id else None, reason, storable(text[:500]))
