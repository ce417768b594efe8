"""The spool's SQLite file, which all sources and any number of collectors share."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from monster.errors import MonsterError
from monster.store.spool.format_1 import convert_entries
from monster.store.statements import statements

FORMAT = 2
SQL = {name: statement.as_string() for name, statement in statements("spool").items()}
_BUSY_SECONDS = 30


class SpoolError(MonsterError):
    """The spool cannot be read or written."""


@contextlib.contextmanager
def transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Opens the file for writing. It is made if it is missing, and converted if its format is older."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as file:
            if not _format(file):
                path.chmod(0o600)
                file.executescript(SQL["create"])
            file.execute(SQL["begin"])
            if _format(file) > FORMAT:
                raise SpoolError(f"{path} was written by a newer monster: upgrade this one")
            if _format(file) < FORMAT:
                convert_entries(file)
            yield file
            file.commit()
    except (OSError, sqlite3.Error) as error:
        raise SpoolError(
            f"cannot use the spool {path}: {error}. Check its disk, or move the file away."
        ) from None


def _format(file: sqlite3.Connection) -> int:
    return int(file.execute(SQL["format"]).fetchone()[0])
