"""A simulated energy counter."""

import bisect
from collections.abc import Callable

# A longer time between two reads is added up in steps of more than a second.
_MAX_STEPS = 100_000
_MAX_MARKS = 10_000


class EnergyCounter:
    """Adds up each second's watts, from the first read or the last reset. What it gave once, it keeps to."""

    def __init__(self, watts: Callable[[int], float]) -> None:
        self._watts = watts
        # Seconds at which the count is known, in order.
        self._marks: list[tuple[int, float]] = []

    def reset(self, second: int) -> None:
        self._marks = [*(mark for mark in self._marks if mark[0] < second), (second, 0.0)]

    def read(self, second: int) -> float:
        marks = self._marks
        if not marks:
            marks.append((second, 0.0))
        place = bisect.bisect_right(marks, second, key=lambda mark: mark[0])
        if not place:
            return 0.0
        since, joules = marks[place - 1]
        if since < second:
            step = (second - since) // _MAX_STEPS + 1
            joules += sum(self._watts(at) * min(step, second - at) for at in range(since, second, step))
            marks.insert(place, (second, joules))
            del marks[1:-_MAX_MARKS]
        return joules
