"""Gets each poll into the database exactly once: now, or later from the spool."""

import itertools
import time
from collections.abc import Sequence
from typing import Generic, NoReturn

import structlog

from monster.errors import MonsterError
from monster.records.polls import P
from monster.store.database import DatabaseUnavailable
from monster.store.poll_log import Receipt, Writer
from monster.store.spool import Spool, SpoolError

# A right, a table or a schema is missing, whatever the poll.
_SET_UP_ERROR_CLASSES = ("3F", "42")

log = structlog.get_logger()


class PollLost(MonsterError):
    """Neither the database nor the spool has taken a poll."""


class Delivery(Generic[P]):
    def __init__(self, writer: Writer[P], spool: Spool[P], address: str) -> None:
        self._writer, self._spool, self._address = writer, spool, address
        self._aside = spool.for_refused_polls()
        self._retried_set_aside = False

    def send(self, poll: P, seconds: float) -> Receipt:
        """Stores a fresh poll after those in the spool, or queues it if they take over about `seconds`.

        Raises if the database is unavailable.
        """
        try:
            if self.replay(poll.cluster, seconds):
                return self._write([poll], fresh=True)[0]
        except DatabaseUnavailable as error:
            self.spool_and_raise(poll, error)
        try:
            self._spool.append(poll)
        except SpoolError as error:
            raise PollLost(f"THIS POLL IS LOST: {error}") from None
        return Receipt("queued", poll.cluster)

    def spool_and_raise(self, poll: P, cause: DatabaseUnavailable) -> NoReturn:
        try:
            self._spool.append(poll)
        except SpoolError as error:
            raise PollLost(f"THIS POLL IS LOST: {error} The cause: {cause}") from None
        raise DatabaseUnavailable(f"{cause} The poll waits in {self._spool.path}.") from None

    def replay(self, cluster: str | None, seconds: float) -> bool:
        """Stores the spool's polls for about `seconds` at most, and says whether it caught up."""
        deadline = time.monotonic() + seconds
        try:
            if not self._retried_set_aside:
                self._spool.retry_set_aside(self._address)
                self._retried_set_aside = True
            while self._spool.holds(self._address, cluster):
                if time.monotonic() > deadline:
                    return False
                # Reading a chain back is wasted work while the server is down.
                self._writer.session.require()
                self._replay_oldest(cluster)
        except SpoolError as error:
            log.error("passing over the spool", error=str(error))
        return True

    def _replay_oldest(self, cluster: str | None) -> None:
        if chain := self._spool.oldest(self._address, cluster):
            receipts = []
            for _, polls in itertools.groupby(chain.polls, lambda poll: poll.cluster):
                receipts += self._write(list(polls))
            log.info("replayed polls from the spool", count=len(chain.polls))
            # Of the refused polls, those that had failed anyway hold nothing to lose.
            refused = [
                receipt
                for poll, receipt in zip(chain.polls, receipts, strict=True)
                if receipt.outcome == "refused" and poll.error is None
            ]
            if chain.damaged:
                log.error("polls in the spool cannot be read, and are set aside", count=chain.damaged)
            if refused:
                log.error("polls in the spool are refused, and set aside", error=refused[0].reason)
            if chain.damaged or refused:
                self._spool.set_aside(chain)
            else:
                self._spool.remove(chain)

    def _write(self, polls: Sequence[P], *, fresh: bool = False) -> list[Receipt]:
        try:
            return self._writer.write(*polls, fresh=fresh)
        except DatabaseUnavailable:
            raise
        except Exception as error:
            if str(getattr(error.__cause__, "sqlstate", "")).startswith(_SET_UP_ERROR_CLASSES):
                raise DatabaseUnavailable(str(error)) from error
            # Whatever else it is, it must not hold up the polls behind it.
            if len(polls) > 1:
                return [receipt for poll in polls for receipt in self._write([poll])]
            return [self._set_aside(polls[0], error)]

    def _set_aside(self, poll: P, error: Exception) -> Receipt:
        """Logs a poll as failed, and keeps it for the collector's next start."""
        log.error("a poll cannot be stored, and is set aside", time=poll.time, error=str(error))
        failure = poll.failed(f"the poll could not be stored: {error}")
        try:
            (receipt,) = self._writer.write(failure)
        except MonsterError as refusal:
            # If not even this can be written, the fault is the database's.
            raise DatabaseUnavailable(str(refusal)) from None
        try:
            self._aside.append(poll)
        except SpoolError as full:
            log.error("THIS POLL IS LOST", error=str(full))
        return receipt._replace(outcome="set aside", reason=failure.error)
