"""Merges accounting with the runs that came from an old database, of MonSter or Omnia.

MonSter kept one row for each job id, so after a requeue the submit time of such a run is a guess. It is
recognised by the time in which it ran.
"""

import math

from msgspec.structs import replace

from monster.parse.accounting.precedence import has_exact_end
from monster.parse.accounting.stored_run import RunsOfJob, StoredRun
from monster.records import Run

# What MonSter stored and accounting may lack.
_DETAILS = (
    *("name", "user_id", "user_name", "group_id", "partition", "command", "working_directory", "batch"),
    *("batch_host", "tasks", "tasks_per_node", "cpus_per_task", "time_limit_minutes", "deadline"),
)


def is_from_old_database(stored: StoredRun) -> bool:
    return not stored.run.polled and not stored.usage.accounted


def is_same_run(stored: StoredRun, start: int | None, end: int | None) -> bool:
    """Says whether a run of the same job, with these times, is the stored one. Two runs never overlap."""
    run = stored.run
    if start is None or run.start_time is None:
        return start == run.start_time and has_exact_end(run) and end == run.end_time
    seen_until = max((each.end_time or math.inf for each in stored.intervals), default=run.start_time)
    overlaps = start < (run.end_time or seen_until) and run.start_time < (end or math.inf)
    return overlaps or start == run.start_time


def make_way(runs: RunsOfJob, given: Run) -> StoredRun | None:
    """Changes a job's runs from an old database, so that a row of accounting merges with the right one.

    If the row can stand in for one wholly, that is taken out and given back.
    """
    displaced = None
    for submit_time, stored in [each for each in runs.items() if is_from_old_database(each[1])]:
        run = stored.run
        has_key = submit_time == given.submit_time
        if not given.start_estimated and is_same_run(stored, given.start_time, given.end_time):
            del runs[submit_time]
            if _is_complete(given, run) or given.submit_time in runs:
                displaced = stored
            else:
                runs[given.submit_time] = with_submit_time(stored, given.submit_time)
        elif has_key and run.restarts and run.start_time and (given.end_time or math.inf) <= run.start_time:
            # The row is of a run that MonSter missed, and whose submit time it gave to a later one.
            del runs[submit_time]
            runs.setdefault(run.start_time, with_submit_time(stored, run.start_time))
    return displaced


def with_submit_time(stored: StoredRun, submit_time: int) -> StoredRun:
    return replace(stored, run=replace(stored.run, submit_time=submit_time))


def with_old_details(accounted: StoredRun, old: StoredRun) -> StoredRun:
    """Adds what only MonSter knows of a run: some fields, and how its CPUs were spread over its nodes."""
    missing = {name: getattr(old.run, name) for name in _DETAILS if getattr(accounted.run, name) is None}
    # Without a requeue, an earlier submit time means that the fields are of another job with this id.
    is_reused = old.run.restarts == 0 and old.run.submit_time < accounted.run.submit_time
    run = accounted.run if is_reused else replace(accounted.run, **missing)
    seen = {
        each.node_id: each.share.cpus
        for each in old.intervals
        if not (each.share.estimated or each.share.suspended)
    }
    split = {each.node_id: each.share.cpus for each in accounted.intervals if not each.share.suspended}
    if run.polled or run.resize_time or not has_same_total(seen, split):
        return replace(accounted, run=run)
    intervals = tuple(
        each if each.share.suspended else replace(each, share=replace(each.share, cpus=seen[each.node_id]))
        for each in accounted.intervals
    )
    return replace(accounted, run=run, intervals=intervals)


def has_same_total(one: dict[int, int | None], other: dict[int, int | None]) -> bool:
    """Says whether two ways to split CPUs have the same nodes, and add up to the same."""
    if one.keys() != other.keys() or not (all(one.values()) and all(other.values())):
        return False
    return sum(filter(None, one.values())) == sum(filter(None, other.values()))


def _is_complete(given: Run, old: Run) -> bool:
    """Says whether a row has all the times and sizes that MonSter had. A file may have few columns."""
    if has_exact_end(old) and not has_exact_end(given):
        return False
    return given.start_time is None or bool(given.cpus and given.node_list and not given.size_estimated)
