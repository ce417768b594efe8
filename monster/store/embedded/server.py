"""Shares one server among commands: the first one in starts it, and the last one out stops it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import structlog

from monster.errors import DatabaseError
from monster.store.embedded.address import libpq_variables_hidden, socket_url
from monster.store.embedded.folder import Folder
from monster.store.embedded.locks import is_locked, locked
from monster.store.embedded.postmaster import Postmaster
from monster.store.embedded.programs import Programs, find_programs

log = structlog.get_logger()


class EmbeddedServer:
    url: str
    """A libpq URL for database `monster`, as a superuser."""
    psql: Path

    def __init__(self, folder: Folder, programs: Programs, url: str) -> None:
        self.url = url
        self.psql = programs.folder / "psql"
        self._folder = folder
        self._postmaster = Postmaster(folder, programs)

    def ensure_running(self) -> None:
        """Return once the server accepts connections, starting it if need be."""
        with _os_errors_explained(self._folder), locked(self._folder.control_lock):
            self._postmaster.ensure_answering(self.url)

    def _stop_if_unused(self) -> None:
        with _os_errors_explained(self._folder):
            if not self._folder.path.exists():
                return  # PostgreSQL stops by itself when its files are gone.
            with locked(self._folder.control_lock):
                if not is_locked(self._folder.users_lock):
                    self._postmaster.stop()


@contextmanager
def embedded_server(data_dir: Path, *, create: bool) -> Iterator[EmbeddedServer]:
    """Keep the server in `data_dir` running for the block, during which PG* variables are unset."""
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
            server = _join(folder, stack)
        yield server


def _join(folder: Folder, stack: ExitStack) -> EmbeddedServer:
    url = stack.enter_context(socket_url(folder.data))
    # One lock spans choosing and starting, lest another command create data of another version between.
    with locked(folder.control_lock):
        server = EmbeddedServer(folder, find_programs(folder.major_version()), url)
        stack.callback(server._stop_if_unused)
        stack.enter_context(locked(folder.users_lock, shared=True))
        server._postmaster.ensure_answering(url)
    return server


@contextmanager
def _os_errors_explained(folder: Folder) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatabaseError(
            f"Cannot use the embedded database in {folder.path}: {error}. "
            "Choose another --data-dir, or name a server with --database-url."
        ) from error
