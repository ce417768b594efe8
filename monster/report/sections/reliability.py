"""The section on how much of the time the nodes worked, and which of them did not."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from msgspec import Struct

from monster.report.formatting import counted, day, number, percent
from monster.report.scope import SQL, Scope
from monster.report.section import Part, Report, ReportSection
from monster.report.sums import grouped, total

# A month is too short to tell a bad node from bad luck.
_OFFENDER_SPAN = timedelta(days=183)


class OutageReason(Struct):
    reason: str | None
    outages: int
    node_hours: float
    cpu_hours: float
    gpu_hours: float
    jobs_hit: int | None


class RepeatOffender(Struct):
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
    repeat_offenders: list[RepeatOffender]


class _AvailabilityRow(Struct):
    availability: float | None
    outage_node_hours: float | None
    mtbf_hours: float | None
    mttr_hours: float | None


class _OutageRow(Struct):
    node: str
    bmc: str | None
    service_tag: str | None
    reason: str | None
    hours: float | None
    cpu_hours: float | None
    gpu_hours: float | None
    job_ids: list[int] | None


def _read_reliability(scope: Scope, report: Report) -> Reliability | None:
    """Gives None for a period without polls, or one whose outages retention has all deleted."""
    if not report.header.observed_share or (scope.outages_from and scope.until <= scope.outages_from):
        return None
    outages = scope.rows(_OutageRow, SQL["outages"])
    offender_outages = outages
    if scope.until - _OFFENDER_SPAN < scope.since:
        offender_outages = scope.rows(_OutageRow, SQL["outages"], since=scope.until - _OFFENDER_SPAN)
    (all_nodes,) = scope.rows(_AvailabilityRow, SQL["availability"])
    return Reliability(
        availability=all_nodes.availability,
        outage_node_hours=all_nodes.outage_node_hours,
        mtbf_hours=all_nodes.mtbf_hours,
        mttr_hours=all_nodes.mttr_hours,
        outages=len(outages),
        reasons=_costliest_reasons(outages),
        repeat_offenders=_repeat_offenders(offender_outages),
    )


def _costliest_reasons(outages: list[_OutageRow]) -> list[OutageReason]:
    reasons = []
    for reason, own in grouped(outages, lambda row: row.reason).items():
        job_ids = {job_id for row in own for job_id in row.job_ids or ()}
        reasons.append(
            OutageReason(
                reason=reason,
                outages=len(own),
                node_hours=total(row.hours for row in own),
                cpu_hours=total(row.cpu_hours for row in own),
                gpu_hours=total(row.gpu_hours for row in own),
                jobs_hit=None if any(row.job_ids is None for row in own) else len(job_ids),
            )
        )
    return sorted(reasons, key=lambda each: -each.cpu_hours)


def _repeat_offenders(outages: list[_OutageRow]) -> list[RepeatOffender]:
    offenders = []
    for node, of_node in grouped(outages, lambda row: row.node).items():
        for service_tag, own in grouped(of_node, lambda row: row.service_tag).items():
            if len(own) > 1:
                hours = total(row.hours for row in own)
                counts = Counter(row.reason for row in own if row.reason)
                reasons = [reason for reason, _ in counts.most_common()]
                offenders.append(RepeatOffender(node, own[-1].bmc, service_tag, len(own), hours, reasons))
    return sorted(offenders, key=lambda each: (-each.outages, -each.hours))


RELIABILITY = Part("reliability", _read_reliability)


def _availability_finding(report: Report) -> Iterator[str]:
    reliability, header = report[RELIABILITY], report.header
    if reliability is None or reliability.availability is None:
        return
    outages = counted(reliability.outages, "outage") if reliability.outages else "no outage"
    subject = "Nodes"
    if header.outages_from and header.outages_from > header.start_time:
        subject = f"From {day(header.outages_from)} on, nodes"
    yield f"{subject} were available {percent(reliability.availability)} of the time, with {outages}."
    if reliability.reasons and reliability.reasons[0].reason:
        worst = reliability.reasons[0]
        yield f"The costliest reason was “{worst.reason}”, at {number(worst.cpu_hours)} CPU-hours."


def _note_pruned_outages(report: Report) -> Iterator[str]:
    header = report.header
    if header.outages_from is None:
        return
    deleted = f"Retention has deleted the outages before {day(header.outages_from)}"
    if header.start_time < header.outages_from:
        yield f"{deleted}, so that time is left out of reliability and repeat offenders."
    elif header.end_time - _OFFENDER_SPAN < header.outages_from:
        yield f"{deleted}, so that time is left out of repeat offenders."


SECTION = ReportSection(
    name="reliability",
    heading="Reliability",
    parts=[RELIABILITY],
    findings={"Reliability": _availability_finding},
    notes=[_note_pruned_outages],
    template_values=lambda report: {"offender_days": _OFFENDER_SPAN.days},
)
