"""Places a run's suspended time. Accounting gives its length, but not when it was."""

from msgspec.structs import replace

from monster.parse.accounting.intervals import AllocationInterval, AllocationIntervals, by_node
from monster.parse.accounting.precedence import has_exact_end
from monster.records import Segment


def suspend_at_end(interval: AllocationInterval, seconds: int) -> list[AllocationInterval]:
    """Splits an interval into a running part and a suspended one. The end is as good a guess as any."""
    if not seconds or interval.end_time is None:
        return [interval]
    share = replace(interval.share, estimated=True)
    suspended_at = interval.end_time - seconds
    return [
        replace(interval, end_time=suspended_at, end_estimated=False, share=share),
        replace(interval, start_time=suspended_at, share=share.while_suspended()),
    ]


def add_missed_suspensions(intervals: AllocationIntervals, segment: Segment) -> AllocationIntervals:
    """Makes the suspensions that polls saw add up to the time that accounting gives.

    A poll can miss a suspension or a resumption, and a requeue then wipes Slurm's record of it.
    """
    # A file without the columns for it shows no suspension either, so none is no news.
    if not segment.suspended_seconds or not has_exact_end(segment.row.run):
        return intervals
    result = []
    for on_node in by_node(intervals).values():
        result += _adjust_on_node(on_node, segment)
    return tuple(result)


def _adjust_on_node(intervals: list[AllocationInterval], segment: Segment) -> list[AllocationInterval]:
    """Suspends or resumes polled intervals until the total is right, as late in the run as it can."""
    since, until = segment.since, segment.until
    running = [each.share for each in intervals if not each.share.suspended]
    seen = sum(each.seconds_within(since, until) for each in intervals if each.share.suspended)
    if not running or seen == segment.suspended_seconds:
        return intervals
    should_suspend = seen < segment.suspended_seconds
    seconds_left = abs(segment.suspended_seconds - seen)
    result = []
    for each in reversed(intervals):
        seconds = min(seconds_left, each.seconds_within(since, until))
        if not seconds or each.share.accounted or each.share.suspended == should_suspend:
            result.append(each)
            continue
        share = each.share.while_suspended() if should_suspend else running[-1]
        end = min(each.end_time or until, until)
        for part in each.with_share_during(end - seconds, end, share):
            result.append(replace(part, share=replace(part.share, estimated=True)))
        seconds_left -= seconds
    return sorted(result, key=lambda each: each.start_time)
