"""One resource's history and forecast, and when that passes the target."""

import math
from datetime import date, timedelta
from typing import Literal

from msgspec import Struct

from monster.report.curves import Floats
from monster.report.forecast import Forecast
from monster.report.pools import Resource

Verdict = Literal["already", "expected", "possible", "no"]


class Crossing(Struct):
    """The weeks in which the band's top, its middle and its bottom pass the target. None is not in time."""

    verdict: Verdict
    earliest: date | None = None
    expected: date | None = None
    latest: date | None = None


class Projection(Struct):
    """Errors are mean absolute errors of backtests, as shares of demand."""

    method: str
    shape: str
    growth_per_week: float
    error: float
    fit_error: float
    last_four_weeks_error: float
    tested_weeks_ahead: int
    weeks: list[date]
    low: list[float]
    middle: list[float]
    high: list[float]


class Trend(Struct):
    """Weekly means of one resource, in CPUs, GiB or GPUs. `recent` is that of the last four weeks."""

    resource: Resource
    installed: float | None
    history: list[float]
    recent: float
    forecast: Projection | None
    crossing: Crossing | None

    def pressure(self) -> float:
        """Its share of what is installed, at the end of the forecast or else now."""
        return (self.forecast.middle[-1] if self.forecast else self.recent) / (self.installed or math.inf)

    def urgency(self) -> tuple[date, float]:
        """Least for what passes the target first: date.min is already, and date.max is not expected."""
        crossing = self.crossing or Crossing("no")
        return date.min if crossing.verdict == "already" else crossing.expected or date.max, -self.pressure()


def trend_of(
    resource: Resource,
    installed: float | None,
    held: Floats,
    made: Forecast | None,
    last: date,
    target: float,
) -> Trend:
    trend = Trend(resource, installed, held.tolist(), float(held[-4:].mean()), None, None)
    if made is None:
        return trend
    mondays = [last + timedelta(weeks=ahead + 1) for ahead in range(len(made.middle))]
    errors = made.fit_error, made.last_four_weeks_error
    trend.forecast = Projection(
        made.method,
        made.curve.shape,
        made.curve.slope,
        min(errors),
        *errors,
        made.tested_weeks_ahead,
        mondays,
        made.low.tolist(),
        made.middle.tolist(),
        made.high.tolist(),
    )
    if installed:
        limit = target * installed
        top, middle, bottom = (
            next((monday for monday, value in zip(mondays, line, strict=True) if value > limit), None)
            for line in (made.high, made.middle, made.low)
        )
        verdict: Verdict = "expected" if middle else "possible" if top else "no"
        trend.crossing = (
            Crossing("already") if trend.recent > limit else Crossing(verdict, top, middle, bottom)
        )
    return trend
