"""The past that `monster demo` shows: its cluster, and when that was polled."""

from collections.abc import Iterator
from typing import NamedTuple

from monster.demo.cluster import Cluster
from monster.demo.rates import DAY, HOUR, MINUTE, Rates

_RATES = Rates(
    job_seconds=7 * HOUR,
    rhythm=0.9,
    load=0.43,
    growth=0.1,
    gpu_growth=0.2,
    array_size=6,
    node_failures=0.003,
    drains=0.005,
    relapses=0.3,
    reservations=0.1,
    outage_seconds=18 * HOUR,
)
_JOBS = 60

# Seconds between polls, up to an age. Each age is a multiple of the interval after it.
_TIERS = ((MINUTE, HOUR), (15 * MINUTE, DAY), (HOUR, 7 * DAY), (4 * HOUR, 63 * DAY))
_OLDEST_INTERVAL = 8 * HOUR
# The ages between which slurmrestd was out of reach.
_GAP = range(3 * DAY + 7 * HOUR, 3 * DAY + 13 * HOUR)
GAP_ERROR = "slurmrestd did not answer (the demo's simulated outage)."


class PlannedPoll(NamedTuple):
    """A poll to make. One that is `in_gap` fails."""

    time: int
    interval: int
    in_gap: bool


def planned_polls(end: int, hours: int) -> list[PlannedPoll]:
    """Lists the polls of the hours before `end`, oldest first."""
    return [PlannedPoll(end - age, interval, age in _GAP) for age, interval in _ages(hours * HOUR)][::-1]


def cluster_at(start: int, *, record: bool = False) -> Cluster:
    return Cluster(start=start, jobs=_JOBS, rates=_RATES, record=record)


def _ages(oldest: int) -> Iterator[tuple[int, int]]:
    """Yields each poll's age and interval, in seconds, newest first."""
    age, interval = 0, MINUTE
    while age <= oldest:
        yield age, interval
        interval = next((seconds for seconds, until in _TIERS if age < until), _OLDEST_INTERVAL)
        age += interval
