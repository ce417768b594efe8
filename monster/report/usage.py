"""Who used the cluster, what that cost, and what was wasted."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from monster.report.hours import ResourceHours
from monster.report.scope import Scope
from monster.report.sums import grouped, has_unknown, known_total, total
from monster.settings import ReportSettings

# Runs that gave nothing back, or had to start again. A run that timed out may have saved its work.
_LOST = ("FAILED", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "REQUEUED")
_AMOUNTS = ("cpu_hours", "memory_gib_hours", "gpu_hours", "billing_hours")
# With more unobserved time than this, the polls' hours cannot be held against those of the jobs.
_MOST_UNOBSERVED = 0.1


class Use(Struct):
    """A figure that is named in `incomplete` leaves out some jobs, of which it is unknown."""

    name: str | None
    cpu_hours: float | None
    memory_gib_hours: float | None
    gpu_hours: float | None
    billing_hours: float | None
    cost: float | None
    shard_hours: float | None
    incomplete: list[str]


class SharedCards(Struct):
    """A GPU model that lent shards. Polls count such a card whole, and `used_gpu_hours` only its parts."""

    gpu_model: str | None
    shard_hours: float
    used_gpu_hours: float | None
    # The difference. It is an estimate from the polls, for a whole cluster that was mostly observed.
    unlent_gpu_hours: float | None


class Usage(Struct):
    currency: str
    total: Use
    accounts: list[Use]
    users: list[Use]
    has_rates: bool
    shared_cards: list[SharedCards]


class Waster(Struct):
    """`hours` are part of `of_hours`: all that was measured or, for lost work, all that ended."""

    user_name: str | None
    hours: float
    of_hours: float


class Waste(Struct):
    kind: str
    hours: float
    of_hours: float
    users: list[Waster]


class Outcomes(Struct):
    """Of the runs that ended in the period, each counted whole."""

    runs_by_state: dict[str, int]
    waste: list[Waste]


def read_usage(scope: Scope, rates: ReportSettings, hours: list[ResourceHours]) -> Usage:
    rows = scope.rows("usage")

    def ranked(column: str) -> list[Use]:
        uses = (_use(name, own, rates) for name, own in grouped(rows, column).items())
        return sorted(uses, key=lambda use: (-(use.cost or 0), -(use.cpu_hours or 0), use.name or ""))

    return Usage(
        rates.currency,
        _use(None, rows, rates),
        ranked("account"),
        ranked("user_name"),
        _has_rates(rates),
        # Other partitions' jobs may hold the cards of a partition's nodes.
        _shared_cards(rows, [] if scope.partition else hours),
    )


def read_outcomes(scope: Scope) -> Outcomes:
    rows = scope.rows("outcomes")
    states: Counter[str] = Counter()
    for row in rows:
        states[row.state] += row.runs
    users = grouped(rows, "user_name").items()
    kinds = {
        f"unused_{name}": [
            Waster(user, total(own, f"unused_{name}_hours"), total(own, f"measured_{name}_hours"))
            for user, own in users
        ]
        for name in ("cpu", "memory", "gpu")
    }
    kinds["lost_cpu"] = [
        Waster(user, total((row for row in own if row.state in _LOST), "cpu_hours"), total(own, "cpu_hours"))
        for user, own in users
    ]
    waste = []
    for kind, wasters in kinds.items():
        if whole := total(wasters, "of_hours"):
            ranked = sorted((each for each in wasters if each.hours), key=lambda each: -each.hours)
            waste.append(Waste(kind, total(wasters, "hours"), whole, ranked))
    return Outcomes(dict(states.most_common()), waste)


def _use(name: str | None, rows: list[Any], rates: ReportSettings) -> Use:
    cpu, memory, gpu, billing = (known_total(rows, column) for column in _AMOUNTS)
    charges = [charge for row in rows for charge in _charges(row, rates)]
    incomplete = [column for column in _AMOUNTS if has_unknown(rows, column)]
    if has_unknown(charges, "cost"):
        incomplete.append("cost")
    cost = known_total(charges, "cost") if _has_rates(rates) else None
    return Use(name, cpu, memory, gpu, billing, cost, known_total(rows, "shard_hours"), incomplete)


class _Charge(NamedTuple):
    cost: float | None


def _charges(row: Any, rates: ReportSettings) -> Iterator[_Charge]:
    """Prices each amount of a row that has a rate."""
    gpu_rate = rates.gpu_model_rates.get(row.gpu_model, rates.gpu_rate)
    if row.gpu_hours is None and row.gpu_model is None:
        # They may have been of any model.
        gpu_rate = gpu_rate or max(rates.gpu_model_rates.values(), default=None)
    amount_rates = (rates.cpu_rate, rates.memory_rate, gpu_rate, rates.billing_rate)
    for column, rate in zip(_AMOUNTS, amount_rates, strict=True):
        if rate:
            hours = getattr(row, column)
            yield _Charge(None if hours is None else hours * rate)


def _has_rates(rates: ReportSettings) -> bool:
    plain = (rates.cpu_rate, rates.memory_rate, rates.gpu_rate, rates.billing_rate)
    return bool(rates.gpu_model_rates) or any(rate is not None for rate in plain)


def _shared_cards(rows: list[Any], hours: list[ResourceHours]) -> list[SharedCards]:
    allocated = {
        each.gpu_model: each.period.share("allocated") * each.period.total_hours
        for each in hours
        if each.resource == "gpu"
        and each.period.hours["unobserved"] <= _MOST_UNOBSERVED * each.period.total_hours
    }
    shared = []
    for model, own in grouped(rows, "gpu_model").items():
        if shard_hours := total(own, "shard_hours"):
            used = None if has_unknown(own, "gpu_hours") else total(own, "gpu_hours")
            unlent = max(allocated[model] - used, 0) if used is not None and model in allocated else None
            shared.append(SharedCards(model, shard_hours, used, unlent))
    return sorted(shared, key=lambda each: -each.shard_hours)
