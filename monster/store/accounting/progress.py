"""Stores how far slurmdbd has been read, and finds what must be asked for again."""

from typing import NamedTuple

from monster.records import UnreadablePeriod
from monster.store.bulk import Bulk
from monster.store.statements import statements

_SQL = statements("accounting_progress")


class AccountingProgress(NamedTuple):
    """Says how far slurmdbd has been read, and how far it can be."""

    # slurmdbd has given every run that ended before this.
    complete_until: int
    # The last poll of slurmctld that gave jobs, and the last at which it held no records back for slurmdbd.
    last_poll: int
    delivered_until: int


class UnaccountedRun(NamedTuple):
    """A run that polls saw end, and of which accounting has said nothing since."""

    end_time: int
    job_id: int
    submit_time: int


class BackfilledPeriod(NamedTuple):
    since: int
    until: int


def read_progress(bulk: Bulk, cluster: str) -> AccountingProgress | None:
    """Gives None until a poll of the cluster's jobs is stored."""
    rows = bulk.rows(_SQL["progress"], cluster)
    return AccountingProgress(*rows[0]) if rows else None


def note_complete(bulk: Bulk, cluster_id: int, since: int, until: int) -> None:
    """Notes a period as complete, unless that would leave a hole before it."""
    if since < until:
        bulk.connection.execute(
            _SQL["note_complete"], {"cluster_id": cluster_id, "since": since, "until": until}
        )


def unaccounted_runs(
    bulk: Bulk, cluster: str, since: int, before: UnaccountedRun, limit: int
) -> list[UnaccountedRun]:
    """Gives the runs that ended from `since` on and before another, the newest first."""
    parameters = {"cluster": cluster, "since": since, "limit": limit} | before._asdict()
    return [
        UnaccountedRun(*row)
        for row in bulk.connection.execute(_SQL["unaccounted_runs"], parameters, binary=True)
    ]


def unreadable_periods(bulk: Bulk, cluster: str, limit: int) -> list[UnreadablePeriod]:
    """Gives the periods that have waited longest to be asked for again."""
    rows = bulk.rows(_SQL["unreadable_periods"], cluster, limit)
    return [UnreadablePeriod(since, until, tuple(job_ids)) for since, until, job_ids in rows]


def note_unreadable(bulk: Bulk, cluster_id: int, period: UnreadablePeriod, now: int) -> None:
    """Puts a period last in the queue of those to ask for again."""
    parameters = period._asdict() | {"cluster_id": cluster_id, "job_ids": list(period.job_ids), "now": now}
    bulk.connection.execute(_SQL["note_unreadable"], parameters)


def forget_unreadable(bulk: Bulk, cluster_id: int, period: UnreadablePeriod) -> None:
    parameters = {"cluster_id": cluster_id, "since": period.since, "until": period.until}
    bulk.connection.execute(_SQL["forget_unreadable"], parameters)


def interrupted_backfill(bulk: Bulk, cluster: str) -> BackfilledPeriod | None:
    """Gives what an unfinished backfill has loaded."""
    rows = bulk.rows(_SQL["interrupted_backfill"], cluster)
    return BackfilledPeriod(*rows[0]) if rows else None


def note_backfill(bulk: Bulk, cluster: str, loaded: BackfilledPeriod | None) -> None:
    """Notes what a backfill has loaded so far or, with None, that it is finished."""
    since, until = loaded or (None, None)
    bulk.connection.execute(_SQL["note_backfill"], [since, until, cluster])
