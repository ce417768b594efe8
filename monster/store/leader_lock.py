"""Decides which collector polls a source. The writers are safe with any number; this spares the source."""

from datetime import UTC, datetime
from typing import Any

import structlog

from monster.errors import DatabaseError
from monster.records import is_gap
from monster.store.bulk import Bulk
from monster.store.database import DatabaseUnavailable, one_row
from monster.store.poll_log import Writer
from monster.store.session import DatabaseSlow
from monster.store.statements import statements

log = structlog.get_logger()
_SQL = statements("leader_lock")


class LeaderLock:
    """An advisory lock on one source of one cluster. The server frees it when its holder dies."""

    def __init__(self, writer: Writer[Any], source: str, interval: int) -> None:
        self._writer, self._source, self._interval = writer, source, interval
        # The connection that holds the lock, and the cluster that it is for.
        self._held: tuple[Bulk, str] | None = None
        self._last_poll_failed = False
        self._own_last_poll: int | None = None
        self._waiting_since: int | None = None
        self._last_observed: int | None = None

    def must_stand_by(self, cluster: str | None, now: int) -> bool:
        """Takes the lock if it is free, and says whether another collector is at work.

        Any failure is DatabaseUnavailable, as none is a reason to lose the poll.
        """
        was_open = self._writer.session.is_open
        try:
            observed = self._claim(cluster)
        except DatabaseError as error:
            if was_open and not isinstance(error, DatabaseSlow):
                # The server may only have restarted since the last poll.
                return self.must_stand_by(cluster, now)
            raise DatabaseUnavailable(str(error)) from error
        self._report_lost_polls(observed)
        self._last_poll_failed = False
        if self._held or cluster is None:
            self._waiting_since = None
            return False
        if self._waiting_since is None:
            self._waiting_since = now
        if observed is not None and observed == self._own_last_poll:
            return False
        # A collector that holds the lock and stores nothing is hung, or cut off from the source.
        silence = now - max(observed or 0, self._waiting_since)
        return not is_gap(silence + 1, self._interval)

    def note_success(self, stored_time: int | None) -> None:
        self._last_poll_failed, self._own_last_poll = False, stored_time

    def note_failure(self) -> None:
        """Has the lock given up at the next poll, if another collector waits for it."""
        self._last_poll_failed = True

    def _claim(self, cluster: str | None) -> int | None:
        """Takes the lock or gives it up, and gives the time at which the source was last observed."""
        with self._writer.session.transaction() as bulk:
            if cluster is None:
                return None
            lock = {"name": f"{cluster}\n{self._source}"}
            if self._held != (bulk, cluster):
                taken = one_row(bulk.connection, _SQL["try_lock"], lock)[0]
                self._held = (bulk, cluster) if taken else None
            elif self._last_poll_failed and one_row(bulk.connection, _SQL["unlock_if_awaited"], lock)[0]:
                # Another collector may reach the source better, or is already writing.
                self._held, self._waiting_since = None, 0
            return self._writer.last_observed(bulk, cluster)

    def _report_lost_polls(self, observed: int | None) -> None:
        if (observed or 0) < (self._last_observed or 0):
            log.warning(
                "the database has lost polls, as after a restore or a failover",
                after=observed and datetime.fromtimestamp(observed, UTC),
            )
        self._last_observed = observed
