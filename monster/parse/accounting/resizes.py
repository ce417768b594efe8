"""Works out what a resized run held on each node before the resize, and what it was billed then."""

from collections import defaultdict

from msgspec.structs import replace

from monster.parse.accounting.intervals import NO_NODE_ID, AllocationInterval, AllocationIntervals
from monster.parse.accounting.stored_run import StoredRun
from monster.parse.apportion import apportion
from monster.records import Allocation, Run, Segment

_AMOUNTS = ("cpus", "memory_mib", "gpus", "shards")


def apply_resize(resized: StoredRun, segment: Segment) -> StoredRun:
    """Corrects the intervals of a resized run, into which `segment` has just been merged."""
    intervals = _infer_earlier_shares(resized.intervals, segment)
    return replace(resized, intervals=_keep_earlier_billing(intervals, segment, resized.run))


def _infer_earlier_shares(intervals: AllocationIntervals, segment: Segment) -> AllocationIntervals:
    """Replaces accounting's even split of the time before a resize with what the time after it tells.

    A job shrinks by giving up whole nodes, so a node that it kept had its later share all along. Only the
    rest is split over the nodes that it gave up.
    """
    accounted = [each for each in intervals if each.share.accounted]
    if any(each.share.suspended or each.node_id == NO_NODE_ID for each in accounted):
        return intervals
    # A part is the time between two resizes. These are by start time, and then by node id.
    parts: defaultdict[int, dict[int, AllocationInterval]] = defaultdict(dict)
    for each in accounted:
        parts[each.start_time][each.node_id] = each
    result = [each for each in intervals if not each.share.accounted]
    polled = [each.share for each in result if each.seconds_within(segment.since, segment.since + 1)]
    kept: dict[int, Allocation] = {}
    for start_time, part in sorted(parts.items(), reverse=True):
        shares = {node_id: each.share for node_id, each in sorted(part.items())}
        # The other parts add up already. This row was split without regard to what the polls saw.
        if start_time == segment.since and polled:
            total, seen = list(segment.shares.values()), polled
        else:
            total, seen = list(shares.values()), []
        if (seen or kept) and kept.keys() <= part.keys():
            given_up = {node_id: share for node_id, share in shares.items() if node_id not in kept}
            if remainder := _split_remainder(total, seen, list(kept.values()), given_up):
                shares = kept | remainder
        for node_id, each in part.items():
            share = replace(shares[node_id], billing_per_cpu=each.share.billing_per_cpu)
            result.append(replace(each, share=share))
        kept = shares
    return tuple(result)


def _split_remainder(
    total: list[Allocation], polled: list[Allocation], kept: list[Allocation], given_up: dict[int, Allocation]
) -> dict[int, Allocation] | None:
    """Splits what `polled` and `kept` leave of `total` evenly. Gives None if the figures do not add up."""
    models = tuple({model for share in total for model in share.gpu_models})
    if not given_up or len(models) > 1:
        return None
    remainder: dict[str, int] = {}
    for name in _AMOUNTS:
        held = [getattr(share, name) for share in total]
        taken = [getattr(share, name) for share in polled + kept]
        if None not in held + taken:
            remainder[name] = sum(held) - sum(taken)
    if remainder.get("cpus", 0) < len(given_up) or min(remainder.values()) < 0:
        return None
    estimated = len(given_up) > 1 or any(share.estimated for share in polled)
    splits = {name: apportion(amount, [1] * len(given_up)) for name, amount in remainder.items()}
    shares = {}
    for place, (node_id, share) in enumerate(given_up.items()):
        amounts = {name: split[place] for name, split in splits.items()}
        share = replace(share, estimated=estimated, **amounts)
        if share.gpus:
            shares[node_id] = replace(share, gpu_models=models, gpu_counts=(share.gpus,))
        else:
            shares[node_id] = replace(share, gpu_models=(), gpu_counts=())
    return shares


def _keep_earlier_billing(intervals: AllocationIntervals, segment: Segment, run: Run) -> AllocationIntervals:
    """Notes the billing of the time before a resize in its intervals. The run itself has only its last."""
    rate = segment.row.run.billing_per_cpu
    if segment.row.run.state != "RESIZING" or rate is None:
        return intervals
    # Without billing weights a CPU is always one unit, and a poll's interval need not be cut in two.
    weighted = rate != 1 or run.billing_per_cpu != 1
    result = []
    for each in intervals:
        if (weighted or each.share.accounted) and each.seconds_within(segment.since, segment.until):
            share = replace(each.share, billing_per_cpu=rate)
            result += each.with_share_during(segment.since, segment.until, share)
        else:
            result.append(each)
    return tuple(result)
