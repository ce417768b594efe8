"""Matches each accounting row to its run, and merges it into what is stored of that run."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from monster.parse.accounting import estimates, resizes
from monster.parse.accounting.allocations import merge_intervals, new_intervals
from monster.parse.accounting.intervals import overlapping
from monster.parse.accounting.old_runs import is_from_old_database, make_way, with_old_details
from monster.parse.accounting.precedence import merge_run
from monster.parse.accounting.stored_run import NO_USAGE, RunsByJob, RunsOfJob, StoredRun
from monster.parse.accounting.suspensions import add_missed_suspensions
from monster.parse.accounting.usage import merge_steps, merge_usage
from monster.records import AccountingRow, Run, Segment

_DAY = 86_400


def merge(stored: RunsByJob, segments: Iterable[Segment], node_ids: Mapping[str, int]) -> RunsByJob:
    """Gives the runs of the segments' jobs as they are with the segments. Merging twice changes nothing.

    A row belongs to the run with its job id and submit time, or to one that it continues after a resize.
    A requeue sets a new submit time, and so makes a new run.
    """
    merged: RunsByJob = {}
    # The submit times of each job's resized runs. One id may have thousands of runs, and few are resized.
    resized: dict[int, set[int]] = {}
    of_old_database: set[int] = set()
    in_order = sorted(segments, key=lambda segment: segment.row.run.submit_time)
    for segment in _with_zero_billing(in_order):
        given = segment.row.run
        job_id = given.job_id
        runs = merged.get(job_id)
        if runs is None:
            runs = merged[job_id] = dict(stored.get(job_id, ()))
            if any(map(is_from_old_database, runs.values())):
                of_old_database.add(job_id)
            if runs:
                resized[job_id] = {time for time, each in runs.items() if each.run.resize_time}
        displaced = make_way(runs, given) if job_id in of_old_database else None
        old = runs.get(given.submit_time)
        if old is None and job_id in resized:
            old = _continued_by(given, [runs[time] for time in sorted(resized[job_id]) if time in runs])
        old, segment = estimates.resolve_guesses(old, segment)
        new = _merge_segment(old, segment, node_ids)
        if displaced:
            new = with_old_details(new, displaced)
        if new.run.resize_time:
            new = resizes.apply_resize(_absorb_later_parts(new, runs), segment)
            resized.setdefault(job_id, set()).add(new.run.submit_time)
        runs[new.run.submit_time] = new
    return merged


def _with_zero_billing(segments: list[Segment]) -> Iterator[Segment]:
    """Sets billing to 0 where a TRES list leaves it out although Slurm had billing by then.

    Slurm leaves a count of 0 out of a TRES list, but before 17.11 it had no billing at all. So a list
    without billing means 0 from the day on which any run has some, or has a submit line, which Slurm has
    kept since 21.08.
    """
    runs = (segment.row.run for segment in segments)
    first = next((run for run in runs if run.billing is not None or run.command), None)
    for segment in segments:
        run = segment.row.run
        if (
            run.billing is None
            and run.allocated_tres
            and first
            and run.submit_time >= first.submit_time - _DAY
        ):
            segment = segment.with_run(replace(run, billing=0.0))
        yield segment


def _continued_by(given: Run, resized: Iterable[StoredRun]) -> StoredRun | None:
    """Finds the resized run that a row continues. Such a row is submitted and started at the resize."""
    started_at_once = given.start_time is not None and given.start_time <= given.submit_time
    for each in resized:
        last_resize = each.run.resize_time or 0
        is_within = each.run.submit_time < given.submit_time <= last_resize
        if is_within and (started_at_once or given.submit_time == last_resize):
            return each
    return None


def _merge_segment(old: StoredRun | None, segment: Segment, node_ids: Mapping[str, int]) -> StoredRun:
    row, run = segment.row, segment.row.run
    if run.state == "RESIZING":
        # The row ends, but its run goes on.
        run = replace(
            run, state="RUNNING", resize_time=run.end_time, end_time=None, exit_code=None, exit_signal=None
        )
    usage = merge_usage(NO_USAGE, row, segment.suspended_seconds, row.steps, run)
    row_alone = StoredRun(run, usage, row.steps, new_intervals(segment, node_ids))
    if old is None or old.same_as(row_alone):
        return row_alone
    run = merge_run(old.run, run)
    steps = merge_steps(old.steps, row.steps)
    usage = merge_usage(old.usage, row, segment.suspended_seconds, steps, run)
    intervals = add_missed_suspensions(merge_intervals(old.intervals, segment, node_ids), segment)
    return StoredRun(run, usage, steps, intervals)


def _absorb_later_parts(whole: StoredRun, runs: RunsOfJob) -> StoredRun:
    """Joins to a resized run its later parts that were stored first, as runs, and takes them from `runs`."""
    while whole.run.resize_time and whole.run.resize_time != whole.run.submit_time:
        later = runs.get(whole.run.resize_time)
        if later is None or later.run.polled:
            break
        del runs[later.run.submit_time]
        run = merge_run(whole.run, later.run)
        steps = merge_steps(whole.steps, later.steps)
        usage = merge_usage(later.usage, AccountingRow(run), 0, steps, run)
        unseen = tuple(each for each in later.intervals if not overlapping(whole.intervals, each))
        whole = StoredRun(run, usage, steps, whole.intervals + unseen)
    return whole
