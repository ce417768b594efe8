"""A small file that a collector and commands share."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


class SharedFile:
    def __init__(self, path: Path, mode: int) -> None:
        self.path = path
        self._mode = mode
        self._version: tuple[int, ...] | None = None

    def read_if_changed(self) -> bytes | None:
        """Gives the content, unless it is as last read or written. A file that is absent is empty."""
        version = self._current_version()
        if version == self._version:
            return None
        content = self.path.read_bytes() if version else b""
        self._version = version
        return content

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out, so that a change made between a read and a write is not lost."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def write(self, content: bytes) -> None:
        """Replaces the content all at once. The caller holds the lock."""
        target = self.path.resolve()
        new = target.with_name(f".{target.name}.new")
        new.unlink(missing_ok=True)
        with os.fdopen(os.open(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL, self._mode), "wb") as file:
            if os.geteuid() == 0:
                # A command run with sudo must not take the file from the collector's user.
                owner = (target if target.exists() else target.parent).stat()
                with contextlib.suppress(OSError):
                    os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        new.replace(target)
        self._version = self._current_version()

    def _current_version(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size
