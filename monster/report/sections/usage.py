"""The section on who used the cluster, and what that cost."""

from collections.abc import Callable, Iterator
from decimal import Decimal

from msgspec import Struct

from monster.report.formatting import HOUR_UNITS, counted, listed, money, number, percent
from monster.report.scope import SQL, Scope
from monster.report.section import Part, Report, ReportSection
from monster.report.sections.demand import RUNS_STARTED
from monster.report.sections.forecast import partitions_sharing_nodes
from monster.report.sections.hours import HOURS, ResourceHours, class_total, hours_of
from monster.report.sums import grouped, total, total_or_unknown
from monster.store.rates import as_parameter

# With more unobserved time than this, the polls' hours cannot be held against those of the jobs.
_MOST_UNOBSERVED = 0.1
# An excess of this share can come from the timing of polls alone.
_NEGLIGIBLE = 0.001
_RESERVED = "unused_reservation"
_AMOUNTS = ("cpu_hours", "memory_gib_hours", "gpu_hours", "billing_hours")
_AMOUNT_LABELS = {"cpu_hours": "CPUs", "memory_gib_hours": "memory", "gpu_hours": "GPUs"}


class UsageTotal(Struct):
    """What an account, a user or everyone used. A figure named in `incomplete` is unknown for some jobs."""

    name: str | None
    cpu_hours: float | None
    memory_gib_hours: float | None
    gpu_hours: float | None
    billing_hours: float | None
    cost: float | None
    shard_hours: float | None
    incomplete: list[str]
    # These are part of the cost, but not of `cpu_hours`.
    unused_reservation_cpu_hours: float


class SharedCards(Struct):
    """A GPU model that lent shards. Polls count such a card whole, and `used_gpu_hours` only its parts."""

    gpu_model: str | None
    shard_hours: float
    used_gpu_hours: float | None
    # The difference. It is an estimate from the polls, for a whole cluster that was mostly observed.
    unlent_gpu_hours: float | None


class UsageSummary(Struct):
    currency: str
    total: UsageTotal
    accounts: list[UsageTotal]
    users: list[UsageTotal]
    has_rates: bool
    shared_cards: list[SharedCards]
    rates: list[str]
    # Why the costs may not be final or whole.
    caveats: list[str]
    # The accounts that were asked for. None is all.
    in_accounts: list[str] | None


class _UsageRow(Struct):
    account: str | None
    user_name: str | None
    gpu_model: str | None
    kind: str
    cpu_hours: float | None
    memory_gib_hours: float | None
    gpu_hours: float | None
    billing_hours: float | None
    shard_hours: float | None
    cost: Decimal | None
    rates: list[str]
    incomplete: list[str]


class _CurrencyRow(Struct):
    currency: str


class _CaveatRow(Struct):
    message: str


def _read_usage(scope: Scope, report: Report) -> UsageSummary:
    prices = as_parameter(scope.settings.price_list())
    rows = scope.rows(_UsageRow, SQL["usage"], prices=prices)
    priced = scope.rows(_CurrencyRow, SQL["currency"], prices=prices)

    def ranked_by(name_of: Callable[[_UsageRow], str | None]) -> list[UsageTotal]:
        totals = (_usage_total(name, own, bool(priced)) for name, own in grouped(rows, name_of).items())
        return sorted(totals, key=lambda each: (-(each.cost or 0), -(each.cpu_hours or 0), each.name or ""))

    # Other partitions' and accounts' jobs may hold the cards.
    hours = None if scope.partition or scope.accounts else report[HOURS]
    return UsageSummary(
        currency=priced[0].currency if priced else scope.settings.currency,
        total=_usage_total(None, rows, bool(priced)),
        accounts=ranked_by(lambda row: row.account),
        users=ranked_by(lambda row: row.user_name),
        has_rates=bool(priced),
        shared_cards=_shared_cards(_of_jobs(rows), hours or []),
        rates=sorted({rate for row in rows for rate in row.rates}),
        caveats=[row.message for row in scope.rows(_CaveatRow, SQL["charge_caveats"])] if priced else [],
        in_accounts=scope.accounts,
    )


def _of_jobs(rows: list[_UsageRow]) -> list[_UsageRow]:
    return [row for row in rows if row.kind != _RESERVED]


def _usage_total(name: str | None, rows: list[_UsageRow], has_rates: bool) -> UsageTotal:
    incomplete = [figure for figure in (*_AMOUNTS, "cost") if any(figure in row.incomplete for row in rows)]
    amounts = {
        figure: total_or_unknown(getattr(row, figure) for row in _of_jobs(rows)) for figure in _AMOUNTS
    }
    cost = sum(row.cost or 0 for row in rows)
    return UsageTotal(
        name=name,
        cost=float(cost) if has_rates and (cost or "cost" not in incomplete) else None,
        shard_hours=total_or_unknown(row.shard_hours for row in rows),
        incomplete=incomplete,
        unused_reservation_cpu_hours=total(row.cpu_hours for row in rows if row.kind == _RESERVED),
        **amounts,
    )


