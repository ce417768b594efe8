"""The simulation's clock, its queue of events and its one source of chance."""

import heapq
import itertools
from collections.abc import Callable
from random import Random


class Timeline:
    """Runs events in order. Only they draw from `random`, so looking never changes the cluster's future."""

    def __init__(self, seed: int, *, origin: int, opening: int) -> None:
        self.random = Random(seed)
        self.now = origin
        # From `origin` to `opening` the cluster only fills: nothing that is planned falls due.
        self.opening = opening
        self._events: list[tuple[int, int, Callable[..., None], tuple[object, ...]]] = []
        self._order = itertools.count()

    def later(self, seconds: float) -> int:
        """Gives the time so many seconds from now, or from the opening if that is still to come."""
        return max(self.now, self.opening) + round(seconds)

    def random_time(self, mean_seconds: float) -> int:
        """Draws a time to come, at least a second away."""
        return self.later(1 + self.random.expovariate(1) * mean_seconds)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def at(self, time: int, action: Callable[..., None], *arguments: object) -> None:
        heapq.heappush(self._events, (time, next(self._order), action, arguments))

    def repeat(self, per_second: Callable[[], float], action: Callable[[], None]) -> None:
        """Runs `action` at random times, at a rate that may vary. A rate of zero ends the series."""

        def plan(previous: float) -> None:
            if rate := per_second():
                # Fractions carry over, so that a rate can pass one a second.
                due = previous + self.random.expovariate(rate)
                self.at(int(due), fire, due)

        def fire(due: float) -> None:
            action()
            plan(due)

        plan(self.later(1))

    def run(self, to: int) -> None:
        while self._events and self._events[0][0] <= to:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        self.now = max(self.now, to)
