"""Makes an accounting row ready to store: clamped, split over its nodes, and never running for ever."""

import functools
import sys
from collections.abc import Mapping

from msgspec.structs import replace

from monster.parse.clamp import clamp
from monster.parse.correlate import correlate
from monster.records import NO_NODE, VANISHED, Accounted, Allocation, Grant, ReportedJob, Run, Segment
from monster.sources.slurm import hostlists

# OverTimeLimit and suspensions let a job outlast its limit, but not by this much.
_RUNAWAY_SECONDS = 86_400
_STALE_PENDING_SECONDS = 30 * 86_400
# What Slurm itself makes of UNLIMITED.
_UNLIMITED_MINUTES = 525_600
_Resources = tuple[int | None, int | None, int | None, tuple[str, ...], tuple[int, ...], int | None]


def segment(row: Accounted, now: int, clamped: list[str]) -> Segment:
    run = clamp(row.run, clamped)
    steps = tuple([clamp(step, clamped) for step in row.steps])
    if (start := run.start_time) is None:
        if run.billing is not None:
            # Only its request has billing units. Nothing is charged for them.
            run = replace(run, billing=None)
        if run.end_time is None and now > run.submit_time + _STALE_PENDING_SECONDS:
            # Should it still wait, a poll will say so.
            run = replace(run, state=VANISHED, end_time=run.submit_time, estimated=True)
        return Segment(replace(row, run=run, steps=steps), {}, 0, 0, 0)
    # Slurm 22.05 may give the row after a resize the job's first start.
    start, suspended = max(start, run.submit_time), row.suspended_seconds
    if run.end_time is None:
        limit = 60 * (run.time_limit_minutes or _UNLIMITED_MINUTES)
        until = start + min(max(row.elapsed_seconds or 0, 0), limit) + max(suspended or 0, 0)
        if now > start + limit + _RUNAWAY_SECONDS:
            run = replace(run, state=VANISHED, end_time=until, estimated=True)
    else:
        until = max(run.end_time, start)
        if suspended is None and row.elapsed_seconds is not None:
            suspended = until - start - row.elapsed_seconds
    suspended = min(max(suspended or 0, 0), until - start)
    held = (run.cpus, run.memory_mib, run.gpus, run.gpu_models, run.gpu_counts, run.shards)
    return Segment(replace(row, run=run, steps=steps), _shares(run.node_list, held), start, until, suspended)


def _shares(node_list: str | None, held: _Resources) -> Mapping[str, Allocation]:
    names, cpus = _nodes(node_list or ""), held[0]
    # A list of more nodes than CPUs is not this job's.
    if not 0 < len(names) <= (cpus or len(names)):
        return {NO_NODE: replace(_split(1, held)[0], estimated=True)}
    return dict(zip(names, _split(len(names), held), strict=True))


@functools.lru_cache(2**12)
def _nodes(node_list: str) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(map(sys.intern, hostlists.expand(node_list))))
    except ValueError:
        return ()


@functools.lru_cache(2**12)
def _split(nodes: int, held: _Resources) -> tuple[Allocation, ...]:
    cpus, memory, gpus, models, counts, shards = held
    run = Run(
        0, 0, "", cpus=cpus, memory_mib=memory, gpus=gpus, gpu_models=models, gpu_counts=counts, shards=shards
    )
    shares = correlate(
        ReportedJob(run, tuple(Grant(str(place)) for place in range(nodes)), None), {}
    ).values()
    unknown = {"gpus": None, "shards": None} if gpus is None else {}
    # Most nodes of a wide job have the same share.
    made = {
        share: clamp(replace(share, estimated=nodes > 1, accounted=True, **unknown), [])
        for share in {*shares}
    }
    return tuple(made[share] for share in shares)
