"""A connection that tells a long query from a server that has frozen."""

import contextlib
import math
import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg
import structlog

from monster.store.embedded.processes import is_frozen
from monster.store.statements import statements

_FIRST_CHECK_SECONDS = 3
_CHECK_SECONDS = 4

log = structlog.get_logger()
T = TypeVar("T")


class ServerFrozen(psycopg.OperationalError):
    """The server is not at work on the query, and does not say so."""


class WatchedConnection(psycopg.Connection[tuple[Any, ...]]):
    """While a query gives no answer, asks the server on a second connection what became of it.

    A frozen server still answers TCP keepalives, and its own timeouts are frozen with it.
    """

    timeout: float = math.inf
    """Seconds of silence after which the server must show that it is at work."""
    check_parameters: dict[str, Any] | None = None
    """How to make the second connection. Without it, the timeout itself ends the wait."""

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, operation: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """Runs an operation of psycopg's, and checks the server whenever it has been silent for too long.

        psycopg resumes an operation ten times a second, with a false value unless the socket is ready.
        """
        first_check = min(_FIRST_CHECK_SECONDS, self.timeout)
        last_heard, next_check = time.monotonic(), first_check
        try:
            awaited = next(operation)
            while True:
                ready = yield awaited
                if ready:
                    last_heard, next_check = time.monotonic(), first_check
                elif (silence := time.monotonic() - last_heard) >= next_check:
                    self._check(silence)
                    next_check = self.timeout if silence < self.timeout else silence + self.timeout
                awaited = operation.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _check(self, silence: float) -> None:
        """Warns of a server that is not at work, or raises ServerFrozen once the timeout is over."""
        if self._is_at_work():
            return
        if silence >= self.timeout:
            self.close()
            raise ServerFrozen(
                f"it has not answered for {self.timeout:g} s, and seems to be frozen. "
                "Check the server, or raise database.timeout"
            )
        if self.check_parameters:
            log.warning("the database is silent", waiting_for="an answer", up_to_seconds=self.timeout)

    def _is_at_work(self) -> bool:
        """Asks on a second connection whether the query runs, and logs which sessions the query waits for."""
        if not self.check_parameters:
            return False
        if self.info.host.startswith("/") and is_frozen(self.info.backend_pid):
            return False
        # Of several servers in the URL, the one that has the query.
        server: dict[str, Any] = {
            "host": self.info.host,
            "hostaddr": self.info.hostaddr,
            "port": self.info.port,
        }
        parameters = {**self.check_parameters, **server, "connect_timeout": _CHECK_SECONDS}
        try:
            with contextlib.closing(WatchedConnection.connect(**parameters, autocommit=True)) as second:
                second.timeout = _CHECK_SECONDS
                row = second.execute(statements("session")["activity"], [self.info.backend_pid]).fetchone()
        except (psycopg.errors.ConnectionTimeout, ServerFrozen):
            return False
        except psycopg.Error:
            return True  # A server that refuses is not frozen.
        # Behind a pooler, the session's id is not the server's.
        stalled, blockers = row or (False, None)
        if blockers:
            log.warning("another session holds a lock", waiting_for=f"session {blockers}")
        return not stalled
