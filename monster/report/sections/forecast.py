"""The section on what runs out next, and when. `monster.report.forecasting` does its arithmetic."""

import math
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from monster.report.forecasting.forecast import MIN_WEEKS
from monster.report.forecasting.outlook import CapacityPlan, Outlook, read_plan
from monster.report.forecasting.trends import Crossing, Trend
from monster.report.forecasting.weeks import RECENT_WEEKS
from monster.report.formatting import (
    RESOURCE_NAMES,
    UNITS,
    UNKNOWN,
    day,
    listed,
    listed_briefly,
    number,
    percent,
)
from monster.report.section import Part, Report, ReportSection

_MOST_SMALL_CHARTS = 12
_WEEKS_PER_MONTH = 365.25 / 12 / 7

PLAN = Part("plan", lambda scope, report: read_plan(scope), slow=True)


def partitions_sharing_nodes(report: Report) -> list[str]:
    """Names the other partitions whose jobs run on the nodes of the one reported on."""
    if report.header.partition:
        for outlook in report[PLAN].outlooks:
            if outlook.partition == report.header.partition:
                return outlook.shares_nodes_with
    return []


def pool_name(outlook: Outlook) -> str:
    """Names a pool inside a sentence."""
    if outlook.kind == "gpu_model":
        return f"{outlook.gpu_model or 'untyped'} GPUs"
    return f"partition {outlook.partition}" if outlook.partition else "the whole cluster"


def pool_heading(outlook: Outlook) -> str:
    """Names a pool at the start of a line. Slurm's names keep their case."""
    if outlook.kind == "cluster":
        return "Whole cluster"
    name = pool_name(outlook)
    return name if outlook.gpu_model else name[0].upper() + name[1:]


def _scarcest_resource(outlook: Outlook) -> str:
    """Names the resource that runs out first, and where."""
    if outlook.kind == "gpu_model":
        return pool_name(outlook)
    resource = RESOURCE_NAMES[outlook.trends[0].resource]
    return f"{resource} in partition {outlook.partition}" if outlook.partition else resource


def _direction(trend: Trend) -> str:
    if trend.forecast is None:
        return UNKNOWN
    if monthly := trend.forecast.growth_per_week * _WEEKS_PER_MONTH:
        verb = "growing" if monthly > 0 else "falling"
        return f"{verb} by {number(abs(monthly))} {UNITS[trend.resource]} a month"
    return "level since a step" if trend.forecast.shape == "step" else "no clear trend"


def _crossing_date(crossing: Crossing | None) -> str:
    """Says when demand is expected to pass the target."""
    if crossing is None:
        return UNKNOWN
    if crossing.verdict == "already":
        return "already above"
    if crossing.expected:
        return f"about {day(crossing.expected)}"
    return "unlikely" if crossing.earliest else "not within six months"


def _crossing_range(crossing: Crossing | None) -> str:
    """Says between which dates demand may pass the target."""
    if crossing is None or crossing.earliest is None:
        return ""
    if crossing.latest:
        return f"between {day(crossing.earliest)} and {day(crossing.latest)}"
    if crossing.expected:
        return f"from {day(crossing.earliest)} to beyond six months"
    return f"a busy week could, from {day(crossing.earliest)}"


def _outlook_finding(report: Report) -> Iterator[str]:
    plan = report[PLAN]
    trends = [trend for outlook in plan.outlooks for trend in outlook.trends]
    if len(plan.weeks) < MIN_WEEKS:
        yield f"No forecast yet: it needs {MIN_WEEKS} whole weeks of history, and has {len(plan.weeks)}."
    elif plan.passing_target():
        yield from _describe_crossings(plan)
    elif not trends and plan.unknown_resources:
        yield "No forecast: accounting does not say what the jobs held."
    elif any(trend.crossing for trend in trends):
        yield f"Nothing is expected to pass the target of {percent(plan.target)} within six months."
    elif plan.outlooks[0].trends:
        trend = plan.outlooks[0].trends[0]
        held = f"{number(trend.recent)} {UNITS[trend.resource]}"
        yield f"Jobs held {held} on average in the last four weeks: {_direction(trend)}."
    if bound := [pool_name(outlook) for outlook in plan.outlooks if outlook.capacity_bound]:
        yield (
            f"Recent weeks were capacity-bound for {listed_briefly(bound)} "
            "(nearly full, or busy with a long queue), so true demand is probably higher."
        )


