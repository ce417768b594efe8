"""Fits curves that carry weekly demand forward."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
CurveShape = Literal["level", "step", "line"]

_LONGEST_WEEKS = 52
_FEWEST_WEEKS_FOR_LINE = 8
_WEEKS_AFTER_STEP = 3
_MOST_CORRELATION = 0.8
# The log-likelihood, doubled, by which a line or a step must beat a level. Chance gives a line that much
# once in a thousand times. A step can choose its week, so it must do better.
_LINE_EVIDENCE, _STEP_EVIDENCE = 11, 13


class Curve(NamedTuple):
    """A straight line through `level` at week `centre`, fitted to so many `weeks`."""

    shape: CurveShape
    level: float
    weeks: int
    slope: float = 0
    centre: float = 0
    sum_of_squares: float = np.inf  # of the weeks about the centre

    def at(self, weeks: Floats) -> Floats:
        return np.maximum(self.level + self.slope * (weeks - self.centre), 0)

    def uncertainty(self, weeks: Floats) -> Floats:
        """Gives the error to expect, in units of one week's scatter. A line is less sure further out."""
        return np.sqrt(1 + 1 / self.weeks + (weeks - self.centre) ** 2 / self.sum_of_squares)


FitMethod = Callable[[Floats, Floats], Curve]


def last_four_weeks(weeks: Floats, demand: Floats) -> Curve:
    return Curve("level", float(demand[-4:].mean()), len(demand[-4:]))


def straight_line(weeks: Floats, demand: Floats) -> Curve:
    weeks, demand = weeks[-_LONGEST_WEEKS:], demand[-_LONGEST_WEEKS:]
    centred = weeks - weeks.mean()
    squares = float(centred @ centred)
    slope = float(centred @ demand) / squares
    return Curve("line", float(demand.mean()), len(demand), slope, float(weeks.mean()), squares)


def best_fit(weeks: Floats, demand: Floats) -> Curve:
    """Fits a level, unless the last year clearly rises or falls. After a step, only what followed counts."""
    weeks, demand = weeks[-_LONGEST_WEEKS:], demand[-_LONGEST_WEEKS:]
    level = Curve("level", float(demand.mean()), len(demand))
    if len(demand) < _FEWEST_WEEKS_FOR_LINE or np.ptp(demand) <= 1e-9 * level.level:
        return level
    line = straight_line(weeks, demand)
    level_residuals, line_residuals = demand - level.level, demand - line.at(weeks)

    cut = _likeliest_step(level_residuals)
    step_residuals = np.concatenate([part - part.mean() for part in np.split(demand, [cut])])

    step_fits_better = step_residuals @ step_residuals < line_residuals @ line_residuals
    if step_fits_better and _evidence(level_residuals, step_residuals) > _STEP_EVIDENCE:
        since = best_fit(weeks[cut:], demand[cut:])
        return since._replace(shape="step") if since.shape == "level" else since
    return line if _evidence(level_residuals, line_residuals) > _LINE_EVIDENCE else level


def _likeliest_step(residuals: Floats) -> int:
    """Gives the number of weeks before the step that would explain most of a level's residuals."""
    count = len(residuals)
    weeks_before = np.arange(1, count - _WEEKS_AFTER_STEP + 1)
    explained = np.cumsum(residuals)[: len(weeks_before)] ** 2 / (weeks_before * (count - weeks_before))
    return int(weeks_before[np.argmax(explained)])


def _evidence(simple: Floats, richer: Floats) -> float:
    """Gives the doubled log-likelihood in favour of the richer of two fits, from their residuals."""
    # This keeps a perfect fit from dividing by zero.
    floor = 1e-12 * float(simple @ simple) + 1e-300
    unexplained = float(richer @ richer) + floor
    # Weeks that resemble their neighbours count less.
    estimate = richer[1:] @ richer[:-1] / unexplained + 1 / len(richer)
    correlation = float(np.clip(estimate, 0, _MOST_CORRELATION))
    independent_weeks = (len(richer) - 2) * (1 - correlation) / (1 + correlation)
    return independent_weeks * float(np.log((simple @ simple + floor) / unexplained))
