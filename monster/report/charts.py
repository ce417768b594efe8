"""Gives the sections' charts one look, and turns them into inline SVG.

No name that users chose gets into a chart: those are in the page. Import this module inside the
function that draws, since matplotlib is slow to load and the JSON does not need it.
"""

# mypy: allow-untyped-calls
# matplotlib.dates has no annotations.

import io
from collections.abc import Sequence
from datetime import date, datetime, tzinfo

import matplotlib
from markupsafe import Markup
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# As in style.css.
BLUE, ORANGE, RED, INK = "#2166ac", "#f2b565", "#b2182b", "#333b45"
PALE_BLUE = "#c6dcee"
_GRID, _AXIS = "#e3e7eb", "#9aa4af"
# Above this, the labels of the y axis are shortened, as in 100k.
_LARGEST_IN_FULL = 90_000


def new_axes(width: float, height: float) -> Axes:
    """Starts a chart of so many inches. Margins are fixed, since working them out doubles a chart's time."""
    left, bottom, right = 0.55 / width, 0.28 / height, 0.3 / width
    axes = Figure(figsize=(width, height)).add_axes((left, bottom, 1 - left - right, 0.96 - bottom))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_AXIS)
    axes.tick_params(labelsize=8.5, labelcolor=INK, color=_AXIS)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color=_GRID)
    axes.set_axisbelow(True)
    return axes


def x_values(times: Sequence[date | datetime]) -> list[float]:
    return list(dates.date2num(times))


def label_times(axes: Axes, zone: tzinfo | None) -> None:
    """Labels the x axis with hours, days or months, as suits its length."""
    locator = dates.AutoDateLocator(tz=zone, minticks=3, maxticks=10)
    axes.xaxis.set_major_locator(locator)
    formats = ["%Y", "%b %Y", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
    zeros = ["%Y", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
    axes.xaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, zone, formats, zero_formats=zeros, show_offset=False)
    )


def label_months(axes: Axes, months: float, most_labels: int) -> None:
    """Labels an x axis that spans so many months."""
    step = next((step for step in (1, 2, 3, 6) if months / step <= most_labels), 12)
    axes.xaxis.set_major_locator(dates.MonthLocator(range(1, 13, step)))
    axes.xaxis.set_major_formatter(dates.DateFormatter("%b %Y"))


def to_svg(axes: Axes, largest: float) -> Markup:
    """Finishes a chart, with a y axis from 0 to a little above its largest value."""
    axes.set_ylim(0, 1.08 * largest)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(ticker.EngFormatter(sep="") if largest > _LARGEST_IN_FULL else "{x:,g}")
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "monster"}):
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        axes.figure.figure.savefig(text, format="svg", metadata=metadata, transparent=True)
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])
