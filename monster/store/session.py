"""A collector's connection to the database: made when needed, and never waited on for long."""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator

import psycopg

from monster.errors import DatabaseError
from monster.settings import Settings
from monster.store import write_checks
from monster.store.bulk import Bulk
from monster.store.connection import ServerFrozen
from monster.store.database import Connection, Database, DatabaseUnavailable, database_errors, open_database
from monster.store.schema import SCHEMA, migrate


class DatabaseSlow(DatabaseUnavailable):
    """The database took too long. Trying again at once would only take as long again."""


class Session:
    """Connects when needed, and runs transactions that end within `timeout` seconds."""

    def __init__(self, database: Database, timeout: float = 86_400, lock_timeout: float = 3600) -> None:
        self._database, self._timeout = database, timeout
        self._lock_timeout = min(lock_timeout, timeout / 2)
        self._lock_wait = self._lock_timeout
        self._connection: Connection | None = None
        self._bulk: Bulk | None = None
        self._aborted = self._opened_before = False

    def another(self) -> "Session":
        """Gives a session on the same database, for another thread."""
        return Session(self._database, self._timeout, self._lock_timeout)

    @property
    def is_open(self) -> bool:
        return self._bulk is not None

    def open(self) -> Bulk:
        """Connects and migrates, unless it is open. A migration that has its locks may take any time."""
        if self._bulk is None:
            if self._aborted:
                raise DatabaseUnavailable("the collector is stopping")
            with self._closed_on_failure():
                connection = self._connection = self._database.connect(writing=True, timeout=self._timeout)
                connection.execute(SCHEMA["writing_session"])
                self._limit_lock_waits(connection, min(self._lock_timeout, self._database.timeout))
                write_checks.refuse_while_restoring(connection)
                if self._opened_before:
                    write_checks.refuse_if_emptied(connection)
                migrate(connection)
                self._limit_lock_waits(connection, self._lock_timeout)
                # A busy server does not notice that its client has left, so each try would keep a slot.
                write_checks.set_timeout(connection, "statement_timeout", self._timeout + 1)
                self._bulk, self._opened_before = Bulk(connection), True
        return self._bulk

    def require(self) -> Bulk:
        """Opens it, and raises any failure as DatabaseUnavailable, so that a collector at work waits."""
        try:
            return self.open()
        except DatabaseError as error:
            raise DatabaseUnavailable(str(error)) from error

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Bulk]:
        """Runs the block in one transaction. A failure closes the connection, until the next call."""
        bulk = self.require()
        with self._ended_at_timeout(), self._closed_on_failure(), bulk.connection.transaction():
            yield bulk

    def abort(self) -> None:
        """Makes what is under way fail at once, and all that follows. Another thread calls this."""
        self._aborted = True
        self._shut_down_socket()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._bulk = None

    def _limit_lock_waits(self, connection: Connection, seconds: float) -> None:
        self._lock_wait = seconds
        write_checks.set_timeout(connection, "lock_timeout", seconds)

    @contextlib.contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        """Translates a failure of the block, and closes the connection to free its locks."""
        try:
            with database_errors():
                try:
                    yield
                except psycopg.errors.LockNotAvailable as error:
                    if self._connection is None:
                        raise
                    raise DatabaseSlow(
                        write_checks.describe_blocker(self._connection, self._lock_wait)
                    ) from error
                except ServerFrozen as error:
                    raise DatabaseSlow(f"the database failed: {error}.") from error
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def _ended_at_timeout(self) -> Iterator[None]:
        """Ends the block at the timeout, even if the server is at work."""
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._shut_down_socket()

        watchdog = threading.Timer(self._timeout, expire)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        except Exception as error:
            if expired.is_set():
                message = f"the database took over {self._timeout:g} s: check it, or raise database.timeout."
                raise DatabaseSlow(message) from error
            raise
        finally:
            watchdog.cancel()

    def _shut_down_socket(self) -> None:
        if connection := self._connection:
            with (
                contextlib.suppress(OSError, psycopg.Error),
                socket.socket(fileno=os.dup(connection.fileno())) as end,
            ):
                end.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def open_session(settings: Settings, *, create: bool) -> Iterator[Session]:
    """Opens a session for a command that writes. Raises if the database is down."""
    with (
        open_database(settings, create=create, patient=True) as database,
        contextlib.closing(Session(database)) as session,
    ):
        session.open()
        yield session
