"""Demand against capacity, how long jobs waited, and why."""

from datetime import datetime, timedelta

from msgspec import Struct

from monster.report.scope import Scope

_LONGEST = {"hour": timedelta(days=3), "day": timedelta(days=100)}


class Load(Struct):
    """Means, or None where unknown. What is installed is known only from polls."""

    running: float | None
    waiting: float | None
    installed: float | None


class Piece(Struct):
    """Its loads are None if nothing is known of it."""

    start_time: datetime
    end_time: datetime
    cpus: Load | None
    gpus: Load | None


class Demand(Struct):
    step: str
    pieces: list[Piece]


class Waits(Struct):
    """Of the `runs` that started in the period and whose wait is known. `unknown_runs` are the others."""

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


def read_demand(scope: Scope) -> Demand:
    since, until = max(scope.since, scope.first), min(scope.until, scope.last)
    step = next((name for name, longest in _LONGEST.items() if until - since <= longest), "week")
    if since >= until:
        return Demand(step, [])
    cut = {"since": since, "until": until, "unit": step}
    asked = {row.start_time.timestamp(): row for row in scope.rows("demand", **cut)}
    pieces = []
    for row in scope.rows("installed", **cut):
        jobs = asked.get(row.start_time.timestamp())
        # Without a row nothing ran, but only the runs themselves could say that none waited.
        none_waiting = None if scope.is_pruned(row.start_time) else 0
        cpus, gpus = (
            Load(
                getattr(jobs, f"running_{name}", 0),
                getattr(jobs, f"waiting_{name}", none_waiting),
                getattr(row, name) if row.share else None,
            )
            if jobs or row.share
            else None
            for name in ("cpus", "gpus")
        )
        pieces.append(Piece(scope.local(row.start_time), scope.local(row.end_time), cpus, gpus))
    return Demand(step, pieces)


def read_waits(scope: Scope, *, split: bool) -> list[Waits]:
    """By partition and size, or all together."""
    return [Waits(*row) for row in scope.rows("waits", split=split)]


def read_wait_causes(scope: Scope) -> list[WaitCause]:
    kinds: dict[str, dict[str, float]] = {}
    for row in scope.rows("pending"):
        reasons = kinds.setdefault(row.reason_kind, {})
        reasons[row.reason or "None"] = reasons.get(row.reason or "None", 0) + row.job_hours
    causes = (WaitCause(kind, sum(reasons.values()), reasons) for kind, reasons in kinds.items())
    return sorted(causes, key=lambda cause: -cause.job_hours)
