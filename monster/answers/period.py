"""Defines periods of time, and how they overlap."""

import bisect
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

# The shortest time that PostgreSQL can tell apart.
INSTANT = timedelta(microseconds=1)


class Period(NamedTuple):
    """A period includes `since` and not `until`."""

    since: datetime
    until: datetime

    @classmethod
    def at(cls, moment: datetime) -> "Period":
        return cls(moment, moment + INSTANT)

    @property
    def is_moment(self) -> bool:
        return self.until - self.since == INSTANT

    def overlaps(self, start: datetime | None, end: datetime | None) -> bool:
        """Tells whether an interval overlaps this period. None is an open end.

        An interval that starts and ends within one second still counts.
        """
        after_start = end is None or end > self.since or start == end == self.since
        return after_start and (start is None or start < self.until)


ALWAYS = Period(datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC))
NEVER = Period(ALWAYS.since, ALWAYS.since)


def merge_periods(periods: Iterable[Period]) -> list[Period]:
    """Sorts periods, and joins those that overlap or touch."""
    merged: list[Period] = []
    for each in sorted(periods):
        if merged and each.since <= merged[-1].until:
            merged[-1] = Period(merged[-1].since, max(merged[-1].until, each.until))
        else:
            merged.append(each)
    return merged


def enclosing_period(periods: Sequence[Period]) -> Period:
    """Returns the shortest period that contains all of these."""
    if not periods:
        return NEVER
    return Period(min(each.since for each in periods), max(each.until for each in periods))


def overlaps_any(merged: Sequence[Period], start: datetime, end: datetime | None) -> bool:
    """Tells whether an interval overlaps one of the periods that `merge_periods` gave."""
    first = bisect.bisect_right(merged, start, key=lambda each: each.until)
    return first < len(merged) and merged[first].overlaps(start, end)
