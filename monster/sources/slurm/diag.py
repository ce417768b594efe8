"""Reads /diag, which gives slurmctld's own counters."""

import contextlib
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, OnErrorOmit

from monster.errors import SlurmError
from monster.records import Diagnostics
from monster.sources.slurm.client import Response
from monster.sources.slurm.replies import start_of
from monster.sources.slurm.salvage import Salvager
from monster.sources.slurm.values import Integer, Number, Payload, Text, Time

_MAX_BYTES = 64 * 2**20


class Diag(NamedTuple):
    counters: Diagnostics
    # How often `scontrol suspend` or `scontrol resume` was run.
    suspend_requests: int


def _listed(value: Any) -> Any:
    """Takes anything but a list as empty, since this one is not worth losing the counters for."""
    return value if isinstance(value, list) else []


class Requests(Payload):
    message_type: Text = None
    count: Number = None


class Statistics(Payload):
    req_time: Time
    req_time_start: Time
    jobs_started: Integer
    server_thread_count: Number = None
    agent_queue_size: Number = None
    dbd_agent_queue_size: Number = None
    schedule_cycle_last: Number = None
    schedule_cycle_mean: Number = None
    schedule_cycle_per_minute: Number = None
    bf_cycle_last: Number = None
    bf_cycle_mean: Number = None
    bf_depth_mean: Number = None
    bf_backfilled_jobs: Number = None
    bf_last_backfilled_jobs: Number = None
    bf_backfilled_het_jobs: Number = None
    rpcs_by_message_type: Annotated[tuple[OnErrorOmit[Requests], ...], BeforeValidator(_listed)] = ()


class DiagPayload(Payload):
    statistics: Statistics


_ESSENTIAL = [("statistics", name) for name in ("req_time", "req_time_start", "jobs_started")]


def read_diag(response: Response) -> Diag:
    given, text = None, start_of(response, _MAX_BYTES).decode(errors="replace")
    with contextlib.suppress(ValueError):
        given = Salvager(DiagPayload.model_validate_json, _ESSENTIAL).read(text)[0].statistics
    if response.status != 200 or given is None or not given.req_time:
        raise SlurmError(f"{response.path} answered {response.status}, without slurmctld's counters")
    counters = Diagnostics(
        slurm_time=given.req_time,
        counting_since=given.req_time_start or 0,
        jobs_started=given.jobs_started,
        threads=given.server_thread_count,
        agent_queue=given.agent_queue_size,
        dbd_queue=given.dbd_agent_queue_size,
        last_cycle_microseconds=given.schedule_cycle_last,
        mean_cycle_microseconds=given.schedule_cycle_mean,
        cycles_per_minute=given.schedule_cycle_per_minute,
        last_backfill_microseconds=given.bf_cycle_last,
        mean_backfill_microseconds=given.bf_cycle_mean,
        mean_backfill_depth=given.bf_depth_mean,
        backfilled_since_start=given.bf_backfilled_jobs,
        backfilled_since_reset=given.bf_last_backfilled_jobs,
        backfilled_components=given.bf_backfilled_het_jobs,
    )
    requests = {each.message_type: each.count for each in given.rpcs_by_message_type}
    return Diag(counters, requests.get("REQUEST_SUSPEND") or 0)
