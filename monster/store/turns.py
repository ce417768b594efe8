"""Which of a cluster's collectors polls. The writer is safe with any number; this spares Slurm the load."""

from datetime import UTC, datetime

import structlog

from monster.errors import DatabaseError
from monster.records import is_gap
from monster.store.bulk import Bulk
from monster.store.database import DatabaseUnavailable
from monster.store.session import DatabaseSlow, Session
from monster.store.statements import statements

log = structlog.get_logger()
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
        self._seen: int | None = None

    def must_wait(self, cluster: str | None, now: int) -> bool:
        """Any failure is DatabaseUnavailable, as none is a reason to lose the poll."""
        was_open = self._session.is_open
        try:
            seen = self._claim(cluster)
        except DatabaseError as error:
            if was_open and not isinstance(error, DatabaseSlow):
                # The server may only have restarted since the last poll.
                return self.must_wait(cluster, now)
            raise DatabaseUnavailable(str(error)) from error
        self._notice_loss(seen)
        self._give_way = False
        if self._held or cluster is None:
            self._waiting_since = None
            return False
        self._waiting_since = now if self._waiting_since is None else self._waiting_since
        if seen is not None and seen == self._last_success:
            return False
        # A collector that holds the lock and stores nothing is hung, or cut off from Slurm.
        return not is_gap(now - max(seen or 0, self._waiting_since) + 1, self._interval)

    def note(self, time: int | None, *, succeeded: bool) -> None:
        self._give_way = not succeeded
        if succeeded:
            self._last_success = time

    def _claim(self, cluster: str | None) -> int | None:
        """Gives the time of the last stored poll that saw jobs."""
        with self._session.transaction() as bulk:
            if cluster is None:
                return None
            if self._held != (bulk, cluster):
                self._held = (bulk, cluster) if bulk.rows(TURNS["try_lock"], cluster)[0][0] else None
            elif self._give_way and bulk.rows(TURNS["unlock_if_awaited"], cluster, cluster)[0][0]:
                # Another collector may reach Slurm better, or is already writing.
                self._held, self._waiting_since = None, 0
            seen: int | None = bulk.rows(TURNS["jobs_seen"], cluster)[0][0]
            return seen

    def _notice_loss(self, seen: int | None) -> None:
        if (seen or 0) < (self._seen or 0):
            log.warning(
                "the database has lost polls, as after a restore or a failover",
                after=seen and datetime.fromtimestamp(seen, UTC),
            )
        self._seen = seen
