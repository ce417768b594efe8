"""The few sentences with which a report opens."""

from collections.abc import Iterator
from datetime import date

from monster.report import words
from monster.report.figures import Report
from monster.report.forecast import MIN_WEEKS
from monster.report.hours import Split
from monster.report.outlook import Outlook, Plan
from monster.report.words import counted, listed, number, percent

# An excess of this share can come from the timing of polls alone.
_NEGLIGIBLE = 0.001


def findings(report: Report) -> dict[str, str]:
    topics = {
        "Use": _use(report),
        "Oversubscribed": _oversubscribed(report),
        "Outlook": _outlook(report.plan),
        "To buy": _purchase(report.plan),
        "Waits": _waits(report),
        "Unusable": _unusable(report),
        "Users": _users(report),
        "Reliability": _outages(report),
    }
    return {topic: text for topic, sentences in topics.items() if (text := " ".join(sentences))}


def _splits(report: Report, resource: str, which: str = "period") -> list[Split]:
    found = (getattr(each, which) for each in report.hours or () if each.resource == resource)
    return [split for split in found if split]


def _hours(splits: list[Split], name: str) -> float:
    return sum(each.hours[name] for each in splits)


def _allocated(splits: list[Split]) -> str:
    return percent(_hours(splits, "allocated") / sum(each.observed_hours for each in splits))


def _sharing(report: Report) -> list[str]:
    """The other partitions whose jobs run on the nodes of the one reported on."""
    outlooks = (
        each for each in report.plan.outlooks if report.partition and each.partition == report.partition
    )
    return next((each.shares_nodes_with for each in outlooks), [])


def _use(report: Report) -> Iterator[str]:
    if present := [name for name in words.RESOURCES if _splits(report, name)]:
        shares = [f"{_allocated(_splits(report, name))} of the {words.RESOURCES[name]}" for name in present]
        before = [_splits(report, name, "previous") for name in present]
        against = f", against {listed([*map(_allocated, before)])} the period before" if all(before) else ""
        if sharing := _sharing(report):
            yield f"On its nodes, shared with {_few(sharing)}, all jobs held {listed(shares)}{against}."
        else:
            yield f"Jobs held {listed(shares)}{against}."
    total = report.usage.total

    def at_least(figure: str) -> str:
        return "at least " if figure in total.incomplete else ""

    cpus = f"{at_least('cpu_hours')}{number(total.cpu_hours)}"
    if total.cpu_hours is None:
        cpus = "an unknown number of"
    gpus = f" and {at_least('gpu_hours')}{number(total.gpu_hours)} GPU-hours" if total.gpu_hours else ""
    if total.gpu_hours is None and total.shard_hours:
        gpus = f" and {number(total.shard_hours)} shard-hours"
    cost = ", at an unknown cost" if report.usage.has_rates else ""
    if total.cost is not None:
        cost = f", costing {at_least('cost')}{words.money(total.cost, report.usage.currency)}"
    started = counted(report.runs_started, "job") + (" of its own" if _sharing(report) else "")
    yield f"{started} started, and use came to {cpus} CPU-hours{gpus}{cost}."


def _oversubscribed(report: Report) -> Iterator[str]:
    """Explains why jobs used more than the capacity's figures have as allocated."""
    excess = []
    for name, unit in words.HOURS.items():
        splits = _splits(report, name)
        hours = sum(each.overallocated_hours or 0 for each in splits)
        if hours > _NEGLIGIBLE * _hours(splits, "allocated"):
            excess.append(f"{number(hours)} {unit}")
    installed = sum(each.total_hours for each in _splits(report, "cpu"))
    exceeds = 0 < installed * (1 + _NEGLIGIBLE) < (report.usage.total.cpu_hours or 0)
    if exceeds:
        yield f"Use is more than the {number(installed)} CPU-hours that were installed."
    if excess:
        yield f"Jobs held {listed(excess)} on top of what counts as allocated."
    if exceeds or excess:
        yield (
            "Slurm can give the same hardware to several jobs at once, as with OverSubscribe. "
            "Each job is charged for it in full, but it is allocated only once."
        )


def _unusable(report: Report) -> Iterator[str]:
    said = None
    for name in ("cpu", "gpu"):
        splits = _splits(report, name)
        if unusable := _hours(splits, "unallocatable"):
            share = f"{percent(unusable / (unusable + _hours(splits, 'idle')))} ({number(unusable)})"
            why = ""
            for cause, text in words.CAUSES.items():
                if sum(each.unallocatable_hours_by_cause[cause] for each in splits) > unusable / 2:
                    why = f", mostly because {text}"
            if why == said:
                yield f"The same goes for {share} of the {words.HOURS[name]}."
            else:
                yield f"Of the {words.HOURS[name]} that looked idle, {share} could not have been used{why}."
            said = why


