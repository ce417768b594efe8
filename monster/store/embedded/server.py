"""Shares one server among commands: the first one in starts it, and the last one out stops it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import structlog

from monster.errors import DatabaseError, SettingsError
from monster.settings import NO_HOME
from monster.store.embedded.account import require_user_name
from monster.store.embedded.address import libpq_variables_hidden, socket_url
from monster.store.embedded.folder import Folder
from monster.store.embedded.locks import is_locked, locked
from monster.store.embedded.postmaster import Postmaster
from monster.store.embedded.waiting import Deadline, WaitExpired

# For a caller with a spool: as long as for a remote server, and less if no end is in sight.
BRIEF_SECONDS = 4
BRIEF_SECONDS_IF_STUCK = 0.5

log = structlog.get_logger()


class EmbeddedServer:
    """One command's use of the shared server."""

    url: str
    """A libpq URL for database `monster`, as a superuser."""

    def __init__(self, folder: Folder, url: str, timeout: float, *, patient: bool) -> None:
        self.url = url
        self._folder, self._timeout, self._patient = folder, timeout, patient
        self._postmaster = Postmaster(folder)
        self._joined = self._gave_up = False

    @property
    def psql(self) -> Path:
        return self._postmaster.programs.folder / "psql"

    def ensure_running(self) -> None:
        """Returns once the server accepts connections, starting it if need be. Raises WaitExpired."""
        self._await_answer(self._timeout if self._patient else min(self._timeout, BRIEF_SECONDS))

    def _await_answer(self, seconds: float) -> None:
        deadline = Deadline(seconds) if self._patient else Deadline(seconds, BRIEF_SECONDS_IF_STUCK)
        self._gave_up = False
        try:
            with _os_errors_explained(self._folder):
                if not self._joined:
                    # A command that left before this one came may be about to stop the server.
                    with locked(self._folder.control_lock, deadline):
                        self._joined = True
                self._postmaster.ensure_answering(self.url, deadline)
        except WaitExpired:
            self._gave_up = True
            raise

    def _stop_if_unused(self) -> None:
        # A server that is recovering would have to begin again, and one that is stuck would not stop.
        if self._gave_up:
            return
        deadline = Deadline(self._timeout)
        with _os_errors_explained(self._folder):
            if not self._folder.path.exists():
                return  # PostgreSQL stops by itself when its files are gone.
            try:
                with locked(self._folder.control_lock, deadline):
                    if not is_locked(self._folder.users_lock):
                        self._postmaster.stop(deadline)
            except WaitExpired as error:
                log.warning("the server is left to the next command", error=str(error))


@contextmanager
def embedded_server(
    data_dir: Path, *, create: bool, timeout: float = 300, patient: bool = True
) -> Iterator[EmbeddedServer]:
    """Keeps the server in `data_dir` running for the block, during which PG* variables are unset.

    Unless the caller is patient, the block begins without a server that is stuck or slow to start.
    """
    _refuse_missing_home(data_dir)
    folder = Folder(data_dir.resolve())
    with ExitStack() as stack:
        with _os_errors_explained(folder):
            folder.refuse_other_owner()
            if not create and folder.major_version() is None:
                raise DatabaseError(
                    f"There is no database in {folder.path.parent}. "
                    "'monster collect' makes one; that of 'monster demo' is read with --demo."
                )
            if create:
                log.info("using the embedded database", folder=str(folder.path))
            folder.make_private()
            stack.enter_context(libpq_variables_hidden())
            server = EmbeddedServer(
                folder, stack.enter_context(socket_url(folder.data)), timeout, patient=patient
            )
            stack.callback(server._stop_if_unused)
            stack.enter_context(locked(folder.users_lock, Deadline(timeout), shared=True))
        try:
            server._await_answer(timeout)
        except WaitExpired:
            if patient:
                raise
        yield server


def database_exists(data_dir: Path) -> bool:
    folder = Folder(data_dir)
    with _os_errors_explained(folder):
        folder.refuse_other_owner()
        return folder.major_version() is not None


def check_can_create(data_dir: Path) -> None:
    """Raises if a database could not be made there. Makes nothing."""
    _refuse_missing_home(data_dir)
    require_user_name()
    nearest = next(each for each in (data_dir, *data_dir.absolute().parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise DatabaseError(
            f"The embedded database cannot be made in {data_dir}, as {nearest} is not a writable folder. "
            "Choose another --data-dir."
        )


def _refuse_missing_home(data_dir: Path) -> None:
    if data_dir.is_relative_to(NO_HOME):
        raise SettingsError("this user has no home directory for the embedded database: give --data-dir")


@contextmanager
def _os_errors_explained(folder: Folder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatabaseError(
            f"Cannot use the embedded database in {folder.path}: {error}. "
            "Choose another --data-dir, or name a server with --database-url."
        ) from error
