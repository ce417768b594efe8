"""Merges an accounting row into the intervals that its run is known to have held."""

from collections.abc import Mapping

from msgspec.structs import replace

from monster.parse.accounting.intervals import (
    NO_NODE_ID,
    AllocationInterval,
    AllocationIntervals,
    by_node,
    overlapping,
)
from monster.parse.accounting.old_runs import has_same_total
from monster.parse.accounting.precedence import has_exact_end, precise_memory
from monster.parse.accounting.suspensions import suspend_at_end
from monster.records import Allocation, Segment


def new_intervals(segment: Segment, node_ids: Mapping[str, int]) -> AllocationIntervals:
    """Gives the intervals of a run of which nothing but this segment is known."""
    end_estimated = not has_exact_end(segment.row.run)
    intervals: list[AllocationInterval] = []
    for name, share in segment.shares.items():
        whole = AllocationInterval(segment.since, segment.until, end_estimated, node_ids[name], share)
        intervals += suspend_at_end(whole, segment.suspended_seconds)
    return tuple(intervals)


def merge_intervals(
    stored: AllocationIntervals, segment: Segment, node_ids: Mapping[str, int]
) -> AllocationIntervals:
    """Gives a run's intervals with what a segment says of them.

    Intervals that came from an earlier row for the same period are made anew. Those from polls keep their
    shares, but an open or estimated end gives way to the row's. What no poll saw is added.
    """
    run = segment.row.run
    if run.start_time is None:
        return stored
    if not stored:
        return new_intervals(segment, node_ids)
    shares = {node_ids[name]: share for name, share in segment.shares.items()}
    # Only its times count. Each node gets a copy with its own id and share.
    period = AllocationInterval(
        segment.since, segment.until, not has_exact_end(run), NO_NODE_ID, next(iter(shares.values()))
    )
    suspended_seconds = segment.suspended_seconds
    if earlier := _from_earlier_row(stored, period):
        # The row may be older than what is stored, have fewer columns, or be cut to a window by sacct -T.
        period = _widest_period(period, earlier)
        shares = _fullest_shares(shares, earlier)
        suspended_seconds = max(suspended_seconds, _longest_suspension(earlier))
        replaced = set(earlier)
        stored = tuple(each for each in stored if each not in replaced)
    if NO_NODE_ID in shares and any(each.node_id != NO_NODE_ID for each in stored):
        # The row names no nodes, so it speaks for those whose end is not known.
        shares = {each.node_id: each.share for each in stored if not each.has_exact_end}
    resizing = run.state == "RESIZING"
    ends_run = has_exact_end(run) and not resizing
    nodes = by_node(stored)
    for node_id, share in shares.items():
        on_node = nodes.setdefault(node_id, [])
        if ends_run:
            _drop_after_end(on_node, period.end_time or 0)
        given = replace(period, node_id=node_id, share=share)
        _merge_on_node(on_node, given, suspended_seconds, resizing=resizing)
    merged = [each for on_node in nodes.values() for each in on_node]
    if ends_run:
        return tuple(_closed(each, segment) for each in merged)
    return tuple(merged)


def _merge_on_node(
    intervals: list[AllocationInterval], given: AllocationInterval, suspended_seconds: int, *, resizing: bool
) -> None:
    """Changes one node's intervals, which are in order of time, to agree with the row's."""
    if not overlapping(intervals, given):
        polled = [each.share for each in intervals if not (each.share.accounted or each.share.suspended)]
        if polled:
            given = replace(given, share=replace(polled[-1], billing_per_cpu=None))
        intervals += suspend_at_end(given, suspended_seconds)
        return
    last = intervals[-1]
    if last.overlaps(given) and _takes_given_end(last, given, resizing=resizing):
        end_time = max(given.end_time or 0, last.start_time)
        intervals[-1] = replace(last, end_time=end_time, end_estimated=given.end_estimated)


