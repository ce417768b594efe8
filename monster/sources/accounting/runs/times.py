"""Works out whether a run started, and when it began and ended, from whichever times its row has."""

from msgspec import Struct

from monster.sources.accounting.job_rows import ENDED_STATES, LAST_TIME, NO_NODES, JobRow
from monster.sources.accounting.runs.time_checks import check_elapsed, check_past


class RunTimes(Struct, gc=False):
    """A time of 0 is unknown, or has not come."""

    start: int
    end: int
    elapsed: int | None
    # One of them is a guess.
    estimated: bool


def has_started(row: JobRow, *, has_steps: bool) -> bool:
    """Says whether the run was ever given nodes.

    Its start does not tell: a job that was cancelled while pending has one too, equal to its end.
    """
    state = row.state[0]
    if state in ("PENDING", "REVOKED"):
        return False
    if row.elapsed or has_steps:
        return True
    if row.node_list:
        return row.node_list not in NO_NODES and bool(row.start)
    if row.allocated.text:
        return bool(row.start)
    if state in ("CANCELLED", "DEADLINE"):
        return row.elapsed is None and 0 < row.start < row.end
    return bool(row.start) or state in ("RUNNING", "COMPLETED")


def run_times(row: JobRow, latest: int, *, started: bool) -> RunTimes:
    """Gives a run's times. Raises ValueError if they contradict each other, or are after `latest`."""
    times = RunTimes(row.start, row.end, row.elapsed, row.estimated)
    if row.state[0] not in ENDED_STATES:
        # slurmdb gives the present as the end of an unfinished job.
        times.end = 0
    elif not row.start or not row.end:
        _derive_start_or_end(times, row)
    elif started and row.elapsed is not None and row.start <= row.end:
        check_elapsed(row.end - row.start, row.elapsed, row.suspended)

    if 0 < times.start < row.submit:
        # After a resize, Slurm 22.05 counts the new row from the first row's start.
        if times.elapsed:
            times.elapsed = max(times.elapsed - (row.submit - times.start), 0)
        times.start = row.submit
    if not started:
        times.start = 0
    elif times.end and times.end < times.start:
        # The clock was set back while the job ran.
        times.end, times.estimated = min(times.start + (times.elapsed or 0), LAST_TIME), True
    elif times.elapsed is None and times.start and times.end:
        times.elapsed = max(times.end - times.start - (row.suspended or 0), 0)

    reached = times.end
    if times.start and not reached:
        reached = times.start + (times.elapsed or 0)
    check_past(latest, row.submit, times.start, reached)
    return times


def _derive_start_or_end(times: RunTimes, row: JobRow) -> None:
    """Fills in the start or the end of an ended run, from the other one and Elapsed."""
    length = (row.elapsed or 0) + (row.suspended or 0)
    if not row.end and (row.start or row.submit):
        times.end = min((row.start or row.submit) + length, LAST_TIME)
        times.estimated = row.estimated or not row.start or row.elapsed is None
    elif row.end and row.elapsed:
        times.start = max(row.end - length, 1)
