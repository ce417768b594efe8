"""Forecasts weekly demand, choosing the method and the band by backtests on the site's own history."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from monster.report.forecasting.curves import (
    Curve,
    FitMethod,
    Floats,
    best_fit,
    last_four_weeks,
    straight_line,
)

HORIZON_WEEKS = 26
MIN_WEEKS = 12
_BAND_SHARE = 0.8
_MOST_BACKTESTS = 52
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
    uncertainties: Floats
    error_scales: Floats

    def relative_error(self) -> float:
        return float(self.errors.sum() / (self.actual.sum() or 1))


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
    """Forecasts the coming weeks, or gives None if too few are known.

    `weeks` are rising whole numbers, which may skip unknown weeks.
    """
    if len(weeks) < MIN_WEEKS:
        return None
    fit = best_fit(weeks, demand)
    # A trend that has only now become clear is judged by how a straight line would have done.
    fitted = _backtest(straight_line if fit.shape == "line" else best_fit, weeks, demand)
    plain = _backtest(last_four_weeks, weeks, demand)
    if not len(plain.errors):
        return None
    fit_error, plain_error = fitted.relative_error(), plain.relative_error()
    fit_wins = fit_error < plain_error
    curve = fit if fit_wins else last_four_weeks(weeks, demand)
    ahead = np.arange(1.0, HORIZON_WEEKS + 1)
    scatter, drift = _calibrate_band(fitted if fit_wins else plain)
    scatter *= 1 + _CAUTION_WEEKS / len(weeks)
    middle = curve.at(weeks[-1] + ahead)
    uncertainty = np.sqrt(curve.uncertainty(weeks[-1] + ahead) ** 2 + drift * ahead)
    width = scatter * _error_scales(middle, demand) * uncertainty
    return Forecast(
        method="fit" if fit_wins else "last_four_weeks",
        curve=curve,
        middle=middle,
        low=np.maximum(middle - width, 0),
        high=middle + width,
        fit_error=fit_error,
        last_four_weeks_error=plain_error,
        tested_weeks_ahead=int(plain.ahead.max()),
    )


def _backtest(method: FitMethod, weeks: Floats, demand: Floats) -> _Backtest:
    """Forecasts from each past week with only what was known by then."""
    trials = []
    for known in range(max(MIN_WEEKS // 2, len(weeks) // 3, len(weeks) - _MOST_BACKTESTS), len(weeks)):
        curve, last = method(weeks[:known], demand[:known]), weeks[known - 1]
        later = (weeks > last) & (weeks <= last + min(known, HORIZON_WEEKS))
        middle, actual = curve.at(weeks[later]), demand[later]
        uncertainties, error_scales = curve.uncertainty(weeks[later]), _error_scales(middle, demand)
        trials.append([weeks[later] - last, actual, np.abs(actual - middle), uncertainties, error_scales])
    return _Backtest(*np.concatenate(trials, axis=1))


def _error_scales(middle: Floats, demand: Floats) -> Floats:
    """Gives the size that errors are relative to. They grow with demand, but do not vanish with it."""
    return np.maximum(middle, demand.mean() / 2 or 1)


def _calibrate_band(test: _Backtest) -> tuple[float, float]:
    """Gives the scatter that contains the band's share of past errors, and the drift that fits best."""
    choices = []
    for drift in _DRIFTS:
        uncertainties = test.error_scales * np.sqrt(test.uncertainties**2 + drift * test.ahead)
        scatter = float(np.quantile(test.errors / uncertainties, _BAND_SHARE))
        excess = test.errors - scatter * uncertainties
        quantile_loss = float(np.maximum(_BAND_SHARE * excess, (_BAND_SHARE - 1) * excess).sum())
        choices.append((quantile_loss, scatter, drift))
    _, scatter, drift = min(choices)
    return scatter, drift
