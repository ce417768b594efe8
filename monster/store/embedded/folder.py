"""The embedded database's place on disk."""

import os
from pathlib import Path

from monster.errors import DatabaseError

LOG_LINES_SHOWN = 8


class Folder:
    """Names the files of the embedded database in a data directory."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "embedded-postgres"
        self.data = self.path / "data"
        self.unfinished_data = self.path / "data.unfinished"
        self.log = self.path / "server.log"
        # Held by a command while it joins, leaves, starts or stops the server.
        self.control_lock = self.path / "control.lock"
        # Shared by every command that uses the server.
        self.users_lock = self.path / "users.lock"
        # Held by PostgreSQL's own processes. Unlike postmaster.pid, it is never stale or copied.
        self.server_lock = self.path / "server.lock"

    def major_version(self) -> int | None:
        """Gives the PostgreSQL version that made the data, or None if there is no data."""
        if not self.data.exists():
            return None
        try:
            return int((self.data / "PG_VERSION").read_text())
        except (FileNotFoundError, ValueError) as error:
            raise DatabaseError(
                f"The embedded database in {self.data} is damaged: PG_VERSION is missing or wrong. "
                "Restore the folder from a copy, or move it away to start afresh."
            ) from error

    def refuse_other_owner(self) -> None:
        # Root too: the files it left behind would lock the owner out.
        if self.path.exists() and (owner := self.path.stat().st_uid) != os.geteuid():
            raise DatabaseError(
                f"The embedded database in {self.path} belongs to another user (uid {owner}). "
                "Run monster as that user, or choose another --data-dir."
            )

    def make_private(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, exist_ok=True)
        self.refuse_other_owner()
        self.path.chmod(0o700)

    def failure(self, what: str) -> DatabaseError:
        """Makes an error that quotes the end of the server's log."""
        lines = self.log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
        return DatabaseError("\n".join([f"The embedded database {what}. The end of {self.log}:", *lines]))
