"""A report as one HTML file that needs nothing else."""

from collections.abc import Callable

import jinja2
from markupsafe import Markup

from monster.report import charts, words
from monster.report.figures import Report
from monster.report.forecast import MIN_WEEKS
from monster.report.reliability import OFFENDER_DAYS
from monster.report.weeks import RECENT_WEEKS

_MOST_CHARTS = 12


def render(report: Report, visible: Callable[[str], str]) -> str:
    """`visible` spells out the characters that would hide or reorder text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("monster.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: (
            visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value
        ),
    )
    for name in ("number", "money", "percent", "duration", "counted", "listed", "day"):
        environment.filters[name] = getattr(words, name)
    forecasts = [each for each in report.plan.outlooks if each.trends and each.trends[0].forecast]
    pressed = sorted(forecasts[1:], key=lambda each: -each.trends[0].pressure())[:_MOST_CHARTS]
    return environment.get_template("report.html").render(
        report=report,
        words=words,
        charts=charts,
        forecasts=forecasts,
        charted=forecasts[:1] + pressed,
        min_weeks=MIN_WEEKS,
        recent_weeks=RECENT_WEEKS,
        offender_days=OFFENDER_DAYS,
    )
