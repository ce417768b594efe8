"""A collector's connection to the database: made when needed, and never waited on for long."""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator

import psycopg

from monster.errors import DatabaseError
from monster.settings import Settings
from monster.store.bulk import Bulk
from monster.store.database import Connection, Database, DatabaseUnavailable, database_errors, open_database
from monster.store.schema import SCHEMA, migrate


class Session:
    def __init__(self, database: Database, timeout: float = 86_400) -> None:
        self._database, self._timeout = database, timeout
        self._connection: Connection | None = None
        self._bulk: Bulk | None = None
        self._aborted = False

    @property
    def is_open(self) -> bool:
        return self._bulk is not None

    def open(self) -> Bulk:
        """Migrates too, which may take as long as it needs."""
        if self._bulk is None:
            if self._aborted:
                raise DatabaseUnavailable("the collector is stopping")
            try:
                with database_errors():
                    self._connection = self._database.connect(writing=True)
                    self._connection.execute(SCHEMA["writing_session"])
                    migrate(self._connection)
                    self._bulk = Bulk(self._connection)
            except BaseException:
                self.close()
                raise
        return self._bulk

    def require(self) -> Bulk:
        """For a collector at work, to which every reason is one to wait."""
        try:
            return self.open()
        except DatabaseError as error:
            raise DatabaseUnavailable(str(error)) from error

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Bulk]:
        """Any failure ends the connection, and with it the locks that it held."""
        bulk = self.require()
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._cut()

        # A frozen server still answers keepalives, and its own timeouts are frozen with it.
        watchdog = threading.Timer(self._timeout, expire)
        watchdog.daemon = True
        watchdog.start()
        try:
            with database_errors(), bulk.connection.transaction():
                yield bulk
        except BaseException as error:
            self.close()
            if expired.is_set():
                message = f"the database took over {self._timeout:g} s: check it, or raise database.timeout."
                raise DatabaseUnavailable(message) from error
            raise
        finally:
            watchdog.cancel()

    def abort(self) -> None:
        """From another thread: makes what is under way fail at once, and all that follows."""
        self._aborted = True
        self._cut()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._bulk = None

    def _cut(self) -> None:
        if connection := self._connection:
            with (
                contextlib.suppress(OSError, psycopg.Error),
                socket.socket(fileno=os.dup(connection.fileno())) as end,
            ):
                end.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def open_session(settings: Settings, *, create: bool) -> Iterator[Session]:
    """For a command that writes, and fails if the database is down."""
    with open_database(settings, create=create) as database, contextlib.closing(Session(database)) as session:
        session.open()
        yield session
