"""Asks the system about the server's processes."""

import os
import socket
from contextlib import suppress
from pathlib import Path


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    # In a container, there may be nobody to reap a zombie.
    return not _is_postgres_in_state(pid, "Z")


def is_frozen(pid: int) -> bool:
    """Says whether this is a process of PostgreSQL's on this machine that a signal has stopped."""
    return _is_postgres_in_state(pid, "T")


def _is_postgres_in_state(pid: int, state: str) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().startswith(f"{pid} (postgres) {state}".encode())
    except OSError:
        return False


def works_in(pid: int | str, folder: Path) -> bool:
    try:
        return Path(f"/proc/{pid}/cwd").samefile(folder)
    except OSError:
        return False


def server_processes(data: Path) -> list[str]:
    """Gives the ids of PostgreSQL's processes that work on this data, as far as /proc shows them."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if works_in(process.name, data) and (process / "comm").read_bytes() == b"postgres\n":
                found.append(process.name)
    return found


def this_host() -> str:
    """Names the machine and the container, within which a process id has a meaning."""
    try:
        return f"{socket.gethostname()} ({Path('/proc/self/ns/pid').readlink()})"
    except OSError:
        return socket.gethostname()