def _drop_after_end(intervals: list[AllocationInterval], end_time: int) -> None:
    """Removes the intervals that polls gave a run after its end, because they did not see it end."""
    if intervals and not intervals[-1].has_exact_end:
        while len(intervals) > 1 and intervals[-1].start_time >= end_time:
            intervals.pop()
            intervals[-1] = replace(intervals[-1], end_estimated=True)


def _takes_given_end(stored: AllocationInterval, given: AllocationInterval, *, resizing: bool) -> bool:
    """Says whether the row knows better than the polls when an interval ended."""
    if stored.end_time is None:
        # The end of a row at a resize does not show that the node was given up.
        return not resizing and not given.end_estimated
    if not stored.end_estimated:
        return False
    return not given.end_estimated or (given.end_time or 0) > stored.end_time


def _closed(interval: AllocationInterval, last: Segment) -> AllocationInterval:
    """Ends an open interval of a finished run. A node that its last row does not name went at a resize."""
    if interval.end_time is not None:
        return interval
    follows_resize = last.row.run.submit_time == last.since
    end_time = last.since if follows_resize and interval.start_time <= last.since else last.until
    return replace(interval, end_time=max(end_time, interval.start_time), end_estimated=True)


def _from_earlier_row(stored: AllocationIntervals, period: AllocationInterval) -> list[AllocationInterval]:
    """Finds what an earlier row for this period left: the time that ran, and the suspension after it."""
    accounted = [each for each in stored if each.share.accounted]
    within = {each for each in accounted if each.overlaps(period)}

    def boundary(each: AllocationInterval) -> int | None:
        """Gives the time at which the running part of a row meets its suspended part."""
        return each.start_time if each.share.suspended else each.end_time

    suspension_starts = {each.start_time for each in accounted if each.share.suspended}
    boundaries = {boundary(each) for each in within} & suspension_starts
    return [each for each in accounted if each in within or boundary(each) in boundaries]


def _widest_period(period: AllocationInterval, earlier: list[AllocationInterval]) -> AllocationInterval:
    """Takes the first start and the last end, but never an estimated end in place of an exact one."""
    last = max(earlier, key=lambda each: (each.end_time, each.start_time))
    if (last.end_time or 0) >= (period.end_time or 0) and (period.end_estimated or not last.end_estimated):
        period = replace(period, end_time=last.end_time, end_estimated=last.end_estimated)
    return replace(period, start_time=min(each.start_time for each in (period, *earlier)))


def _fullest_shares(given: dict[int, Allocation], earlier: list[AllocationInterval]) -> dict[int, Allocation]:
    """Completes a row's shares with the nodes and amounts that only an earlier row gave."""
    stored = {each.node_id: each.share for each in earlier if not each.share.suspended}
    if NO_NODE_ID in given and any(node_id != NO_NODE_ID for node_id in stored):
        given = stored
    split = {node_id: share.cpus for node_id, share in stored.items()}
    if has_same_total(split, {node_id: share.cpus for node_id, share in given.items()}):
        # The row's split is only an even one, and the stored one may be what MonSter saw.
        given = {node_id: replace(share, cpus=split[node_id]) for node_id, share in given.items()}
    return {node_id: _fill_unknowns(share, stored.get(node_id, share)) for node_id, share in given.items()}


def _fill_unknowns(new: Allocation, old: Allocation) -> Allocation:
    gpu_source = new if new.gpus or new.shards or old.gpus is None else old
    return replace(
        new,
        cpus=new.cpus or old.cpus,
        memory_mib=precise_memory(old.memory_mib, new.memory_mib),
        gpus=gpu_source.gpus,
        gpu_models=gpu_source.gpu_models,
        gpu_counts=gpu_source.gpu_counts,
        shards=gpu_source.shards,
        billing_per_cpu=old.billing_per_cpu,
    )


def _longest_suspension(intervals: list[AllocationInterval]) -> int:
    lengths = ((each.end_time or 0) - each.start_time for each in intervals if each.share.suspended)
    return max(lengths, default=0)
