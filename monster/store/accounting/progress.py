"""How far slurmdbd has been read, and which runs still lack its records."""

from typing import NamedTuple

from monster.store.bulk import Bulk
from monster.store.statements import statements

_SQL = statements("accounting_progress")


class Progress(NamedTuple):
    # slurmdbd has given every run that ended before this.
    complete_until: int
    # The last poll of slurmctld that gave jobs, and the last at which it held no records back for slurmdbd.
    last_poll: int
    delivered_until: int


class LackingRun(NamedTuple):
    """A run that polls saw end, and of which accounting has said nothing since."""

    end_time: int
    job_id: int
    submit_time: int


def read_progress(bulk: Bulk, cluster: str) -> Progress | None:
    """Gives None until a poll of the cluster's jobs is stored."""
    rows = bulk.rows(_SQL["progress"], cluster)
    return Progress(*rows[0]) if rows else None


def note_complete(bulk: Bulk, cluster_id: int, since: int, until: int) -> None:
    """Notes a period as complete, unless that would leave a hole before it."""
    if since < until:
        bulk.connection.execute(
            _SQL["note_complete"], {"cluster_id": cluster_id, "since": since, "until": until}
        )


def lacking_runs(bulk: Bulk, cluster: str, since: int, before: LackingRun, limit: int) -> list[LackingRun]:
    """Gives those that ended from `since` on and before another, the newest first."""
    parameters = {"cluster": cluster, "since": since, "limit": limit} | before._asdict()
    return [
        LackingRun(*row) for row in bulk.connection.execute(_SQL["lacking_runs"], parameters, binary=True)
    ]


def interrupted_backfill(bulk: Bulk, cluster: str) -> tuple[int, int] | None:
    """Gives the start and end of what an unfinished backfill has loaded."""
    rows = bulk.rows(_SQL["interrupted_backfill"], cluster)
    return (rows[0][0], rows[0][1]) if rows else None


def note_backfill(bulk: Bulk, cluster: str, loaded: tuple[int, int] | None) -> None:
    """Notes what a backfill has loaded so far or, with None, that it is finished."""
    bulk.connection.execute(_SQL["note_backfill"], [*(loaded or (None, None)), cluster])
