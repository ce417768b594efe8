"""Which of a cluster's collectors polls. The writer is safe with any number; this spares Slurm the load."""

from monster.records import is_gap
from monster.store.bulk import Bulk
from monster.store.session import Session
from monster.store.statements import statements

TURNS = statements("turns")


class Turns:
    """The active collector holds an advisory lock, which the server frees when that collector dies."""

    def __init__(self, session: Session, interval: int) -> None:
        self._session, self._interval = session, interval
        # The connection that holds the lock, and the cluster that it is for.
        self._held: tuple[Bulk, str] | None = None
        self._give_way = False
        self._last_success: int | None = None
        self._waiting_since: int | None = None

    def must_wait(self, cluster: str | None, now: int) -> bool:
        with self._session.transaction() as bulk:
            if cluster is None:
                return False
            if self._held != (bulk, cluster):
                self._held = (bulk, cluster) if bulk.rows(TURNS["try_lock"], cluster)[0][0] else None
            elif self._give_way and bulk.rows(TURNS["unlock_if_awaited"], cluster, cluster)[0][0]:
                # Another collector may reach Slurm better, or is already writing.
                self._held, self._waiting_since = None, 0
            (seen,) = bulk.rows(TURNS["jobs_seen"], cluster)[0]
        self._give_way = False
        if self._held:
            self._waiting_since = None
            return False
        self._waiting_since = now if self._waiting_since is None else self._waiting_since
        if seen is not None and seen == self._last_success:
            return False
        # A collector that holds the lock and stores nothing is hung, or cut off from Slurm.
        return not is_gap(now - max(seen or 0, self._waiting_since) + 1, self._interval)

    def note(self, time: int, *, succeeded: bool) -> None:
        self._give_way = not succeeded
        if succeeded:
            self._last_success = time
