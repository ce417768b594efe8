"""Creates the data, and starts and stops PostgreSQL. The caller holds the control lock."""

import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import TextIO

from psycopg import pq

from monster.errors import DatabaseError
from monster.store.embedded.account import Account, choose_account
from monster.store.embedded.address import PORT, SOCKET_NAME, SUPERUSER
from monster.store.embedded.folder import Folder
from monster.store.embedded.locks import is_locked, locked
from monster.store.embedded.programs import Programs, program_environment

PATIENCE_SECONDS = 300  # Recovery from a crash replays up to max_wal_size.
POLL_SECONDS = 0.005

DEFAULT_SETTINGS = files(__package__).joinpath("postgresql.conf").read_bytes()
CREATE_DATABASE = files(__package__).joinpath("create_database.sql").read_bytes()
# The socket lies among the data. Named relatively, its path is short and needs no quoting.
FIXED_SETTINGS = (
    "--listen_addresses=",
    "--unix_socket_directories=.",
    "--unix_socket_permissions=0700",
    f"--port={PORT}",
)
TIMESCALEDB_SETTINGS = ("--shared_preload_libraries=timescaledb", "--timescaledb.telemetry_level=off")
INITDB_OPTIONS = (
    f"--username={SUPERUSER}",
    "--auth-local=trust",
    "--auth-host=reject",
    "--encoding=UTF8",
    "--locale=C",  # Indexes stay valid on another machine or C library.
    "--no-instructions",
)


class Postmaster:
    def __init__(self, folder: Folder, programs: Programs) -> None:
        self._folder = folder
        self._programs = programs

    def ensure_answering(self, url: str) -> None:
        """Wait for a server that is starting; outwait and replace one that is stopping or dying."""
        started = False
        for _ in self._polls("does not answer"):
            answer = pq.PGconn.ping(f"{url}&connect_timeout=5".encode())
            if answer == pq.Ping.OK:
                return
            if not is_locked(self._folder.server_lock):
                if started:
                    raise self._folder.failure("did not start")
                self._start()
                started = True
            elif answer == pq.Ping.NO_RESPONSE and (place := self._started_in()) != _this_place():
                raise DatabaseError(
                    f"The embedded database in {self._folder.path} is running on {place}. "
                    "Run monster there, or name a shared server with --database-url."
                )

    def stop(self) -> None:
        signalled = False
        for _ in self._polls("does not stop"):
            # A process id from another machine or container would name a stranger here.
            if not is_locked(self._folder.server_lock) or self._started_in() != _this_place():
                return
            if not signalled and (pid := self._recorded_pid()):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGINT)
                signalled = True

    def _polls(self, complaint: str) -> Iterator[None]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            yield
            time.sleep(POLL_SECONDS)
        raise self._folder.failure(complaint)

    def _start(self) -> None:
        folder = self._folder
        account = choose_account(folder.path, self._programs)
        with suppress(FileNotFoundError):
            folder.log.replace(folder.log.with_suffix(".previous.log"))
        with locked(folder.server_lock) as lock:
            lock.truncate(0)
            lock.write(_this_place())
            lock.flush()
            if not folder.data.exists():
                self._create_data(account, lock)
            account.take_over(folder.data)
            self._remove_stale_pid_files()
            settings = FIXED_SETTINGS + (TIMESCALEDB_SETTINGS if self._programs.has_timescaledb else ())
            server = self._spawn(account, lock, folder.data, "postgres", *settings)
        # Reaps the server, whichever command stops it.
        threading.Thread(target=server.communicate, daemon=True).start()

    def _create_data(self, account: Account, lock: TextIO) -> None:
        """Build the data aside and rename it, so that it is either whole or absent."""
        unfinished = self._folder.unfinished_data
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        account.take_over(unfinished)

        def run(*command: str, script: bytes = b"") -> None:
            with self._spawn(account, lock, unfinished, *command) as process:
                process.communicate(script)
            if process.returncode != 0:
                raise self._folder.failure("could not be created")

        run("initdb", *INITDB_OPTIONS)
        (unfinished / "postgresql.conf").write_bytes(DEFAULT_SETTINGS)
        run("postgres", "--single", "--exit_on_error=on", "postgres", script=CREATE_DATABASE)
        unfinished.rename(self._folder.data)

    def _spawn(
        self, account: Account, lock: TextIO, data: Path, program: str, *arguments: str
    ) -> subprocess.Popen[bytes]:
        with self._folder.log.open("ab") as log:
            return subprocess.Popen(
                [*account.launcher, self._programs.folder / program, *arguments],
                cwd=data,
                env=program_environment() | {"PGDATA": str(data)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                umask=0o077,
                start_new_session=True,  # Out of reach of the terminal's Ctrl-C.
            )

    def _remove_stale_pid_files(self) -> None:
        """After a reboot or a copy, the id in them may be a live process's, which PostgreSQL would heed."""
        with suppress(OSError):
            if Path(f"/proc/{self._recorded_pid()}/cwd").samefile(self._folder.data):
                return  # A server started by hand holds no lock of ours.
        for name in ("postmaster.pid", f"{SOCKET_NAME}.lock"):
            (self._folder.data / name).unlink(missing_ok=True)

    def _recorded_pid(self) -> int | None:
        try:
            first_line = (self._folder.data / "postmaster.pid").read_bytes().partition(b"\n")[0]
        except FileNotFoundError:
            return None
        return int(first_line) if first_line.isdigit() else None

    def _started_in(self) -> str:
        return self._folder.server_lock.read_text()


def _this_place() -> str:
    """Names the machine and the container, within which a process id has a meaning."""
    try:
        return f"{socket.gethostname()} ({Path('/proc/self/ns/pid').readlink()})"
    except OSError:
        return socket.gethostname()
