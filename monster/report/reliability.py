"""How much of the time the nodes worked, and which of them did not."""

from collections import Counter
from datetime import timedelta

from msgspec import Struct

from monster.report.scope import Scope
from monster.report.sums import grouped, has_unknown, total

# A month is too short to tell a bad node from bad luck.
OFFENDER_DAYS = 183


class OutageReason(Struct):
    reason: str | None
    outages: int
    node_hours: float
    cpu_hours: float
    gpu_hours: float
    jobs_hit: int | None


class Offender(Struct):
    """A machine with several outages. A swapped board makes another machine of a node."""

    node: str
    bmc: str | None
    service_tag: str | None
    outages: int
    hours: float
    reasons: list[str]


class Reliability(Struct):
    availability: float | None
    outage_node_hours: float | None
    mtbf_hours: float | None
    mttr_hours: float | None
    outages: int
    reasons: list[OutageReason]
    repeat_offenders: list[Offender]


def read_reliability(scope: Scope) -> Reliability | None:
    """Gives None if retention has deleted all the outages of the period."""
    if scope.outages_from and scope.until <= scope.outages_from:
        return None
    outages = scope.rows("outages")
    reasons = [
        OutageReason(
            reason,
            len(own),
            total(own, "hours"),
            total(own, "cpu_hours"),
            total(own, "gpu_hours"),
            None if has_unknown(own, "job_ids") else len({job_id for row in own for job_id in row.job_ids}),
        )
        for reason, own in grouped(outages, "reason").items()
    ]
    reasons.sort(key=lambda each: -each.cpu_hours)
    since = min(scope.since, scope.until - timedelta(days=OFFENDER_DAYS))
    longer = outages if since == scope.since else scope.rows("outages", since=since)
    offenders = [
        Offender(
            node,
            own[-1].bmc,
            service_tag,
            len(own),
            total(own, "hours"),
            [reason for reason, _ in Counter(row.reason for row in own if row.reason).most_common()],
        )
        for node, rows in grouped(longer, "node").items()
        for service_tag, own in grouped(rows, "service_tag").items()
        if len(own) > 1
    ]
    offenders.sort(key=lambda each: (-each.outages, -each.hours))
    (all_nodes,) = scope.rows("availability")
    return Reliability(
        **all_nodes._asdict(), outages=len(outages), reasons=reasons, repeat_offenders=offenders
    )
