"""The charts over time, as inline SVG. No name that users chose gets into one: those are in the page."""

# mypy: allow-untyped-calls
# matplotlib.dates has no annotations.

import io
from collections.abc import Sequence
from datetime import date, datetime, timedelta

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from monster.report.demand import Demand
from monster.report.trends import Trend

# As in style.css.
_BLUE, _ORANGE, _RED, _INK, _GRID = "#2166ac", "#f2b565", "#b2182b", "#333b45", "#e3e7eb"


def demand_chart(demand: Demand, resource: str) -> Markup:
    """`resource` is cpus or gpus. A piece of which nothing is known stays blank."""
    axes = _axes(9.2, 2.2)
    loads = [getattr(piece, resource) for piece in demand.pieces]
    times = [demand.pieces[0].start_time, *(piece.end_time for piece in demand.pieces)]
    running, waiting, installed = (
        np.array([load and getattr(load, name) for load in loads], dtype=float)
        for name in ("running", "waiting", "installed")
    )
    edges = _numbers(times)
    axes.stairs(running + waiting, edges, fill=True, color=_ORANGE)
    axes.stairs(running, edges, fill=True, color=_BLUE)
    axes.stairs(installed, edges, baseline=None, color=_INK, linewidth=1.4)
    axes.set_xlim(edges[0], edges[-1])
    locator = dates.AutoDateLocator(tz=times[0].tzinfo, minticks=3, maxticks=10)
    axes.xaxis.set_major_locator(locator)
    formats = ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    zeros = ["%Y", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
    axes.xaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, times[0].tzinfo, formats, zero_formats=zeros, show_offset=False)
    )
    return _svg(axes, np.nanmax([*(running + waiting), *running, *installed, 1]))


def forecast_chart(weeks: list[date], trend: Trend, target: float, *, wide: bool) -> Markup:
    axes = _axes(9.2, 2.4) if wide else _axes(4.5, 1.9)
    known = dict(zip(weeks, trend.history, strict=True))
    every = [weeks[0] + timedelta(weeks=n) for n in range((weeks[-1] - weeks[0]).days // 7 + 1)]
    history = [known.get(monday, np.nan) for monday in every]
    axes.plot(_numbers(every), history, color=_BLUE, linewidth=1.5, marker=".", markersize=3)
    top = max(*trend.history, trend.installed or 0)
    if made := trend.forecast:
        ahead = _numbers(made.weeks)
        axes.fill_between(ahead, made.low, made.high, color=_BLUE, alpha=0.16, linewidth=0)
        axes.plot(ahead, made.middle, color=_BLUE, linewidth=1.5, linestyle=(0, (3, 2)))
        every, top = every + made.weeks, max(top, *made.high)
    if trend.installed:
        axes.axhline(trend.installed, color=_INK, linewidth=1.2)
        axes.axhline(target * trend.installed, color=_RED, linewidth=1.2, linestyle=(0, (1, 1.5)))
    axes.set_xlim(*_numbers([every[0], every[-1]]))
    months = next((n for n in (1, 2, 3, 6) if len(every) / 4.3 / n <= (10 if wide else 5)), 12)
    axes.xaxis.set_major_locator(dates.MonthLocator(range(1, 13, months)))
    axes.xaxis.set_major_formatter(dates.DateFormatter("%b %Y"))
    return _svg(axes, top or 1)


def _numbers(times: Sequence[date | datetime]) -> list[float]:
    return list(dates.date2num(times))


def _axes(width: float, height: float) -> Axes:
    """Margins are fixed, in inches, since working them out would double the time that a chart takes."""
    left, bottom, right = 0.55 / width, 0.28 / height, 0.3 / width
    axes = Figure(figsize=(width, height)).add_axes((left, bottom, 1 - left - right, 0.96 - bottom))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color("#9aa4af")
    axes.tick_params(labelsize=8.5, labelcolor=_INK, color="#9aa4af")
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color=_GRID)
    axes.set_axisbelow(True)
    return axes


def _svg(axes: Axes, top: float) -> Markup:
    axes.set_ylim(0, 1.08 * top)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(ticker.EngFormatter(sep="") if top > 9e4 else "{x:,g}")
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "monster"}):
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        axes.figure.figure.savefig(text, format="svg", metadata=metadata, transparent=True)
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])
