"""Asks slurmdbd for a long period in slices that it and slurmrestd can bear."""

from collections.abc import Iterator

from monster.records import AccountingRow
from monster.sources.accounting.slurmdbd.client import SlurmdbdClient
from monster.sources.slurm.client import SlurmStrained
from monster.sources.slurm.replies import TooMuchAsked

# slurmrestd builds a whole reply in memory, at about 80 KB a job.
SLICE_JOBS = 2000
# In seconds.
FIRST_SLICE = 900
SHORTEST_SLICE = 30
LONGEST_SLICE = 7 * 86_400
# slurmctld hands records to slurmdbd a little later, and the two may not share our clock.
OVERLAP_SECONDS = 600


def ended_in_slices(
    accounting: SlurmdbdClient, since: int, end: int, longest: int = LONGEST_SLICE
) -> Iterator[tuple[int, list[AccountingRow]]]:
    """Gives the end and the runs of each slice. Each slice's length follows from how full the last was."""
    length = FIRST_SLICE
    while since < end:
        until = min(since + length, end)
        try:
            rows = accounting.ended(since, until)
        except (TooMuchAsked, SlurmStrained) as error:
            # A time-out or a failure may also come of asking for too much, but hardly of one short slice.
            if until - since <= (SHORTEST_SLICE if isinstance(error, TooMuchAsked) else FIRST_SLICE):
                raise
            length = longest = max((until - since) // 4, SHORTEST_SLICE)
            continue
        yield until, rows
        since = until
        length_of_full_slice = length * SLICE_JOBS // max(len(rows), 1)
        length = max(min(length_of_full_slice, 2 * length, longest), SHORTEST_SLICE)
