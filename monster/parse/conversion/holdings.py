"""Works out what a run of an old database held on each node, and when."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from monster.parse.accounting.estimates import UNKNOWN_SHARE
from monster.parse.accounting.intervals import NO_NODE_ID, AllocationInterval
from monster.parse.accounting.precedence import has_exact_end
from monster.parse.accounting.stored_run import StoredRun
from monster.parse.apportion import apportion
from monster.parse.clamp import INT4_MAX
from monster.records import Allocation, Run, Usage
from monster.records.old_jobs import OLD_INTERVAL, SeenJob
from monster.sources.slurm import hostlists


class _Count(NamedTuple):
    """A run's CPUs on one node."""

    cpus: int | None
    exact: bool


def with_holdings(run: Run, job: SeenJob, stored: StoredRun | None, node_ids: Mapping[str, int]) -> StoredRun:
    """Gives a started run its size and its intervals, from a slice's sightings and what was stored before."""
    start = run.start_time
    assert start is not None
    earlier = [each for each in stored.intervals if each.node_id != NO_NODE_ID] if stored else []
    names = list(dict.fromkeys([*job.nodes, *(each.node for each in job.sightings)]))
    if stored and stored.run.node_list:
        # A run that retention had put away may list a node by a name that it has since lost.
        names += sorted(filter(node_ids.__contains__, {*hostlists.expand(stored.run.node_list)} - {*names}))
    nodes = list(dict.fromkeys([*map(node_ids.__getitem__, names), *(each.node_id for each in earlier)]))
    counts = _running_counts(earlier)
    if stored and earlier and not job.sightings and counts.keys() >= {*nodes}:
        run = replace(run, size_estimated=stored.run.size_estimated)
    else:
        known = {node: count for node, count in counts.items() if count.exact}
        for each in sorted(job.sightings, key=lambda each: each.exact):
            if each.exact or node_ids[each.node] not in known:
                known[node_ids[each.node]] = _Count(each.cpus, each.exact)
        counts, is_guess = _all_counts(run, nodes or [NO_NODE_ID], known)
        run = replace(run, size_estimated=is_guess)

    last_seen = dict.fromkeys(counts, run.suspend_time or start)
    for node, time in [
        *((each.node_id, each.end_time or 0) for each in earlier),
        *((node_ids[each.node], each.end) for each in job.sightings),
    ]:
        last_seen[node] = max(last_seen[node], time)
    end = max(last_seen.values()) if run.end_time is None else run.end_time
    kept_names = list(job.nodes) if run.resize_time and job.nodes else names
    kept = {node_ids[name] for name in kept_names} or {*counts}
    suspensions = _joined([*job.suspensions, *_suspended_periods(earlier)], start, end)

    intervals: list[AllocationInterval] = []
    shares = {node: _share(run, count, node) for node, count in counts.items()}
    for node, share in shares.items():
        until, exact = (end, has_exact_end(run)) if node in kept else _given_up(run, last_seen[node], end)
        intervals += _suspended(AllocationInterval(start, until, not exact, node, share), suspensions)
    run = replace(
        run,
        node_list=node_list_of(tuple(kept_names)) or None,
        node_count=len(kept_names) or run.node_count,
        cpus=_total(shares[node].cpus for node in kept),
        memory_mib=_total(shares[node].memory_mib for node in kept),
    )
    suspended_seconds = sum(until - since for since, until in suspensions)
    usage = Usage(priority=job.priority, suspended_seconds=suspended_seconds or None)
    return StoredRun(run, usage, (), tuple(intervals))


def _running_counts(intervals: Iterable[AllocationInterval]) -> dict[int, _Count]:
    running = (each for each in intervals if not each.share.suspended)
    return {each.node_id: _Count(each.share.cpus, not each.share.estimated) for each in running}


