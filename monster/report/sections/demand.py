"""The section on demand against capacity, how long jobs waited, and why."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
from msgspec import Struct

from monster.report.formatting import counted, duration
from monster.report.scope import SQL, Scope
from monster.report.section import Part, Report, ReportSection

# The longest period that is shown by the hour, and by the day. A longer one is shown by the week.
_LONGEST_PERIODS = {"hour": timedelta(days=3), "day": timedelta(days=100)}
_CAUSE_LABELS = {
    "hardware": "The hardware was busy, down or reserved",
    "licenses": "No software licence was free",
    "priority": "Other jobs were ahead in the queue",
    "limits": "A limit on the user, account or partition",
    "own": "The user's own hold, dependency or start time",
    "held": "Held by an administrator or by Slurm",
    "other": "Other reasons",
}


class MeanLoad(Struct):
    """Means, or None where unknown. What is installed is known only from polls."""

    running: float | None
    waiting: float | None
    installed: float | None


class DemandStep(Struct):
    """An hour, a day or a week. Its loads are None if nothing is known of it."""

    start_time: datetime
    end_time: datetime
    cpus: MeanLoad | None
    gpus: MeanLoad | None


class Demand(Struct):
    step: str
    pieces: list[DemandStep]


class WaitPercentiles(Struct):
    """The waits of the `runs` that started in the period. `unknown_runs` started too, after unknown waits."""

    partition: str | None
    up_to_cpus: int | None
    runs: int
    submit_median_seconds: float | None
    submit_p95_seconds: float | None
    eligible_median_seconds: float | None
    eligible_p95_seconds: float | None
    unknown_runs: int


class WaitCause(Struct):
    kind: str
    job_hours: float
    job_hours_by_reason: dict[str, float]


class _DemandRow(Struct):
    start_time: datetime
    running_cpus: float | None
    waiting_cpus: float | None
    running_gpus: float | None
    waiting_gpus: float | None


class _InstalledRow(Struct):
    start_time: datetime
    end_time: datetime
    observed_share: float
    cpus: float | None
    gpus: float | None


class _PendingRow(Struct):
    reason_kind: str
    reason: str | None
    job_hours: float


def _read_demand(scope: Scope, report: Report) -> Demand:
    since, until = max(scope.since, scope.first), min(scope.until, scope.last)
    unit = next((name for name, longest in _LONGEST_PERIODS.items() if until - since <= longest), "week")
    if since >= until:
        return Demand(unit, [])
    rows = scope.rows(_DemandRow, SQL["demand"], since=since, until=until, unit=unit)
    by_start = {row.start_time.timestamp(): row for row in rows}
    installed = scope.rows(_InstalledRow, SQL["installed"], since=since, until=until, unit=unit)
    steps = [_demand_step(scope, report, row, by_start.get(row.start_time.timestamp())) for row in installed]
    return Demand(unit, steps)


def _demand_step(
    scope: Scope, report: Report, installed: _InstalledRow, jobs: _DemandRow | None
) -> DemandStep:
    start, end = scope.local(installed.start_time), scope.local(installed.end_time)
    observed = installed.observed_share > 0
    if jobs is None:
        if not observed:
            return DemandStep(start, end, None, None)
        # Without a row nothing ran, but only the runs themselves could say that none waited.
        waiting = None if report.header.is_pruned(start) else 0
        jobs = _DemandRow(start, running_cpus=0, waiting_cpus=waiting, running_gpus=0, waiting_gpus=waiting)
    cpus = MeanLoad(jobs.running_cpus, jobs.waiting_cpus, installed.cpus if observed else None)
    gpus = MeanLoad(jobs.running_gpus, jobs.waiting_gpus, installed.gpus if observed else None)
    return DemandStep(start, end, cpus, gpus)


def _read_all_waits(scope: Scope, report: Report) -> WaitPercentiles | None:
    rows = scope.rows(WaitPercentiles, SQL["waits"], split=False)
    return rows[0] if rows else None


def _read_grouped_waits(scope: Scope, report: Report) -> list[WaitPercentiles]:
    return scope.rows(WaitPercentiles, SQL["waits"], split=True)


def _count_started_runs(scope: Scope, report: Report) -> int:
    waits = report[WAITS]
    return waits.runs + waits.unknown_runs if waits else 0


def _read_wait_causes(scope: Scope, report: Report) -> list[WaitCause] | None:
    """Gives None for a period without polls."""
    if not report.header.observed_share:
        return None
    by_kind: dict[str, dict[str, float]] = {}
    for row in scope.rows(_PendingRow, SQL["pending"]):
        by_reason, reason = by_kind.setdefault(row.reason_kind, {}), row.reason or "None"
        by_reason[reason] = by_reason.get(reason, 0) + row.job_hours
    causes = (WaitCause(kind, sum(by_reason.values()), by_reason) for kind, by_reason in by_kind.items())
    return sorted(causes, key=lambda cause: -cause.job_hours)


DEMAND = Part("demand", _read_demand, slow=True)
WAITS = Part("waits", _read_all_waits)
RUNS_STARTED = Part("runs_started", _count_started_runs)
GROUPED_WAITS = Part("waits_by_partition_and_size", _read_grouped_waits, slow=True)
WAIT_CAUSES = Part("wait_causes", _read_wait_causes)


def _waits_finding(report: Report) -> Iterator[str]:
    waits = report[WAITS]
    if waits is None:
        return
    median, p95, since = waits.eligible_median_seconds, waits.eligible_p95_seconds, "becoming eligible"
    if median is None:
        median, p95, since = waits.submit_median_seconds, waits.submit_p95_seconds, "submission"
    if median is None:
        yield "It is not known how long the jobs waited."
        return
    jobs = "the jobs whose wait is known" if waits.unknown_runs else "the jobs"
    half = f"within {duration(median)}" if median >= 1 else "at once"
    yield f"Half of {jobs} started {half}, and 95% within {duration(p95)} of {since}."


def note_unknown_waits(report: Report) -> Iterator[str]:
    waits = report[WAITS]
    if waits and waits.unknown_runs:
        yield f"Waits and the queue leave out {counted(waits.unknown_runs, 'job')} whose wait is not known."


def _lost_to_retention(report: Report) -> Iterator[str]:
    if report.header.is_pruned(report.header.start_time):
        yield "the queue in the demand charts"


def _job_size(up_to_cpus: int | None) -> str:
    """Names a class of job sizes. Each reaches four times as high as the one before."""
    if up_to_cpus is None:
        return "unknown"
    return "1 CPU" if up_to_cpus == 1 else f"{up_to_cpus // 4 + 1:,} to {up_to_cpus:,} CPUs"


def _chart(demand: Demand, resource: Literal["cpus", "gpus"]) -> str:
    """Draws what ran, what waited and what was installed. A step of which nothing is known stays blank."""
    from monster.report import charts

    loads: list[MeanLoad] = [getattr(step, resource) or MeanLoad(None, None, None) for step in demand.pieces]
    running = np.array([load.running for load in loads], dtype=float)
    waiting = np.array([load.waiting for load in loads], dtype=float)
    installed = np.array([load.installed for load in loads], dtype=float)
    times = [demand.pieces[0].start_time, *(step.end_time for step in demand.pieces)]
    edges = charts.x_values(times)

    axes = charts.new_axes(9.2, 2.2)
    axes.stairs(running + waiting, edges, fill=True, color=charts.ORANGE)
    axes.stairs(running, edges, fill=True, color=charts.BLUE)
    axes.stairs(installed, edges, baseline=None, color=charts.INK, linewidth=1.4)
    axes.set_xlim(edges[0], edges[-1])
    charts.label_times(axes, times[0].tzinfo)
    return charts.to_svg(axes, np.nanmax([*(running + waiting), *running, *installed, 1]))


SECTION = ReportSection(
    name="demand",
    heading="Demand and waits",
    parts=[DEMAND, WAITS, RUNS_STARTED, GROUPED_WAITS, WAIT_CAUSES],
    findings={"Waits": _waits_finding},
    notes=[note_unknown_waits],
    lost_to_retention=_lost_to_retention,
    template_values=lambda report: {"cause_labels": _CAUSE_LABELS, "job_size": _job_size, "chart": _chart},
)
