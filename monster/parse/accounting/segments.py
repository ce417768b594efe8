"""Prepares an accounting row for merging: clamps it, gives it a period and splits it over its nodes."""

import functools
import sys
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from monster.parse.clamp import clamp
from monster.parse.correlate import correlate
from monster.records import NO_NODE, VANISHED, AccountingRow, Allocation, Grant, ReportedJob, Run, Segment
from monster.sources.slurm import hostlists

# OverTimeLimit and suspensions let a job outlast its limit, but not by this much.
_RUNAWAY_SECONDS = 86_400
STALE_PENDING_SECONDS = 30 * 86_400
# What Slurm itself makes of UNLIMITED.
_UNLIMITED_MINUTES = 525_600
_CACHE_SIZE = 4096


class _Totals(NamedTuple):
    """What a run held on all its nodes together. The names are those of Run's fields."""

    cpus: int | None
    memory_mib: int | None
    gpus: int | None
    gpu_models: tuple[str, ...]
    gpu_counts: tuple[int, ...]
    shards: int | None


def make_segment(row: AccountingRow, now: int, clamped: list[str]) -> Segment:
    """Works out what a row's run held on each node, and when. Notes each clamped value in `clamped`.

    An unfinished run that is too old to be still waiting or running gets an estimated end.
    """
    run = clamp(row.run, clamped)
    steps = tuple([clamp(step, clamped) for step in row.steps])
    if run.start_time is None:
        row = replace(row, run=_never_started(run, now), steps=steps)
        return Segment(row, shares={}, since=0, until=0, suspended_seconds=0)
    # Slurm 22.05 may give the row after a resize the job's first start.
    since = max(run.start_time, run.submit_time)
    suspended = row.suspended_seconds
    if run.end_time is None:
        limit = 60 * (run.time_limit_minutes or _UNLIMITED_MINUTES)
        elapsed = min(max(row.elapsed_seconds or 0, 0), limit)
        until = since + elapsed + max(suspended or 0, 0)
        if now > since + limit + _RUNAWAY_SECONDS:
            run = replace(run, state=VANISHED, end_time=until, estimated=True)
    else:
        until = max(run.end_time, since)
        if suspended is None and row.elapsed_seconds is not None:
            suspended = until - since - row.elapsed_seconds
    suspended = min(max(suspended or 0, 0), until - since)
    return Segment(replace(row, run=run, steps=steps), _shares(run), since, until, suspended)


def _never_started(run: Run, now: int) -> Run:
    if run.billing is not None:
        # Only its request has billing units. Nothing is charged for them.
        run = replace(run, billing=None)
    if run.end_time is None and now > run.submit_time + STALE_PENDING_SECONDS:
        # Should it still wait, a poll will say so.
        run = replace(run, state=VANISHED, end_time=run.submit_time, estimated=True)
    return run


def _shares(run: Run) -> Mapping[str, Allocation]:
    names = _node_names(run.node_list or "")
    totals = _Totals(run.cpus, run.memory_mib, run.gpus, run.gpu_models, run.gpu_counts, run.shards)
    # A list of more nodes than CPUs is not this job's.
    if not names or (run.cpus and len(names) > run.cpus):
        return {NO_NODE: replace(_split_evenly(totals, 1)[0], estimated=True)}
    return dict(zip(names, _split_evenly(totals, len(names)), strict=True))


@functools.lru_cache(_CACHE_SIZE)
def _node_names(node_list: str) -> tuple[str, ...]:
    """Expands a host list, and gives each name once. Text that is no host list names no node."""
    try:
        return tuple(dict.fromkeys(map(sys.intern, hostlists.expand(node_list))))
    except ValueError:
        return ()


@functools.lru_cache(_CACHE_SIZE)
def _split_evenly(totals: _Totals, node_count: int) -> tuple[Allocation, ...]:
    """Splits totals as those of a polled job are split when the reply says nothing of each node."""
    run = Run(job_id=0, submit_time=0, state="", **totals._asdict())
    grants = tuple(Grant(node=str(place)) for place in range(node_count))
    shares = correlate(ReportedJob(run, grants, gpus_per_node=None), {}).values()
    unknown = {"gpus": None, "shards": None} if totals.gpus is None else {}
    # Most nodes of a wide job have the same share, so each distinct one is marked once.
    marked = {
        share: clamp(replace(share, estimated=node_count > 1, accounted=True, **unknown), [])
        for share in set(shares)
    }
    return tuple(marked[share] for share in shares)
