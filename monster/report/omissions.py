"""The notes that say what a report had to leave out, and why."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from monster.report import words
from monster.report.figures import Report
from monster.report.reliability import OFFENDER_DAYS
from monster.report.weeks import RECENT_WEEKS
from monster.report.words import counted, listed

_AMOUNTS = {"cpu_hours": "CPUs", "memory_gib_hours": "memory", "gpu_hours": "GPUs"}


def left_out(report: Report) -> list[str]:
    return [*_not_collected(report), *_unknown(report), *_pruned(report)]


def _not_collected(report: Report) -> Iterator[str]:
    if not report.observed_share:
        yield (
            "The cluster was not observed in this period, so this is from accounting alone. "
            "That leaves out where the hours went, why jobs waited, and reliability."
        )
    if not any(outlook.nodes for outlook in report.plan.outlooks):
        yield (
            "It is not known what was installed, so there is no date for passing the target, "
            "and nothing on what to buy."
        )
    if all(waste.kind == "lost_cpu" for waste in report.outcomes.waste):
        yield "No measurements of what jobs really used are stored, so that waste is left out."


def _unknown(report: Report) -> Iterator[str]:
    total = report.usage.total
    if amounts := [name for figure, name in _AMOUNTS.items() if figure in total.incomplete]:
        partly = any(getattr(total, figure) for figure in _AMOUNTS if figure in total.incomplete)
        jobs = "some jobs" if partly else "the jobs"
        yield f"Use and demand leave out the {listed(amounts)} of {jobs}, which accounting does not give."
    if any(each.used_gpu_hours is None for each in report.usage.shared_cards):
        yield "Shards count as GPU-hours only once a poll has shown how many of them a card has."
    if "cost" in total.incomplete:
        yield "Costs leave out the amounts that have a rate but are not known."
    if report.waits and report.waits.unknown_runs:
        jobs = counted(report.waits.unknown_runs, "job")
        yield f"Waits and the queue leave out {jobs} whose wait is not known."
    if resources := [words.RESOURCES[name] for name in report.plan.unknown_resources]:
        yield f"The forecast leaves out {listed(resources)}, which accounting does not give for every week."


def _pruned(report: Report) -> Iterator[str]:
    if kept := report.detail_from:
        parts = []
        if report.start_time < kept:
            parts += ["the queue in the demand charts", "what jobs asked for"]
        recent = report.plan.weeks[-RECENT_WEEKS:]
        if recent and datetime.combine(recent[0], time(), kept.tzinfo) < kept:
            parts.append("long queues as a sign of a capacity-bound week")
        deleted = f"Retention has deleted the single jobs and polls before {words.day(kept)}"
        if parts:
            yield f"{deleted}. For that time, this leaves out {listed(parts)}."
        edges = (report.previous_start_time, report.start_time, report.end_time)
        if any(edge < kept and edge.timestamp() % 3600 for edge in edges):
            yield (
                "Retention keeps only whole hours of UTC, "
                f"so a period's edges before {words.day(kept)} are moved back to the hour."
            )
    if report.runs_loaded_late:
        yield (
            f"Accounting for {counted(report.runs_loaded_late, 'job')} was loaded after release 0.1 had "
            "pruned that time. The figures leave out those that were not known before."
        )
    if kept := report.outages_from:
        parts = ["reliability"] if report.start_time < kept else []
        if parts or report.end_time - timedelta(days=OFFENDER_DAYS) < kept:
            parts.append("repeat offenders")
            yield (
                f"Retention has deleted the outages before {words.day(kept)}, "
                f"so that time is left out of {listed(parts)}."
            )
