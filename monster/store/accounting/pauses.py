"""Makes the suspensions that polls saw add up to the time that accounting gives."""

from collections import defaultdict

from msgspec.structs import replace

from monster.records import Segment
from monster.store.accounting.holdings import Held, seconds_within, with_share


def with_missed_pauses(held: tuple[Held, ...], segment: Segment) -> tuple[Held, ...]:
    """A poll can miss a suspension or a resumption, and a requeue then wipes Slurm's record of it."""
    run = segment.row.run
    # A file without the columns for it shows no suspension either, so none is no news.
    if not segment.suspended_seconds or run.end_time is None or run.estimated:
        return held
    by_node: defaultdict[int, list[Held]] = defaultdict(list)
    for each in sorted(held, key=lambda each: each.start_time):
        by_node[each.node_id].append(each)
    return tuple(part for parts in by_node.values() for part in _on_one_node(parts, segment))


def _on_one_node(parts: list[Held], segment: Segment) -> list[Held]:
    """Accounting does not say when, so the difference is made up as late as it can be."""
    since, until = segment.since, segment.until
    running = [each.share for each in parts if not each.share.suspended]
    seen = sum(seconds_within(each, since, until) for each in parts if each.share.suspended)
    if not running or seen == segment.suspended_seconds:
        return parts
    suspend, left = seen < segment.suspended_seconds, abs(segment.suspended_seconds - seen)
    result = []
    for each in reversed(parts):
        seconds = min(left, seconds_within(each, since, until))
        if seconds and each.share.suspended != suspend and not each.share.accounted:
            share = each.share.while_suspended() if suspend else running[-1]
            end = min(each.end_time or until, until)
            for part in with_share(each, end - seconds, end, share):
                result.append(replace(part, share=replace(part.share, estimated=True)))
            left -= seconds
        else:
            result.append(each)
    return sorted(result, key=lambda each: each.start_time)
