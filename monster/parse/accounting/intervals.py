"""Defines what a run held on one node for some time, and compares and splits such intervals."""

from collections.abc import Iterable

from msgspec.structs import replace

from monster.records import Allocation, Record

# The id that stands for NO_NODE, where accounting names no node.
NO_NODE_ID = 0


class AllocationInterval(Record, frozen=True):
    """A run's share of one node, from `start_time` to `end_time`. Without an end, it is still held."""

    start_time: int
    end_time: int | None
    end_estimated: bool
    node_id: int
    share: Allocation

    @property
    def has_exact_end(self) -> bool:
        return self.end_time is not None and not self.end_estimated

    def overlaps(self, closed: "AllocationInterval") -> bool:
        """Says whether it shares any time, or just its start, with an interval that has ended."""
        if self.start_time == closed.start_time:
            return True
        end = closed.end_time or 0
        # An open interval outlasts the other.
        own_end = end + 1 if self.end_time is None else self.end_time
        return self.start_time < end and closed.start_time < own_end

    def seconds_within(self, since: int, until: int) -> int:
        return max(min(self.end_time or until, until) - max(self.start_time, since), 0)

    def with_share_during(self, since: int, until: int, share: Allocation) -> list["AllocationInterval"]:
        """Splits the interval, so that it has another share wherever it is between `since` and `until`."""
        since = max(since, self.start_time)
        until = min(until, self.end_time or until)
        parts = [
            replace(self, end_time=since, end_estimated=False),
            replace(self, start_time=since, end_time=until, end_estimated=False, share=share),
            replace(self, start_time=until),
        ]
        *earlier, last = [part for part in parts if part.start_time != part.end_time]
        return [*earlier, replace(last, end_estimated=self.end_estimated)]


AllocationIntervals = tuple[AllocationInterval, ...]


def overlapping(
    intervals: Iterable[AllocationInterval], closed: AllocationInterval
) -> list[AllocationInterval]:
    """Gives the intervals that overlap one that has ended, on the same node."""
    return [each for each in intervals if each.node_id == closed.node_id and each.overlaps(closed)]


def by_node(intervals: Iterable[AllocationInterval]) -> dict[int, list[AllocationInterval]]:
    """Groups intervals by node id, each group in order of time."""
    groups: dict[int, list[AllocationInterval]] = {}
    for each in sorted(intervals, key=lambda each: each.start_time):
        groups.setdefault(each.node_id, []).append(each)
    return groups
