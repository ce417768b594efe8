"""One resource's history and forecast, and when that passes the target."""

import math
from datetime import date, timedelta
from typing import Literal

from msgspec import Struct

from monster.report.forecasting.curves import Floats
from monster.report.forecasting.forecast import Forecast
from monster.report.forecasting.pools import PoolResource

CrossingVerdict = Literal["already", "expected", "possible", "no"]


class Crossing(Struct):
    """The weeks in which the band's top, its middle and its bottom pass the target. None is not in time."""

    verdict: CrossingVerdict
    earliest: date | None = None
    expected: date | None = None
    latest: date | None = None


class DatedForecast(Struct):
    """A forecast as the report gives it. Errors are backtests' mean absolute errors, as shares of demand."""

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

    resource: PoolResource
    installed: float | None
    history: list[float]
    recent: float
    forecast: DatedForecast | None
    crossing: Crossing | None

    def pressure(self) -> float:
        """Gives demand as a share of what is installed, at the end of the forecast or else now."""
        return (self.forecast.middle[-1] if self.forecast else self.recent) / (self.installed or math.inf)

    def urgency(self) -> tuple[date, float]:
        """Gives a sort key that puts first what passes the target first, and then what is fullest."""
        if self.crossing and self.crossing.verdict == "already":
            passes = date.min
        elif self.crossing and self.crossing.expected:
            passes = self.crossing.expected
        else:
            passes = date.max
        return passes, -self.pressure()


def make_trend(
    resource: PoolResource,
    installed: float | None,
    held: Floats,
    forecast: Forecast | None,
    last_monday: date,
    target: float,
) -> Trend:
    recent = float(held[-4:].mean())
    dated = _with_dates(forecast, last_monday) if forecast else None
    crossing = _crossing(recent, dated, target * installed) if dated and installed else None
    return Trend(resource, installed, held.tolist(), recent, dated, crossing)


def _with_dates(forecast: Forecast, last_monday: date) -> DatedForecast:
    return DatedForecast(
        method=forecast.method,
        shape=forecast.curve.shape,
        growth_per_week=forecast.curve.slope,
        error=min(forecast.fit_error, forecast.last_four_weeks_error),
        fit_error=forecast.fit_error,
        last_four_weeks_error=forecast.last_four_weeks_error,
        tested_weeks_ahead=forecast.tested_weeks_ahead,
        weeks=[last_monday + timedelta(weeks=ahead + 1) for ahead in range(len(forecast.middle))],
        low=forecast.low.tolist(),
        middle=forecast.middle.tolist(),
        high=forecast.high.tolist(),
    )


def _crossing(recent: float, forecast: DatedForecast, limit: float) -> Crossing:
    if recent > limit:
        return Crossing("already")

    def first_week_above(line: list[float]) -> date | None:
        return next((week for week, value in zip(forecast.weeks, line, strict=True) if value > limit), None)

    earliest, expected = first_week_above(forecast.high), first_week_above(forecast.middle)
    verdict: CrossingVerdict = "no"
    if expected:
        verdict = "expected"
    elif earliest:
        verdict = "possible"
    return Crossing(verdict, earliest, expected, latest=first_week_above(forecast.low))
