"""Who used the cluster, what that cost, and what was wasted."""

from collections import Counter
from typing import Any

from msgspec import Struct

from monster.report.scope import Scope
from monster.report.sums import grouped, known_total, total
from monster.settings import ReportSettings

# Runs that gave nothing back, or had to start again. A run that timed out may have saved its work.
_LOST = ("FAILED", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL", "PREEMPTED", "REQUEUED")


class Use(Struct):
    name: str | None
    cpu_hours: float
    memory_gib_hours: float | None
    gpu_hours: float | None
    billing_hours: float | None
    cost: float | None


class Usage(Struct):
    currency: str
    total: Use
    accounts: list[Use]
    users: list[Use]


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


def read_usage(scope: Scope, rates: ReportSettings) -> Usage:
    rows = scope.rows("usage")

    def ranked(column: str) -> list[Use]:
        uses = (_use(name, own, rates) for name, own in grouped(rows, column).items())
        return sorted(uses, key=lambda use: (-(use.cost or 0), -use.cpu_hours, use.name or ""))

    return Usage(rates.currency, _use(None, rows, rates), ranked("account"), ranked("user_name"))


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
    cpu = total(rows, "cpu_hours")
    memory, gpu, billing = (known_total(rows, f"{each}_hours") for each in ("memory_gib", "gpu", "billing"))
    priced = [(cpu, rates.cpu_rate), (memory, rates.memory_rate), (billing, rates.billing_rate)]
    has_rates = rates.gpu_model_rates or rates.gpu_rate is not None or any(r is not None for _, r in priced)
    priced += [(row.gpu_hours, rates.gpu_model_rates.get(row.gpu_model, rates.gpu_rate)) for row in rows]
    cost = sum((hours or 0) * (rate or 0) for hours, rate in priced) if has_rates else None
    return Use(name, cpu, memory, gpu, billing, cost)
