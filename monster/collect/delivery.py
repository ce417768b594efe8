"""Gets each poll into the database exactly once: now, or later from the spool."""

import itertools
import time
from collections.abc import Sequence
from typing import Literal

import structlog

from monster.errors import MonsterError
from monster.records import Snapshot
from monster.store.database import DatabaseUnavailable
from monster.store.spool import Spool, SpoolError
from monster.store.writer import Outcome, Writer

log = structlog.get_logger()


class Delivery:
    def __init__(self, writer: Writer, spool: Spool, source: str) -> None:
        self._writer, self._spool, self._source = writer, spool, source
        self._aside = spool.for_refused_polls()
        self._started = False

    def send(self, snapshot: Snapshot, seconds: float) -> Outcome | Literal["queued"]:
        """Older polls go first, for about `seconds` at most. Raises if the database is unavailable."""
        try:
            if self.replay(snapshot.cluster, seconds):
                return self._write([snapshot], fresh=True)[0]
        except DatabaseUnavailable as error:
            self.keep(snapshot, error)
        self._spool.append(snapshot)
        return "queued"

    def keep(self, snapshot: Snapshot, cause: DatabaseUnavailable) -> None:
        """Spools a poll, and raises to say so."""
        try:
            self._spool.append(snapshot)
        except SpoolError as error:
            raise MonsterError(f"THIS POLL IS LOST: {error} The cause: {cause}") from None
        raise DatabaseUnavailable(f"{cause} The poll waits in {self._spool.path}.") from None

    def replay(self, cluster: str | None, seconds: float) -> bool:
        """Says whether it caught up."""
        deadline = time.monotonic() + seconds
        try:
            if not self._started:
                self._spool.retry_set_aside(self._source)
                self._started = True
            while self._spool.holds(self._source, cluster):
                if time.monotonic() > deadline:
                    return False
                # Reading a chain back is wasted work while the server is down.
                self._writer.session.require()
                self._replay_oldest(cluster)
        except SpoolError as error:
            log.error("passing over the spool", error=str(error))
        return True

    def _replay_oldest(self, cluster: str | None) -> None:
        if chain := self._spool.oldest(self._source, cluster):
            for _, snapshots in itertools.groupby(chain.snapshots, lambda snapshot: snapshot.cluster):
                self._write(list(snapshots))
            log.info("replayed polls from the spool", count=len(chain.snapshots))
            if chain.damaged:
                self._spool.set_aside(chain)
                log.error("polls in the spool cannot be read, and are set aside", count=chain.damaged)
            else:
                self._spool.remove(chain)

    def _write(self, snapshots: Sequence[Snapshot], *, fresh: bool = False) -> list[Outcome]:
        try:
            return self._writer.write(*snapshots, fresh=fresh)
        except DatabaseUnavailable:
            raise
        except Exception as error:
            # Classes 3F and 42: a right or a table is missing, whatever the poll.
            if str(getattr(error.__cause__, "sqlstate", "")).startswith(("3F", "42")):
                raise DatabaseUnavailable(str(error)) from error
            # Whatever else it is, it must not hold up the polls behind it.
            if len(snapshots) > 1:
                return [outcome for snapshot in snapshots for outcome in self._write([snapshot])]
            return [self._set_aside(snapshots[0], error)]

    def _set_aside(self, snapshot: Snapshot, error: Exception) -> Outcome:
        log.error("a poll cannot be stored, and is set aside", time=snapshot.time, error=str(error))
        failure = snapshot.failed(f"the poll could not be stored: {error}")
        try:
            (outcome,) = self._writer.write(failure)
        except MonsterError as refusal:
            # If not even this can be written, the fault is the database's.
            raise DatabaseUnavailable(str(refusal)) from None
        try:
            self._aside.append(snapshot)
        except SpoolError as full:
            log.error("THIS POLL IS LOST", error=str(full))
        snapshot.error = failure.error
        return outcome
