"""Keeps a cluster's hourly rollups up to date."""

import math
import time
from typing import NamedTuple

from monster.store import energy, series
from monster.store.bulk import Bulk, table_name
from monster.store.series import BMC, RUNS, SLURM
from monster.store.session import Session
from monster.store.statements import statements

ROLLUPS = statements("rollups")
_HOUR = 3600
# Each step holds its source's lock, and so may delay a poll.
_STEP_SECONDS = 14 * 24 * _HOUR


class Progress(NamedTuple):
    """How far the rollups that follow one mark have come. Each time is the start of an hour."""

    cluster_id: int
    follows: str
    # The stored hours are right up to here. None if there is nothing to roll up yet.
    rolled: int | None
    # The hour of the last poll. None if there was no poll.
    last_poll: int | None
    # The hours before this are complete, and so can be stored.
    complete: int | None
    # The hours before this are frozen, because retention deletes their detail.
    pruned: int | None


def roll_up(session: Session, cluster: str, seconds: float, source: str | None = None) -> None:
    """Stores the complete hours of one source's series, or of all and energy, for about `seconds` at most.

    The views work out the hours that are not stored yet.
    """
    deadline = time.monotonic() + seconds
    for each in [source] if source else [SLURM, *series.other_sources()]:
        more = True
        while more and time.monotonic() < deadline:
            with session.transaction() as bulk:
                more = roll_up_step(bulk, lock_progress(bulk, cluster, each))
    if source is None:
        energy.keep_energy_rolled(session, cluster, deadline - time.monotonic())


def roll_up_readings(session: Session, cluster: str, until: int) -> None:
    """Stores the hours of sensors and of energy that the readings up to a time complete."""
    more = True
    while more:
        with session.transaction() as bulk:
            progress = lock_progress(bulk, cluster, BMC).get(BMC)
            more = progress is not None and _advance_until(bulk, progress, until)
    energy.keep_energy_rolled(session, cluster, math.inf, until)


def roll_up_usage(bulk: Bulk, cluster: str, until: int) -> None:
    """Rolls up the runs within a long transaction, for the hours that it has finished writing."""
    more = True
    while more:
        more = _advance_until(bulk, lock_progress(bulk, cluster, SLURM)[RUNS], until)


def lock_progress(bulk: Bulk, cluster: str, source: str) -> dict[str, Progress]:
    """Takes a source's lock, and gives the progress of each mark under it. Empty if nothing is stored."""
    if source == SLURM:
        rows = bulk.rows(ROLLUPS["lock_cluster"], cluster)
    else:
        rows = bulk.rows(ROLLUPS["lock_source"], cluster, source)
    return {progress.follows: progress for progress in map(Progress._make, rows)}


def roll_up_step(bulk: Bulk, marks: dict[str, Progress]) -> bool:
    """Takes one step for each mark, and says whether there was anything to do."""
    worked = [_advance(bulk, progress) for progress in marks.values()]
    return any(worked)


def reopen(bulk: Bulk, cluster_id: int, source: str, poll_time: int) -> None:
    """Has the hours that a poll changes rolled up again. The caller holds the source's lock."""
    parameters = {"cluster_id": cluster_id, "follows": source, "time": poll_time}
    bulk.connection.execute(ROLLUPS["reopen_polls" if source == SLURM else "reopen_source"], parameters)
    if source == BMC:
        energy.reopen(bulk, cluster_id, poll_time)


def _advance_until(bulk: Bulk, progress: Progress, until: int) -> bool:
    return _advance(bulk, progress._replace(complete=min(progress.complete or 0, until // _HOUR * _HOUR)))


def _advance(bulk: Bulk, progress: Progress) -> bool:
    """Stores the next complete hours, and says whether there were any."""
    since, complete = progress.rolled, progress.complete
    if since is None or complete is None or since >= complete:
        return False
    step = energy.step_seconds(bulk, progress.cluster_id, since) if progress.follows == BMC else _STEP_SECONDS
    until = min(since + step, complete)
    span = {"cluster_id": progress.cluster_id, "since": since, "until": until}
    for rollup in series.rollups_following(progress.follows):
        names = {"table": table_name(f"hourly_{rollup}"), "function": table_name(f"{rollup}_by_hour")}
        bulk.connection.execute(ROLLUPS["clear"].format(**names), span)
        bulk.connection.execute(ROLLUPS["fill"].format(**names), span)
    _set_rolled(bulk, progress, until)
    return True


def _set_rolled(bulk: Bulk, progress: Progress, hour: int) -> None:
    name = {SLURM: "set_polls_rolled", RUNS: "set_usage_rolled"}.get(progress.follows, "set_source_rolled")
    bulk.connection.execute(ROLLUPS[name], progress._replace(rolled=hour)._asdict())
