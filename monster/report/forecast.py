"""Forecasts weekly demand, with a method and a band that the site's own history has earned."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from monster.report.curves import Curve, Floats, Method, best_fit, last_four_weeks, straight_line

HORIZON_WEEKS = 26
MIN_WEEKS = 12
BAND = 0.8
_ORIGINS = 52
# The shares of a week's variance that may build up with each week further out.
# Zero is not among them: demand that has been steady so far may yet wander.
_DRIFTS = (0.1, 0.3, 1)
# A short history shows too few of its own surprises, so the band widens by this many weeks over its length.
_CAUTION_WEEKS = 4


class _Backtest(NamedTuple):
    """An entry for each past forecast and each week that followed it."""

    ahead: Floats
    actual: Floats
    errors: Floats
    doubts: Floats
    sizes: Floats


@dataclass(frozen=True)
class Forecast:
    """`middle`, `low` and `high` are for the weeks after the last known one. Errors are shares of demand."""

    method: Literal["fit", "last_four_weeks"]
    curve: Curve
    middle: Floats
    low: Floats
    high: Floats
    fit_error: float
    last_four_weeks_error: float
    tested_weeks_ahead: int


def forecast(weeks: Floats, demand: Floats) -> Forecast | None:
    """`weeks` are rising whole numbers, which may skip unknown weeks. None if they are too few."""
    if len(weeks) < MIN_WEEKS:
        return None
    fit = best_fit(weeks, demand)
    # A trend that has only now become clear is judged by how a straight line would have done.
    fitted = _backtest(straight_line if fit.shape == "line" else best_fit, weeks, demand)
    plain = _backtest(last_four_weeks, weeks, demand)
    if not len(plain.errors):
        return None
    fit_error, plain_error = (float(each.errors.sum() / (each.actual.sum() or 1)) for each in (fitted, plain))
    fit_wins = fit_error < plain_error
    curve = fit if fit_wins else last_four_weeks(weeks, demand)
    ahead = np.arange(1.0, HORIZON_WEEKS + 1)
    scatter, drift = _scatter(fitted if fit_wins else plain)
    scatter *= 1 + _CAUTION_WEEKS / len(weeks)
    middle = curve.at(weeks[-1] + ahead)
    width = scatter * _sizes(middle, demand) * np.sqrt(curve.doubt(weeks[-1] + ahead) ** 2 + drift * ahead)
    return Forecast(
        "fit" if fit_wins else "last_four_weeks",
        curve,
        middle,
        np.maximum(middle - width, 0),
        middle + width,
        fit_error,
        plain_error,
        int(plain.ahead.max()),
    )


def _backtest(method: Method, weeks: Floats, demand: Floats) -> _Backtest:
    """Forecasts from each past week with only what was known by then."""
    trials = []
    for known in range(max(MIN_WEEKS // 2, len(weeks) // 3, len(weeks) - _ORIGINS), len(weeks)):
        curve, last = method(weeks[:known], demand[:known]), weeks[known - 1]
        later = (weeks > last) & (weeks <= last + min(known, HORIZON_WEEKS))
        middle, actual = curve.at(weeks[later]), demand[later]
        doubts, sizes = curve.doubt(weeks[later]), _sizes(middle, demand)
        trials.append([weeks[later] - last, actual, np.abs(actual - middle), doubts, sizes])
    return _Backtest(*np.concatenate(trials, axis=1))


def _sizes(middle: Floats, demand: Floats) -> Floats:
    """Errors grow with demand, but do not vanish with it."""
    return np.maximum(middle, demand.mean() / 2 or 1)


def _scatter(test: _Backtest) -> tuple[float, float]:
    """The scale that held the band's share of past errors, and the widening that did so most tightly."""
    choices = []
    for drift in _DRIFTS:
        doubts = test.sizes * np.sqrt(test.doubts**2 + drift * test.ahead)
        scale = float(np.quantile(test.errors / doubts, BAND))
        excess = test.errors - scale * doubts
        choices.append((float(np.maximum(BAND * excess, (BAND - 1) * excess).sum()), scale, drift))
    return min(choices)[1:]
