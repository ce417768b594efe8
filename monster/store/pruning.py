"""Applies `database.retention_days` to a cluster, step by step."""

import time

from monster.store import pruned_runs, retention, timescale
from monster.store.bulk import Bulk
from monster.store.rollups import Progress, lock_progress, roll_up_step
from monster.store.session import Session


def prune(session: Session, cluster: str, seconds: float, days: int) -> None:
    """Deletes the detail that is older than `days`, for about `seconds` at most. It rolls up first."""
    deadline, more = time.monotonic() + seconds, True
    deleted_before = None
    while more and time.monotonic() < deadline:
        with session.transaction() as bulk:
            if (progress := lock_progress(bulk, cluster)) is None:
                return
            more = roll_up_step(bulk.connection, progress)
            if not more and (pruned := _prune_step(bulk, progress, days)):
                more, deleted_before = True, pruned
    if deleted_before:
        _drop_empty_chunks(session, deleted_before)


def _prune_step(bulk: Bulk, progress: Progress, days: int) -> int | None:
    """Takes one step towards pruning the next day, if one is due. Everything must be rolled up."""
    if progress.polls_end is None:
        return None
    limit = retention.freeze_limit(progress.polls_end, progress.usage_end or progress.polls_end, days)
    cluster_id, pruned = progress.cluster_id, progress.pruned
    if pruned is not None and pruned >= limit:
        return None
    bulk.connection.execute(pruned_runs.FROZEN["fix_seal"], [cluster_id])
    if pruned is None:
        return retention.prune_day(bulk, cluster_id, pruned, limit)
    # Freezing a day deletes only runs that ended before it, so these are all that it would.
    if pruned_runs.pack(bulk, cluster_id, pruned):
        return pruned - retention.DAY
    with pruned_runs.keeping_runs_whole(bulk, cluster_id, pruned):
        return retention.prune_day(bulk, cluster_id, pruned, limit)


def _drop_empty_chunks(session: Session, before: int) -> None:
    with session.transaction() as bulk:
        chunks = timescale.empty_chunks(bulk.connection, before)
    for chunk in chunks:
        with session.transaction() as bulk:
            timescale.drop_if_empty(bulk.connection, chunk)
