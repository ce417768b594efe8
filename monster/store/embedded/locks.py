"""File locks. The kernel drops them with their last holder, so none outlives a kill or a reboot."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from monster.store.embedded.waiting import Deadline


@contextmanager
def locked(path: Path, deadline: Deadline, *, shared: bool = False) -> Iterator[TextIO]:
    """Waits for the lock. A child that is given the file keeps the lock after the block ends."""
    with path.open("a+") as file:
        while not _try_to_lock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
            deadline.pause(
                f"another monster command to release {path}", "Let that command finish, or end it."
            )
        yield file


def is_locked(path: Path) -> bool:
    with path.open("a+") as file:
        return not _try_to_lock(file, fcntl.LOCK_EX)


def _try_to_lock(file: TextIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
