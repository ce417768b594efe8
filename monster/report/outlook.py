"""For each pool: what is forecast, what runs out first and when, and what to buy."""

from datetime import date, timedelta
from typing import Any, Literal

from msgspec import Struct

from monster.report.forecast import MIN_WEEKS, forecast
from monster.report.pools import NodeType, Pool
from monster.report.purchase import Purchase, purchase_for
from monster.report.scope import Scope
from monster.report.sums import grouped, total
from monster.report.trends import Trend, trend_of
from monster.report.weeks import RECENT_WEEKS, Weeks

# What to buy follows what jobs ask for now, even in a report on a whole year.
_SHAPES_SPAN = timedelta(days=92)


class Shape(Struct):
    gib_per_cpu: float | None
    cpus_per_gpu: float | None


class Outlook(Struct):
    """`trends` begin with the resource that binds first, where it is known what is installed."""

    kind: str
    partition: str | None
    gpu_model: str | None
    nodes: int
    shares_nodes_with: list[str]
    bound_weeks: int
    capacity_bound: bool
    trends: list[Trend]
    # The share of each resource that is allocated, most urgent first: as forecast, or else in the period.
    pressures: dict[str, float]
    asked: Shape
    installed: Shape
    purchase: Purchase | None


class Plan(Struct):
    as_of: date
    target: float
    source: Literal["polls", "accounting"]
    weeks: list[date]
    outlooks: list[Outlook]
    # These have no forecast, because accounting does not say how much of them jobs held.
    unknown_resources: list[str]


def read_plan(scope: Scope, target: float) -> Plan:
    inventory = [NodeType(*row) for row in scope.rows("inventory", until=scope.as_of)]
    recently = max(scope.since, min(scope.until, scope.last) - _SHAPES_SPAN)
    weeks, shapes = Weeks(scope, inventory), scope.rows("shapes", since=recently)
    pools = _pools(scope, inventory, weeks)
    outlooks = [_outlook(pool, inventory, weeks, shapes, target) for pool in pools]
    if len(weeks.mondays) < MIN_WEEKS:
        rows = scope.rows("shares")
        for pool, outlook in zip(pools, outlooks, strict=True):
            outlook.pressures = _period_shares(pool, rows)
    source: Literal["polls", "accounting"] = "polls" if weeks.from_polls else "accounting"
    unknown: list[str] = [resource for resource in pools[0].resources if not weeks.knows(resource)]
    return Plan(scope.local(scope.as_of).date(), target, source, weeks.mondays, outlooks, unknown)


def _pools(scope: Scope, inventory: list[NodeType], weeks: Weeks) -> list[Pool]:
    whole = Pool("partition", scope.partition) if scope.partition else Pool("cluster")
    names = {name for each in inventory for name in each.partitions} if inventory else weeks.partitions()
    models = {model for each in whole.members(inventory) for model in each.gpu_models}
    models = models if inventory else weeks.gpu_models(scope.partition)
    partitions = [] if scope.partition else [Pool("partition", name) for name in sorted(names)]
    return [
        whole,
        *partitions,
        *(Pool("gpu_model", scope.partition, each) for each in sorted(models, key=str)),
    ]


def _outlook(
    pool: Pool, inventory: list[NodeType], weeks: Weeks, shapes: list[Any], target: float
) -> Outlook:
    members, trends = pool.members(inventory), []
    for resource in filter(weeks.knows, pool.resources):
        held, installed = weeks.held(pool, resource), pool.installed(members, resource)
        if len(held) and (installed if members else held.any()):
            made = forecast(weeks.numbers, held)
            trends.append(trend_of(resource, installed or None, held, made, weeks.mondays[-1], target))
    trends.sort(key=Trend.urgency)
    others = {name for each in members for name in each.partitions} - {pool.partition}
    bound = weeks.bound_weeks(pool)
    asked = (
        [] if pool.kind == "gpu_model" else [row for row in shapes if pool.partition in (None, row.partition)]
    )
    with_gpus = [each for each in members if each.gpu_models]
    return Outlook(
        *pool,
        nodes=sum(each.nodes for each in members),
        shares_nodes_with=sorted(others) if pool.kind == "partition" else [],
        bound_weeks=bound,
        capacity_bound=2 * bound > min(len(weeks.mondays), RECENT_WEEKS),
        trends=trends,
        pressures={trend.resource: trend.pressure() for trend in trends if trend.installed},
        asked=Shape(
            _ratio(total(asked, "memory_mib_hours") / 1024, total(asked, "cpu_hours")),
            _ratio(total(asked, "gpu_job_cpu_hours"), total(asked, "gpu_hours")),
        ),
        installed=Shape(
            _ratio(pool.installed(members, "memory"), pool.installed(members, "cpu")),
            _ratio(pool.installed(with_gpus, "cpu"), Pool("cluster").installed(with_gpus, "gpu")),
        ),
        purchase=purchase_for(pool, members, trends, target),
    )


def _period_shares(pool: Pool, rows: list[Any]) -> dict[str, float]:
    own = [row for row in rows if row.partition == pool.partition and row.resource in pool.resources]
    shares = {
        resource: total(parts, "allocated_hours") / total(parts, "observed_hours")
        for resource, parts in grouped((row for row in own if pool.counts(row.gpu_model)), "resource").items()
    }
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _ratio(amount: float, per: float) -> float | None:
    return amount / per if amount and per else None
