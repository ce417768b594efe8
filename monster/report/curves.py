"""The two ways of carrying weekly demand forward."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Shape = Literal["level", "step", "line"]

_LONGEST_WEEKS = 52
_SHORTEST_LINE = 8
_WEEKS_AFTER_STEP = 3
# The log-likelihood, doubled, by which a line or a step must beat a level. Chance gives a line that much
# once in a thousand times. A step can choose its week, so it must do better.
_LINE_EVIDENCE, _STEP_EVIDENCE = 11, 13


class Curve(NamedTuple):
    """A straight line through `level` at week `centre`, fitted to so many `weeks`."""

    shape: Shape
    level: float
    weeks: int
    slope: float = 0
    centre: float = 0
    sum_of_squares: float = np.inf  # of the weeks about the centre

    def at(self, weeks: Floats) -> Floats:
        return np.maximum(self.level + self.slope * (weeks - self.centre), 0)

    def doubt(self, weeks: Floats) -> Floats:
        """The error to expect, in units of one week's scatter: a line is less sure further out."""
        return np.sqrt(1 + 1 / self.weeks + (weeks - self.centre) ** 2 / self.sum_of_squares)


Method = Callable[[Floats, Floats], Curve]


def last_four_weeks(weeks: Floats, demand: Floats) -> Curve:
    return Curve("level", float(demand[-4:].mean()), len(demand[-4:]))


def straight_line(weeks: Floats, demand: Floats) -> Curve:
    weeks, demand = weeks[-_LONGEST_WEEKS:], demand[-_LONGEST_WEEKS:]
    centred = weeks - weeks.mean()
    squares = float(centred @ centred)
    slope = float(centred @ demand) / squares
    return Curve("line", float(demand.mean()), len(demand), slope, float(weeks.mean()), squares)


def best_fit(weeks: Floats, demand: Floats) -> Curve:
    """A level, unless the last year clearly rises or falls. After a step, only what followed counts."""
    weeks, demand = weeks[-_LONGEST_WEEKS:], demand[-_LONGEST_WEEKS:]
    count, level = len(demand), Curve("level", float(demand.mean()), len(demand))
    if count < _SHORTEST_LINE or np.ptp(demand) <= 1e-9 * level.level:
        return level
    line = straight_line(weeks, demand)
    off_level, off_line = demand - level.level, demand - line.at(weeks)

    before = np.arange(1, count - _WEEKS_AFTER_STEP + 1)
    cut = int(before[np.argmax(np.cumsum(off_level)[: len(before)] ** 2 / (before * (count - before)))])
    off_step = np.concatenate([part - part.mean() for part in np.split(demand, [cut])])

    for_line, for_step = _evidence(off_level, off_line), _evidence(off_level, off_step)
    if for_step > _STEP_EVIDENCE and off_step @ off_step < off_line @ off_line:
        since = best_fit(weeks[cut:], demand[cut:])
        return since._replace(shape="step") if since.shape == "level" else since
    return line if for_line > _LINE_EVIDENCE else level


def _evidence(simple: Floats, richer: Floats) -> float:
    """For the richer of two fits, from their residuals. Weeks that resemble their neighbours count less."""
    floor = 1e-12 * float(simple @ simple) + 1e-300
    left = float(richer @ richer) + floor
    alike = float(np.clip(richer[1:] @ richer[:-1] / left + 1 / len(richer), 0, 0.8))
    return (len(richer) - 2) * (1 - alike) / (1 + alike) * float(np.log((simple @ simple + floor) / left))