def _describe_crossings(plan: CapacityPlan) -> Iterator[str]:
    first, *later = plan.passing_target()
    trend = first.trends[0]
    demand, target = f"Demand for {_scarcest_resource(first)}", f"the target of {percent(plan.target)}"
    if trend.crossing and trend.crossing.verdict == "already":
        yield f"{demand} is already above {target}, at {percent(trend.recent / (trend.installed or 1))}."
    else:
        when = f"{_crossing_date(trend.crossing)} ({_crossing_range(trend.crossing)})"
        yield f"{demand} is the first to pass {target}, {when}."
    if later:
        yield f"Also over it within six months: {listed_briefly([pool_name(each) for each in later])}."


def note_unknown_hardware(report: Report) -> Iterator[str]:
    if not any(outlook.nodes for outlook in report[PLAN].outlooks):
        yield (
            "It is not known what was installed, so there is no date for passing the target, "
            "and nothing on what to buy."
        )


def note_unknown_resources(report: Report) -> Iterator[str]:
    if names := [RESOURCE_NAMES[resource] for resource in report[PLAN].unknown_resources]:
        yield f"The forecast leaves out {listed(names)}, which accounting does not give for every week."


def _lost_to_retention(report: Report) -> Iterator[str]:
    header = report.header
    if header.is_pruned(header.start_time):
        yield "what jobs asked for"
    recent = report[PLAN].weeks[-RECENT_WEEKS:]
    if recent and header.is_pruned(datetime.combine(recent[0], time(), header.start_time.tzinfo)):
        yield "long queues as a sign of a capacity-bound week"


def _chart(weeks: list[date], trend: Trend, target: float, *, wide: bool) -> str:
    """Draws the weeks so far, the forecast with its band, and lines for what is installed and the target."""
    from monster.report import charts

    axes = charts.new_axes(9.2, 2.4) if wide else charts.new_axes(4.5, 1.9)
    known = dict(zip(weeks, trend.history, strict=True))
    mondays = [weeks[0] + timedelta(weeks=n) for n in range((weeks[-1] - weeks[0]).days // 7 + 1)]
    history = [known.get(monday, math.nan) for monday in mondays]
    axes.plot(charts.x_values(mondays), history, color=charts.BLUE, linewidth=1.5, marker=".", markersize=3)
    largest = max(*trend.history, trend.installed or 0)
    if forecast := trend.forecast:
        ahead = charts.x_values(forecast.weeks)
        axes.fill_between(ahead, forecast.low, forecast.high, color=charts.BLUE, alpha=0.16, linewidth=0)
        axes.plot(ahead, forecast.middle, color=charts.BLUE, linewidth=1.5, linestyle=(0, (3, 2)))
        mondays += forecast.weeks
        largest = max(largest, *forecast.high)
    if trend.installed:
        axes.axhline(trend.installed, color=charts.INK, linewidth=1.2)
        axes.axhline(target * trend.installed, color=charts.RED, linewidth=1.2, linestyle=(0, (1, 1.5)))
    axes.set_xlim(*charts.x_values([mondays[0], mondays[-1]]))
    charts.label_months(axes, len(mondays) / round(_WEEKS_PER_MONTH, 1), most_labels=10 if wide else 5)
    return charts.to_svg(axes, largest or 1)


def _template_values(report: Report) -> dict[str, object]:
    forecasts = [each for each in report[PLAN].outlooks if each.trends and each.trends[0].forecast]
    fullest_first = sorted(forecasts[1:], key=lambda each: -each.trends[0].pressure())
    return {
        "forecasts": forecasts,
        "charted": forecasts[:1] + fullest_first[:_MOST_SMALL_CHARTS],
        "min_weeks": MIN_WEEKS,
        "recent_weeks": RECENT_WEEKS,
        "pool_heading": pool_heading,
        "direction": _direction,
        "crossing_date": _crossing_date,
        "crossing_range": _crossing_range,
        "chart": _chart,
    }


SECTION = ReportSection(
    name="forecast",
    heading="Forecast",
    parts=[PLAN],
    findings={"Outlook": _outlook_finding},
    notes=[note_unknown_hardware, note_unknown_resources],
    lost_to_retention=_lost_to_retention,
    template_values=_template_values,
)
