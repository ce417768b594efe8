"""Creates the data, and starts and stops PostgreSQL."""

import os
import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import TextIO

from psycopg import pq

from monster.errors import DatabaseError
from monster.store.embedded.account import ServerUser, choose_server_user, require_user_name
from monster.store.embedded.address import PORT, SOCKET_NAME, SUPERUSER
from monster.store.embedded.folder import Folder
from monster.store.embedded.locks import is_locked, locked
from monster.store.embedded.processes import is_alive, is_frozen, server_processes, this_host, works_in
from monster.store.embedded.programs import find_programs, program_environment
from monster.store.embedded.waiting import Deadline

PING_SECONDS = 2
CREATE_SECONDS = 300
PROCESS_SCAN_SECONDS = 0.1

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
    """Controls the PostgreSQL server of one folder."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._major = folder.major_version()
        self.programs = find_programs(self._major)

    def ensure_answering(self, url: str, deadline: Deadline) -> None:
        """Waits for a server that is starting. Starts one if there is none, or once the last has ended."""
        started = False
        while (answer := pq.PGconn.ping(f"{url}&connect_timeout={PING_SECONDS}".encode())) != pq.Ping.OK:
            # Not held during the pause, so that each command keeps to its own deadline.
            with locked(self._folder.control_lock, deadline):
                if not is_locked(self._folder.server_lock):
                    if started:
                        raise self._folder.failure("did not start")
                    self._start(deadline)
                    started = True
                    deadline.restart()  # Making the data has a deadline of its own.
                    continue
                host = self._started_in()
            if answer == pq.Ping.NO_RESPONSE and host != this_host():
                raise DatabaseError(
                    f"The embedded database in {self._folder.path} is running on {host}. "
                    "Run monster there, or name a shared server with --database-url."
                )
            self._pause(deadline, silent=answer == pq.Ping.NO_RESPONSE)

    def stop(self, deadline: Deadline) -> None:
        """Stops the server, and waits for its end. The caller holds the control lock."""
        signalled = False
        # A process id from another machine or container would name a stranger here.
        while is_locked(self._folder.server_lock) and self._started_in() == this_host():
            if pid := self._recorded_pid():
                if not is_alive(pid):
                    return  # What it left behind ends by itself.
                if not signalled:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGINT)
                    signalled = True
                if is_frozen(pid):
                    return  # It stops when it wakes.
            deadline.pause("the server to stop", f"See {self._folder.log}.")

    def _pause(self, deadline: Deadline, *, silent: bool) -> None:
        """Waits a moment for a server that has the data but takes no connection."""
        data, pid = self._folder.data, self._recorded_pid()
        if not (silent and pid and (data / SOCKET_NAME).exists()):
            deadline.pause("the server to start", f"See {self._folder.log}, or raise database.timeout.")
        elif is_alive(pid):
            remedy = f"If a signal has stopped it, run 'kill -CONT {pid}'."
            deadline.pause(f"the server (process {pid}) to answer", remedy, stuck=True)
        else:
            # A busy process notices the server's death only when its query ends.
            time.sleep(PROCESS_SCAN_SECONDS)
            left = " ".join(server_processes(data)) or "PID"
            remedy = f"It starts again when that ends. To end it now, run 'kill -QUIT {left}'."
            deadline.pause("a query that has outlived the crashed server", remedy, stuck=True)

    def _start(self, deadline: Deadline) -> None:
        folder = self._folder
        if (major := folder.major_version()) != self._major:
            # Another command has made the data since, perhaps with other programs.
            self._major, self.programs = major, find_programs(major)
        user = choose_server_user(folder.path, self.programs)
        with suppress(FileNotFoundError):
            folder.log.replace(folder.log.with_suffix(".previous.log"))
        with locked(folder.server_lock, deadline) as lock:
            lock.truncate(0)
            lock.write(this_host())
            lock.flush()
            if not folder.data.exists():
                self._create_data(user, lock)
            user.take_over(folder.data)
            self._remove_stale_pid_files()
            settings = FIXED_SETTINGS + (TIMESCALEDB_SETTINGS if self.programs.has_timescaledb else ())
            server = self._spawn(user, lock, folder.data, "postgres", *settings)
        # Reaps the server, whichever command stops it.
        threading.Thread(target=server.communicate, daemon=True).start()

    def _create_data(self, user: ServerUser, lock: TextIO) -> None:
        """Builds the data aside and renames it, so that it is either whole or absent."""
        require_user_name()
        unfinished = self._folder.unfinished_data
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        user.take_over(unfinished)

        def run(*command: str, script: bytes = b"") -> None:
            with self._spawn(user, lock, unfinished, *command) as process:
                try:
                    process.communicate(script, timeout=CREATE_SECONDS)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    raise self._folder.failure(f"was not created in {CREATE_SECONDS} s") from None
            if process.returncode != 0:
                raise self._folder.failure("could not be created")

        run("initdb", *INITDB_OPTIONS)
        (unfinished / "postgresql.conf").write_bytes(DEFAULT_SETTINGS)
        run("postgres", "--single", "--exit_on_error=on", "postgres", script=CREATE_DATABASE)
        unfinished.rename(self._folder.data)

    def _spawn(
        self, user: ServerUser, lock: TextIO, data: Path, program: str, *arguments: str
    ) -> subprocess.Popen[bytes]:
        with self._folder.log.open("ab") as log:
            return subprocess.Popen(
                [*user.launcher, self.programs.folder / program, *arguments],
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
        """Deletes PostgreSQL's own lock files. After a reboot or a copy, they may name a live stranger."""
        if (pid := self._recorded_pid()) and works_in(pid, self._folder.data):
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
