"""Makes an accounting row ready to store: clamped, split over its nodes, and never running for ever."""

import functools
from collections.abc import Mapping

from msgspec.structs import replace

from monster.parse.clamp import clamp
from monster.parse.correlate import correlate
from monster.records import NO_NODE, VANISHED, Accounted, Allocation, Grant, ReportedJob, Run, Segment
from monster.slurm import hostlists

# OverTimeLimit and suspensions let a job outlast its limit, but not by this much.
_RUNAWAY_SECONDS = 86_400
_STALE_PENDING_SECONDS = 30 * 86_400
# What Slurm itself makes of UNLIMITED.
_UNLIMITED_MINUTES = 525_600


def segment(row: Accounted, now: int, clamped: list[str]) -> Segment:
    run = clamp(row.run, clamped)
    steps = tuple([clamp(step, clamped) for step in row.steps])
    if (start := run.start_time) is None:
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
    return Segment(replace(row, run=run, steps=steps), _split(run.node_list, held), start, until, suspended)


@functools.lru_cache(2**14)
def _split(
    node_list: str | None, held: tuple[int | None, int | None, int, tuple[str, ...], tuple[int, ...], int]
) -> Mapping[str, Allocation]:
    try:
        names = list(dict.fromkeys(hostlists.expand(node_list or "")))
    except ValueError:
        names = []
    cpus, memory, gpus, models, counts, shards = held
    # A list of more nodes than CPUs is not this job's.
    known = 0 < len(names) <= (cpus or len(names))
    run = Run(
        0, 0, "", cpus=cpus, memory_mib=memory, gpus=gpus, gpu_models=models, gpu_counts=counts, shards=shards
    )
    shares = correlate(ReportedJob(run, tuple(map(Grant, names if known else [NO_NODE])), None), {})
    estimated = not known or len(names) > 1
    return {
        name: clamp(replace(share, estimated=estimated, accounted=True), []) for name, share in shares.items()
    }
