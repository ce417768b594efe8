"""Applies `database.retention_days` to a cluster, step by step."""

import time

from monster.store import pruned_runs, retention, series, timescale
from monster.store.bulk import Bulk
from monster.store.rollups import Progress, lock_progress, roll_up, roll_up_step
from monster.store.series import SLURM
from monster.store.session import Session


def roll_up_and_prune(session: Session, cluster: str, seconds: float, days: int | None, source: str) -> None:
    """Looks after the series that follow a source, after one of its polls. Without `days`, all is kept."""
    if source != SLURM and source not in series.other_sources():
        return
    if days:
        prune(session, cluster, seconds, days, source)
    else:
        roll_up(session, cluster, seconds, source)


def prune(session: Session, cluster: str, seconds: float, days: int, source: str = SLURM) -> None:
    """Deletes a source's detail that is older than `days`, for about `seconds` at most. It rolls up first."""
    deadline = time.monotonic() + seconds
    deleted_before = None
    while time.monotonic() < deadline:
        with session.transaction() as bulk:
            marks = lock_progress(bulk, cluster, source)
            if roll_up_step(bulk, marks):
                continue
            if not marks or (reached := _prune_step(bulk, marks, source, days)) is None:
                break
            deleted_before = reached
    if deleted_before:
        _drop_empty_chunks(session, deleted_before)


def _prune_step(bulk: Bulk, marks: dict[str, Progress], source: str, days: int) -> int | None:
    """Takes one step towards pruning the next day, if one is due. Every complete hour must be rolled up.

    Gives the time before which the detail is gone, or None if there was nothing to do.
    """
    polls = marks[source]
    rolled = min(progress.complete or 0 for progress in marks.values())
    if (limit := retention.freeze_limit(bulk, polls, rolled, days)) is None:
        return None
    if source == SLURM:
        bulk.connection.execute(pruned_runs.PRUNED_RUNS["fix_seal"], [polls.cluster_id])
        # The runs that ended in frozen hours go first, while the polls around them are still there.
        if polls.pruned is not None and pruned_runs.pack(bulk, polls.cluster_id, polls.pruned):
            return polls.pruned - retention.DAY
    return retention.prune_day(bulk, polls, limit)


def _drop_empty_chunks(session: Session, before: int) -> None:
    with session.transaction() as bulk:
        chunks = timescale.empty_chunks(bulk.connection, before)
    for chunk in chunks:
        with session.transaction() as bulk:
            timescale.drop_if_empty(bulk.connection, chunk)
