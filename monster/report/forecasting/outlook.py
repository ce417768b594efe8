"""Works out for each pool what is forecast, what runs out first and when, and what to buy."""

from datetime import date, timedelta
from typing import Literal

from msgspec import Struct

from monster.report.forecasting.forecast import MIN_WEEKS, forecast
from monster.report.forecasting.pools import NodeType, Pool
from monster.report.forecasting.purchase import Purchase, purchase_for
from monster.report.forecasting.trends import Trend, make_trend
from monster.report.forecasting.weeks import RECENT_WEEKS, WeeklyHistory
from monster.report.scope import SQL, Scope
from monster.report.sums import grouped, total

# What to buy follows what jobs ask for now, even in a report on a whole year.
_REQUESTS_SPAN = timedelta(days=92)


class ResourceRatios(Struct):
    gib_per_cpu: float | None
    cpus_per_gpu: float | None


class Outlook(Struct):
    """One pool's future. Where it is known what is installed, `trends` begin with what runs out first."""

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
    asked: ResourceRatios
    installed: ResourceRatios
    purchase: Purchase | None


class CapacityPlan(Struct):
    as_of: date
    target: float
    source: Literal["polls", "accounting"]
    weeks: list[date]
    outlooks: list[Outlook]
    # These have no forecast, because accounting does not say how much of them jobs held.
    unknown_resources: list[str]

    def passing_target(self) -> list[Outlook]:
        """Gives the pools that are above the target or expected to pass it, soonest first."""
        passing = (each for each in self.outlooks if each.trends and each.trends[0].urgency()[0] < date.max)
        return sorted(passing, key=lambda each: each.trends[0].urgency())


class _RequestsRow(Struct):
    partition: str | None
    memory_mib_hours: float | None
    cpu_hours: float | None
    gpu_job_cpu_hours: float | None
    gpu_hours: float | None


class _AllocatedRow(Struct):
    partition: str | None
    resource: str
    gpu_model: str | None
    allocated_hours: float
    observed_hours: float


def read_plan(scope: Scope) -> CapacityPlan:
    target = scope.settings.target_percent / 100
    inventory = scope.rows(NodeType, SQL["inventory"], until=scope.as_of)
    history = WeeklyHistory(scope, inventory)
    recently = max(scope.since, min(scope.until, scope.last) - _REQUESTS_SPAN)
    requests = scope.rows(_RequestsRow, SQL["requests"], since=recently)
    pools = _pools(scope, inventory, history)
    outlooks = [_outlook(pool, inventory, history, requests, target) for pool in pools]
    if len(history.mondays) < MIN_WEEKS:
        allocated = scope.rows(_AllocatedRow, SQL["allocated_by_partition"])
        for pool, outlook in zip(pools, outlooks, strict=True):
            outlook.pressures = _allocated_shares(pool, allocated)
    return CapacityPlan(
        as_of=scope.local(scope.as_of).date(),
        target=target,
        source="polls" if history.from_polls else "accounting",
        weeks=history.mondays,
        outlooks=outlooks,
        unknown_resources=[resource for resource in pools[0].resources if not history.knows(resource)],
    )


def _pools(scope: Scope, inventory: list[NodeType], history: WeeklyHistory) -> list[Pool]:
    """Lists all that the report is about, then each partition in it, and then each GPU model."""
    whole = Pool("partition", scope.partition) if scope.partition else Pool("cluster")
    if inventory:
        partitions = {name for node_type in inventory for name in node_type.partitions}
        models = {model for node_type in whole.members(inventory) for model in node_type.gpu_models}
    else:
        partitions, models = history.partitions(), history.gpu_models(scope.partition)
    pools = [whole]
    if not scope.partition:
        pools += [Pool("partition", name) for name in sorted(partitions)]
    return pools + [Pool("gpu_model", scope.partition, model) for model in sorted(models, key=str)]


def _outlook(
    pool: Pool, inventory: list[NodeType], history: WeeklyHistory, requests: list[_RequestsRow], target: float
) -> Outlook:
    members = pool.members(inventory)
    trends = _trends(pool, members, history, target)
    other_partitions = {name for each in members for name in each.partitions} - {pool.partition}
    bound_weeks = history.count_bound_weeks(pool)
    return Outlook(
        kind=pool.kind,
        partition=pool.partition,
        gpu_model=pool.gpu_model,
        nodes=sum(each.nodes for each in members),
        shares_nodes_with=sorted(other_partitions) if pool.kind == "partition" else [],
        bound_weeks=bound_weeks,
        capacity_bound=bound_weeks > min(len(history.mondays), RECENT_WEEKS) / 2,
        trends=trends,
        pressures={trend.resource: trend.pressure() for trend in trends if trend.installed},
        asked=_requested_ratios(pool, requests),
        installed=_installed_ratios(pool, members),
        purchase=purchase_for(pool, members, trends, target),
    )


def _trends(pool: Pool, members: list[NodeType], history: WeeklyHistory, target: float) -> list[Trend]:
    """Forecasts each resource that the pool has, and puts the most urgent first."""
    trends = []
    for resource in filter(history.knows, pool.resources):
        held, installed = history.held(pool, resource), pool.installed(members, resource)
        # Where the nodes are not known, only the jobs show that there is such a resource.
        exists = installed > 0 if members else held.any()
        if exists and history.mondays:
            expected = forecast(history.week_numbers, held)
            trends.append(
                make_trend(resource, installed or None, held, expected, history.mondays[-1], target)
            )
    return sorted(trends, key=Trend.urgency)


def _requested_ratios(pool: Pool, requests: list[_RequestsRow]) -> ResourceRatios:
    if pool.kind == "gpu_model":
        return ResourceRatios(None, None)
    own = [row for row in requests if pool.partition in (None, row.partition)]
    gib_hours = total(row.memory_mib_hours for row in own) / 1024
    gpu_job_cpu_hours = total(row.gpu_job_cpu_hours for row in own)
    return ResourceRatios(
        gib_per_cpu=_ratio(gib_hours, total(row.cpu_hours for row in own)),
        cpus_per_gpu=_ratio(gpu_job_cpu_hours, total(row.gpu_hours for row in own)),
    )


def _installed_ratios(pool: Pool, members: list[NodeType]) -> ResourceRatios:
    with_gpus = [each for each in members if each.gpu_models]
    gpus_of_any_model = Pool("cluster").installed(with_gpus, "gpu")
    return ResourceRatios(
        gib_per_cpu=_ratio(pool.installed(members, "memory"), pool.installed(members, "cpu")),
        cpus_per_gpu=_ratio(pool.installed(with_gpus, "cpu"), gpus_of_any_model),
    )


def _allocated_shares(pool: Pool, rows: list[_AllocatedRow]) -> dict[str, float]:
    """Gives the share of each resource that was allocated in the period, highest first."""
    in_pool = [
        row
        for row in rows
        if row.partition == pool.partition
        and row.resource in pool.resources
        and pool.includes_model(row.gpu_model)
    ]
    shares = {
        resource: total(row.allocated_hours for row in own) / total(row.observed_hours for row in own)
        for resource, own in grouped(in_pool, lambda row: row.resource).items()
    }
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _ratio(amount: float, per: float) -> float | None:
    return amount / per if amount and per else None
