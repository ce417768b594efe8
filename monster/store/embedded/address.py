"""Lets clients reach the server's socket, and no other."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

SUPERUSER = "monster"
PORT = 5432
SOCKET_NAME = f".s.PGSQL.{PORT}"
LONGEST_SOCKET_PATH = 103  # On macOS; Linux allows 107.


@contextmanager
def socket_url(socket_folder: Path) -> Iterator[str]:
    """Gives a URL that holds until the block ends, across restarts of the server."""
    if _suits_libpq(socket_folder):
        yield _url(socket_folder)
        return
    # TMPDIR may be as unsuitable as the folder itself.
    with tempfile.TemporaryDirectory(prefix="monster-", dir="/tmp") as private:
        shortcut = Path(private, "socket")
        shortcut.symlink_to(socket_folder)
        yield _url(shortcut)


@contextmanager
def libpq_variables_hidden() -> Iterator[None]:
    """Unsets PG* for the block: no URL can override some of them, such as PGSERVICE and PGTZ."""
    # Passwords do no harm, and a connection to another server may need them.
    names = [name for name in os.environ if name.startswith("PG") and not name.startswith("PGPASS")]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _suits_libpq(folder: Path) -> bool:
    path = str(folder / SOCKET_NAME)
    # libpq reads a comma as the start of another host.
    return path.isascii() and "," not in path and len(path) <= LONGEST_SOCKET_PATH


def _url(folder: Path) -> str:
    return f"postgresql:///monster?host={quote(str(folder))}&port={PORT}&user={SUPERUSER}"