def _all_counts(run: Run, nodes: Sequence[int], seen: dict[int, _Count]) -> tuple[dict[int, _Count], bool]:
    """Splits what the sightings leave of the row's CPUs evenly, and says whether the total is a guess.

    The row has the CPUs of the job's first sighting. If it was waiting then, they are those that it asked
    for, and it may have been given more.
    """
    counts = {node: seen[node] for node in nodes if node in seen and seen[node].exact}
    rest = [node for node in nodes if node not in counts]
    given = sum(count.cpus or 0 for count in counts.values())
    if not rest:
        return counts, False
    left = (run.cpus or 0) - given
    splits = [seen[node].cpus or 0 for node in rest if node in seen]
    if splits and all(splits):
        # MonSter rounded its even split, so a small excess is no news. And it counted cores, not threads.
        by_splits = round(sum(splits) * len(rest) / len(splits))
        left = by_splits if by_splits > left + len(rest) // 2 else left
        is_guess = run.cpus is None
    else:
        is_guess = run.start_time is None or run.start_time // OLD_INTERVAL > run.submit_time // OLD_INTERVAL
    if run.cpus is None and left <= 0:
        return counts | dict.fromkeys(rest, _Count(None, exact=False)), False
    exact = len(rest) == 1 and not is_guess and splits in ([], [left]) and left > 0
    parts = apportion(max(left, len(rest)), [1] * len(rest))
    return counts | {node: _Count(cpus, exact) for node, cpus in zip(rest, parts, strict=True)}, is_guess


def _share(run: Run, count: _Count, node_id: int) -> Allocation:
    memory = run.memory_per_node_mib
    if node_id == NO_NODE_ID and memory:
        memory = memory * run.node_count if run.node_count else None
    if memory is None and run.memory_per_cpu_mib and count.cpus:
        memory = run.memory_per_cpu_mib * count.cpus
    # It is marked as accounting's, so that a poll which sees the run replaces it.
    return replace(
        UNKNOWN_SHARE,
        cpus=count.cpus,
        memory_mib=memory and min(memory, INT4_MAX),
        estimated=not count.exact or node_id == NO_NODE_ID,
    )


def _given_up(run: Run, last_seen: int, end: int) -> tuple[int, bool]:
    """Gives when a run gave a node up, and whether that is certain. The row has only its last resize."""
    if run.resize_time is None:
        return end, has_exact_end(run)
    if last_seen + 2 * OLD_INTERVAL >= run.resize_time:
        return max(min(run.resize_time, end), run.start_time or 0), True
    return min(last_seen, end), False


def _suspended_periods(intervals: Iterable[AllocationInterval]) -> set[tuple[int, int]]:
    return {(each.start_time, each.end_time or 0) for each in intervals if each.share.suspended}


def _joined(periods: Iterable[tuple[int, int]], start: int, end: int) -> list[tuple[int, int]]:
    """Cuts periods to a run, and joins those with no poll between them."""
    joined: list[tuple[int, int]] = []
    for since, until in sorted(periods):
        since, until = max(since, start), min(until, end)
        if joined and since < joined[-1][1] + OLD_INTERVAL // 2:
            joined[-1] = joined[-1][0], max(joined[-1][1], until)
        elif since < until:
            joined.append((since, until))
    return joined


def _suspended(whole: AllocationInterval, periods: Sequence[tuple[int, int]]) -> list[AllocationInterval]:
    parts = [whole]
    for since, until in periods:
        if parts[-1].seconds_within(since, until):
            share = replace(whole.share.while_suspended(), estimated=True)
            parts[-1:] = parts[-1].with_share_during(since, until, share)
    return parts


def _total(parts: Iterable[int | None]) -> int | None:
    amounts = list(parts)
    return None if None in amounts else sum(filter(None, amounts))


@functools.lru_cache(4096)
def node_list_of(names: tuple[str, ...]) -> str:
    try:
        return names[0] if len(names) == 1 else hostlists.fold(names)
    except ValueError:
        return ",".join(names)
