"""A job shrinks by giving up whole nodes, so what it holds afterwards tells what it held on each before."""

from collections import defaultdict

from msgspec.structs import replace

from monster.parse.apportion import apportion
from monster.records import Allocation, Run, Segment
from monster.store.accounting.holdings import Held, seconds_within, with_share

_AMOUNTS = ("cpus", "memory_mib", "gpus", "shards")


def with_known_shares(held: tuple[Held, ...], segment: Segment) -> tuple[Held, ...]:
    """A node that was kept had its later share all along. Only the rest is split over those given up."""
    if any(each.share.accounted and (each.share.suspended or not each.node_id) for each in held):
        return held
    parts: defaultdict[int, dict[int, Held]] = defaultdict(dict)
    for each in held:
        if each.share.accounted:
            parts[each.start_time][each.node_id] = each
    result = [each for each in held if not each.share.accounted]
    polled = [each.share for each in result if each.start_time <= segment.since < (each.end_time or 2**63)]
    later: dict[int, Allocation] = {}
    for start, part in sorted(parts.items(), reverse=True):
        # The other parts add up already. This row was split without regard to what the polls saw.
        if start == segment.since and polled:
            whole, known = list(segment.shares.values()), polled
        else:
            whole, known = [each.share for each in part.values()], []
        shares = {node: each.share for node, each in sorted(part.items())}
        if (known or later) and later.keys() <= part.keys():
            given_up = {node: share for node, share in shares.items() if node not in later}
            if rest := _rest(whole, known, list(later.values()), given_up):
                shares = later | rest
        result += [
            replace(each, share=replace(shares[node], billing_per_cpu=each.share.billing_per_cpu))
            for node, each in part.items()
        ]
        later = shares
    return tuple(result)


def with_earlier_billing(held: tuple[Held, ...], segment: Segment, run: Run) -> tuple[Held, ...]:
    """Keeps the billing of the time before a resize, since the run's own row has only its last."""
    rate = segment.row.run.billing_per_cpu
    if segment.row.run.state != "RESIZING" or rate is None:
        return held
    # Without billing weights a CPU is always one unit, and a poll's interval need not be cut in two.
    weighted = rate != 1 or run.billing_per_cpu != 1
    result = []
    for each in held:
        if (weighted or each.share.accounted) and seconds_within(each, segment.since, segment.until):
            share = replace(each.share, billing_per_cpu=rate)
            result += with_share(each, segment.since, segment.until, share)
        else:
            result.append(each)
    return tuple(result)


def _rest(
    whole: list[Allocation], polled: list[Allocation], kept: list[Allocation], nodes: dict[int, Allocation]
) -> dict[int, Allocation] | None:
    """None where the figures do not add up."""
    models = tuple({model for share in whole for model in share.gpu_models})
    if not nodes or len(models) > 1:
        return None
    left: dict[str, int] = {}
    for name in _AMOUNTS:
        amounts = [getattr(share, name) for share in (*whole, *polled, *kept)]
        if None not in amounts:
            left[name] = sum(amounts[: len(whole)]) - sum(amounts[len(whole) :])
    if left.get("cpus", 0) < len(nodes) or min(left.values()) < 0:
        return None
    estimated = len(nodes) > 1 or any(share.estimated for share in polled)
    parts = {name: apportion(amount, [1] * len(nodes)) for name, amount in left.items()}
    shares = {}
    for place, (node, share) in enumerate(nodes.items()):
        own = {name: each[place] for name, each in parts.items()}
        share = replace(share, estimated=estimated, **own)
        counts = (share.gpus,) if share.gpus else ()
        shares[node] = replace(share, gpu_models=models[: len(counts)], gpu_counts=counts)
    return shares
