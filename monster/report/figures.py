"""Every figure of a report. As JSON, this is `monster report --format json`."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from msgspec import Struct

from monster.report.demand import Demand, WaitCause, Waits, read_demand, read_wait_causes, read_waits
from monster.report.hours import ResourceHours, read_hours
from monster.report.outlook import Plan, read_plan
from monster.report.reliability import Reliability, read_reliability
from monster.report.scope import Scope
from monster.report.usage import Outcomes, Usage, read_outcomes, read_usage
from monster.settings import ReportSettings
from monster.store.database import Database
from monster.store.query import reading

T = TypeVar("T")


class Report(Struct, kw_only=True):
    """What needs polls is None without them, and `left_out` says so."""

    cluster: str
    partition: str | None
    timezone: str
    start_time: datetime
    end_time: datetime
    previous_start_time: datetime
    observed_share: float
    # Retention has deleted the single runs, and the outages, before these.
    detail_from: datetime | None
    outages_from: datetime | None
    findings: dict[str, str] = {}
    left_out: list[str] = []
    runs_started: int
    runs_ended: int
    # Loaded after release 0.1 had pruned their hours, and so in no figure unless they were known before.
    runs_loaded_late: int
    hours: list[ResourceHours] | None
    demand: Demand
    waits: Waits | None
    waits_by_partition_and_size: list[Waits]
    wait_causes: list[WaitCause] | None
    usage: Usage
    outcomes: Outcomes
    reliability: Reliability | None
    plan: Plan


def read_report(database: Database, scope: Scope, settings: ReportSettings) -> Report:
    """The slowest parts are read side by side, each on a connection of its own."""

    def apart(read: Callable[[Scope], T]) -> T:
        with reading(database) as connection:
            return read(replace(scope, connection=connection))

    with ThreadPoolExecutor() as threads:
        demand = threads.submit(apart, read_demand)
        plan = threads.submit(apart, partial(read_plan, target=settings.target_percent / 100))
        split_waits = threads.submit(apart, partial(read_waits, split=True))
        observed = scope.rows("coverage")[0].share
        waits, outcomes = next(iter(read_waits(scope, split=False)), None), read_outcomes(scope)
        hours = read_hours(scope) if observed else None
        return Report(
            cluster=scope.cluster,
            partition=scope.partition,
            timezone=str(scope.zone),
            start_time=scope.local(scope.since),
            end_time=scope.local(scope.until),
            previous_start_time=scope.local(scope.previous().since),
            observed_share=observed,
            detail_from=scope.detail_from and scope.local(scope.detail_from),
            outages_from=scope.outages_from and scope.local(scope.outages_from),
            runs_started=waits.runs + waits.unknown_runs if waits else 0,
            runs_ended=sum(outcomes.runs_by_state.values()),
            runs_loaded_late=scope.count_late_runs(),
            hours=hours,
            waits=waits,
            wait_causes=read_wait_causes(scope) if observed else None,
            usage=read_usage(scope, settings, hours or []),
            outcomes=outcomes,
            reliability=read_reliability(scope) if observed else None,
            waits_by_partition_and_size=split_waits.result(),
            demand=demand.result(),
            plan=plan.result(),
        )
