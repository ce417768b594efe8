"""Connections to the configured server or the embedded one, and the translation of their errors."""

import contextlib
import math
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql
from psycopg.abc import Params
from psycopg.conninfo import conninfo_to_dict

from monster.errors import DatabaseError, SettingsError
from monster.settings import DatabaseSettings, Settings, hide_secrets
from monster.store.connection import WatchedConnection
from monster.store.embedded import WaitExpired, embedded_server

Connection = psycopg.Connection[tuple[Any, ...]]

# Without these, a server that vanishes would block the collector for a quarter of an hour.
_DEFAULTS = {
    "application_name": "monster",
    "connect_timeout": 4,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
# SQLSTATEs. The first is a class: a value is too large, whatever the state of the server.
_LIMIT_EXCEEDED = "54"
_READ_ONLY_SERVER = "25006"


class DatabaseUnavailable(DatabaseError):
    """The server is down, full or out of reach: the same work may succeed later."""


@dataclass(frozen=True)
class Database:
    """Says how to reach a database, and connects to it."""

    url: str = field(repr=False)
    psql: Path | None = None
    """The embedded server's own psql."""
    ensure_running: Callable[[], object] = lambda: None
    timeout: float = DatabaseSettings().timeout
    """Seconds to wait for a server that shows no sign of work."""
    data_dir: Path | None = None
    """Where it is, if it is an embedded one."""

    def migrate_command(self) -> str:
        """Gives the command that upgrades this very database, without any password."""
        if self.data_dir is None:
            return "monster db migrate --database-url URL, with its URL"
        # The empty URL overrides one in the settings, which --demo does not heed but this command would.
        return f"monster db migrate --data-dir {shlex.quote(str(self.data_dir))} --database-url ''"

    def parameters(self) -> dict[str, Any]:
        """Gives libpq's parameters for the URL. Raises SettingsError if that is malformed."""
        # libpq's own complaints quote the URL, password and all.
        with contextlib.suppress(psycopg.ProgrammingError):
            given = conninfo_to_dict(self.url)
            host, port = str(given.get("host", "")), str(given.get("port", ""))
            # Part of an unescaped password ends up in one of these. A socket's name may begin with @.
            if "@" not in host[1:] and re.fullmatch(r"[\d,]*", port):
                return _DEFAULTS | given | {"client_encoding": "UTF8"}
        raise SettingsError(
            "the database URL is malformed: write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with any @, / or % in the password as %40, %2F or %25"
        )

    def connect(self, *, writing: bool = False, timeout: float = math.inf) -> Connection:
        """Connects in autocommit mode, and to the primary if `writing`. Raises DatabaseUnavailable."""
        parameters = self.parameters()
        if writing:
            parameters.setdefault("target_session_attrs", "read-write")
        try:
            self.ensure_running()
            # Plans made while a table was small would be kept as it grows.
            connection = WatchedConnection.connect(**parameters, autocommit=True, prepare_threshold=None)
        except WaitExpired as error:
            raise DatabaseUnavailable(str(error)) from None
        except psycopg.OperationalError as error:
            raise DatabaseUnavailable(
                f"cannot connect to the database ({hide_secrets(_one_line(error))}). "
                "Check the server and --database-url."
            ) from None
        connection.timeout, connection.check_parameters = min(timeout, self.timeout), parameters
        return connection


@contextlib.contextmanager
def open_database(settings: Settings, *, create: bool, patient: bool | None = None) -> Iterator[Database]:
    """Gives the configured server, or else runs the embedded one for the block.

    A patient caller waits for the embedded server for up to database.timeout. Any other soon gets
    DatabaseUnavailable from `connect`, as from a remote server that is down. By default that is one who
    creates the database: a collector, which has its spool.
    """
    timeout = settings.database.timeout
    if settings.database.url:
        database = Database(settings.database.url.get_secret_value(), timeout=timeout)
        database.parameters()
        yield database
        return
    patient = not create if patient is None else patient
    with embedded_server(settings.data_dir, create=create, timeout=timeout, patient=patient) as server:
        yield Database(server.url, server.psql, server.ensure_running, timeout, settings.data_dir)


@contextlib.contextmanager
def database_errors() -> Iterator[None]:
    """Turns psycopg's errors into DatabaseUnavailable if a later try may work, and else DatabaseError."""
    try:
        yield
    except psycopg.errors.LockNotAvailable as error:
        raise DatabaseUnavailable(
            "another session keeps monster's tables locked: find it in pg_stat_activity, and end it or wait."
        ) from error
    except psycopg.Error as error:
        if _may_work_later(error):
            raise DatabaseUnavailable(f"the database failed: {_one_line(error)}.") from error
        raise DatabaseError(f"the database refused: {_one_line(error)}.") from error


def one_row(
    connection: Connection, query: sql.SQL | sql.Composed, parameters: Params | None = None
) -> tuple[Any, ...]:
    (row,) = connection.execute(query, parameters, binary=True).fetchall()
    return row


def _may_work_later(error: psycopg.Error) -> bool:
    state = error.sqlstate or ""
    if state.startswith(_LIMIT_EXCEEDED):
        return False
    return state == _READ_ONLY_SERVER or isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)


def _one_line(error: psycopg.Error) -> str:
    parts = (error.diag.message_primary or str(error).partition("\n")[0], error.diag.message_hint)
    return " ".join(". ".join(filter(None, parts)).split()).removeprefix("connection failed: ").rstrip(".")