def _shared_cards(rows: list[_UsageRow], hours: list[ResourceHours]) -> list[SharedCards]:
    allocated = {
        each.gpu_model: each.period.share("allocated") * each.period.total_hours
        for each in hours
        if each.resource == "gpu"
        and each.period.hours["unobserved"] <= _MOST_UNOBSERVED * each.period.total_hours
    }
    shared = []
    for model, own in grouped(rows, lambda row: row.gpu_model).items():
        if shard_hours := total(row.shard_hours for row in own):
            gpu_hours = [row.gpu_hours for row in own]
            used = None if None in gpu_hours else total(gpu_hours)
            unlent = max(allocated[model] - used, 0) if used is not None and model in allocated else None
            shared.append(SharedCards(model, shard_hours, used, unlent))
    return sorted(shared, key=lambda each: -each.shard_hours)


USAGE = Part("usage", _read_usage)


def _total_finding(report: Report) -> Iterator[str]:
    usage = report[USAGE]
    used = usage.total

    def at_least(figure: str) -> str:
        return "at least " if figure in used.incomplete else ""

    if used.cpu_hours is None:
        amounts = "an unknown number of CPU-hours"
    else:
        amounts = f"{at_least('cpu_hours')}{number(used.cpu_hours)} CPU-hours"
    if used.gpu_hours:
        amounts += f" and {at_least('gpu_hours')}{number(used.gpu_hours)} GPU-hours"
    elif used.gpu_hours is None and used.shard_hours:
        amounts += f" and {number(used.shard_hours)} shard-hours"
    if used.cost is not None:
        amounts += f", costing {at_least('cost')}{money(used.cost, usage.currency)}"
    elif usage.has_rates:
        amounts += ", at an unknown cost"
    whose = " of its own" if partitions_sharing_nodes(report) else ""
    by_whom = f" by {listed(usage.in_accounts)}" if usage.in_accounts else ""
    yield f"{counted(report[RUNS_STARTED], 'job')}{whose} started, and use{by_whom} came to {amounts}."


def _oversubscription_finding(report: Report) -> Iterator[str]:
    """Explains why jobs used more than the capacity's figures have as allocated."""
    excess = []
    for resource, unit in HOUR_UNITS.items():
        entries = hours_of(report, resource)
        hours = total(each.overallocated_hours for each in entries)
        if hours > _NEGLIGIBLE * class_total(entries, "allocated"):
            excess.append(f"{number(hours)} {unit}")
    installed = sum(each.total_hours for each in hours_of(report, "cpu"))
    exceeds_installed = 0 < installed * (1 + _NEGLIGIBLE) < (report[USAGE].total.cpu_hours or 0)
    if exceeds_installed:
        yield f"Use is more than the {number(installed)} CPU-hours that were installed."
    if excess:
        yield f"Jobs held {listed(excess)} on top of what counts as allocated."
    if exceeds_installed or excess:
        yield (
            "Slurm can give the same hardware to several jobs at once, as with OverSubscribe. "
            "Each job is charged for it in full, but it is allocated only once."
        )


def _users_finding(report: Report) -> Iterator[str]:
    usage = report[USAGE]
    kind, totals = "account", usage.accounts
    if not any(each.name for each in totals):
        kind, totals = "user", usage.users
    largest = max(totals, key=lambda each: each.cpu_hours or 0, default=None)
    if largest and largest.name and largest.cpu_hours and usage.total.cpu_hours:
        share = percent(largest.cpu_hours / usage.total.cpu_hours)
        known = "known " if "cpu_hours" in usage.total.incomplete else ""
        yield f"The largest {kind}, {largest.name}, had {share} of the {known}CPU-hours."


def note_unknown_amounts(report: Report) -> Iterator[str]:
    usage = report[USAGE]
    if figures := [figure for figure in _AMOUNT_LABELS if figure in usage.total.incomplete]:
        amounts = listed([_AMOUNT_LABELS[figure] for figure in figures])
        jobs = "some jobs" if any(getattr(usage.total, figure) for figure in figures) else "the jobs"
        yield f"Use and demand leave out the {amounts} of {jobs}, which accounting does not give."
    if any(cards.used_gpu_hours is None for cards in usage.shared_cards):
        yield "Shards count as GPU-hours only once a poll has shown how many of them a card has."
    if "cost" in usage.total.incomplete:
        yield "Costs leave out the amounts that are not known, or for which no rate fits."


def note_accounts(report: Report) -> Iterator[str]:
    if accounts := report[USAGE].in_accounts:
        yield (
            f"Use and waste are those of {listed(accounts)}, with their sub-accounts. "
            "The other figures are of all accounts."
        )


SECTION = ReportSection(
    name="usage",
    heading="Who used it",
    parts=[USAGE],
    findings={"Use": _total_finding, "Oversubscribed": _oversubscription_finding, "Users": _users_finding},
    notes=[note_accounts, note_unknown_amounts],
)
