"""Defines all that is stored of one run."""

from msgspec import Struct

from monster.parse.accounting.intervals import AllocationIntervals
from monster.records import Run, Step, Usage

NO_USAGE = Usage()


class StoredRun(Struct, frozen=True, gc=False):
    """A run's row in `jobs` (`run` and `usage`), with its steps and its allocations."""

    run: Run
    usage: Usage = NO_USAGE
    steps: tuple[Step, ...] = ()
    intervals: AllocationIntervals = ()

    def same_as(self, other: "StoredRun") -> bool:
        """Compares without regard to the order of steps and intervals, which are read back in any order."""
        if self == other:
            return True
        return (
            self.run == other.run
            and self.usage == other.usage
            and set(self.steps) == set(other.steps)
            and set(self.intervals) == set(other.intervals)
        )


# The runs of one job, by submit time.
RunsOfJob = dict[int, StoredRun]
# By job id.
RunsByJob = dict[int, RunsOfJob]