def _few(names: list[str]) -> str:
    return listed([*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else names)


def _pressed(plan: Plan) -> list[Outlook]:
    """What passes the target within the forecast, soonest first."""
    passing = (each for each in plan.outlooks if each.trends and each.trends[0].urgency()[0] < date.max)
    return sorted(passing, key=lambda each: each.trends[0].urgency())


def _outlook(plan: Plan) -> Iterator[str]:
    target = f"the target of {percent(plan.target)}"
    if len(plan.weeks) < MIN_WEEKS:
        yield f"No forecast yet: it needs {MIN_WEEKS} whole weeks of history, and has {len(plan.weeks)}."
    elif pressed := _pressed(plan):
        first, *later = pressed
        trend = first.trends[0]
        demand = f"Demand for {words.demand_for(first)}"
        if trend.urgency()[0] == date.min:
            yield f"{demand} is already above {target}, at {percent(trend.recent / (trend.installed or 1))}."
        else:
            when = f"{words.when(trend.crossing)} ({words.dates(trend.crossing)})"
            yield f"{demand} is the first to pass {target}, {when}."
        if later:
            yield f"Also over it within six months: {_few([words.pool(each) for each in later])}."
    elif not any(each.trends for each in plan.outlooks) and plan.unknown_resources:
        yield "No forecast: accounting does not say what the jobs held."
    elif any(trend.crossing for each in plan.outlooks for trend in each.trends):
        yield f"Nothing is expected to pass {target} within six months."
    else:
        for trend in plan.outlooks[0].trends[:1]:
            held = f"{number(trend.recent)} {words.UNITS[trend.resource]}"
            yield f"Jobs held {held} on average in the last four weeks: {words.direction(trend)}."
    if bound := [words.pool(each) for each in plan.outlooks if each.capacity_bound]:
        yield (
            f"Recent weeks were capacity-bound for {_few(bound)} (nearly full, or busy with a long queue), "
            "so true demand is probably higher."
        )


def _purchase(plan: Plan) -> Iterator[str]:
    first = next((each for each in _pressed(plan) if each.purchase and each.purchase.nodes), None)
    largest = max(
        (each for each in _pressed(plan) if each.kind == "partition"),
        key=lambda each: each.purchase.nodes if each.purchase else 0,
        default=None,
    )
    types = set()
    for each in filter(None, (first, largest)):
        if each.purchase and each.purchase.nodes and each.purchase.node_type not in types:
            types.add(each.purchase.node_type)
            nodes = f"{counted(each.purchase.nodes, 'more node')} ({each.purchase.node_type})"
            yield f"With {nodes}, {words.pool(each)} would stay under the target for six months."


def _waits(report: Report) -> Iterator[str]:
    if waits := report.waits:
        median, worst, since = waits.eligible_median_seconds, waits.eligible_p95_seconds, "becoming eligible"
        if median is None:
            median, worst, since = waits.submit_median_seconds, waits.submit_p95_seconds, "submission"
        if median is None:
            yield "It is not known how long the jobs waited."
            return
        jobs = "the jobs whose wait is known" if waits.unknown_runs else "the jobs"
        half = f"within {words.duration(median)}" if median >= 1 else "at once"
        yield f"Half of {jobs} started {half}, and 95% within {words.duration(worst)} of {since}."


def _users(report: Report) -> Iterator[str]:
    usage = report.usage
    kind = "account" if any(use.name for use in usage.accounts) else "user"
    uses = usage.accounts if kind == "account" else usage.users
    top = max(uses, key=lambda use: use.cpu_hours or 0, default=None)
    if top and top.name and top.cpu_hours and usage.total.cpu_hours:
        share = percent(top.cpu_hours / usage.total.cpu_hours)
        known = "known " if "cpu_hours" in usage.total.incomplete else ""
        yield f"The largest {kind}, {top.name}, had {share} of the {known}CPU-hours."
    shares = {each.kind: percent(each.hours / each.of_hours) for each in report.outcomes.waste}
    unused = [(shares.get(f"unused_{name}"), label) for name, label in words.RESOURCES.items()]
    if parts := [f"{share} of the {label}" for share, label in unused if share]:
        yield f"Where it was measured, {listed(parts)} that jobs held went unused."


def _outages(report: Report) -> Iterator[str]:
    if (reliability := report.reliability) and reliability.availability is not None:
        outages = counted(reliability.outages, "outage") if reliability.outages else "no outage"
        kept = report.outages_from
        subject = f"From {words.day(kept)} on, nodes" if kept and kept > report.start_time else "Nodes"
        yield f"{subject} were available {percent(reliability.availability)} of the time, with {outages}."
        for worst in (each for each in reliability.reasons[:1] if each.reason):
            yield f"The costliest reason was “{worst.reason}”, at {number(worst.cpu_hours)} CPU-hours."
