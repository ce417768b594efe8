"""The embedded database, with real servers and real processes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
from structlog.testing import capture_logs

from monster.errors import DatabaseError
from monster.store.embedded import embedded_server, programs
from monster.store.embedded.account import NOBODY
from monster.store.embedded.folder import Folder
from monster.store.embedded.locks import is_locked

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to change user")
ORDINARY_USER = 1  # daemon: PostgreSQL wants a user with a name.

# Prints the server's start time, and uses the server until stdin closes. It changes user only after
# importing, since another user may be unable to read this Python.
COMMAND = """
import signal
# A test run that is itself in the background would pass on an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
import os, pathlib, sys, encodings.ascii, psycopg, structlog
from monster.store.embedded import embedded_server
structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
for user in map(int, sys.argv[2:]):
    os.setgroups([]); os.setgid(user); os.setuid(user)
with embedded_server(pathlib.Path(sys.argv[1]), create=True) as server:
    with psycopg.connect(server.url) as connection:
        print(connection.execute("SELECT pg_postmaster_start_time()::text").fetchone()[0], flush=True)
    sys.stdin.read()
"""


def ask(server, query):
    with psycopg.connect(server.url) as connection:
        return connection.execute(query).fetchone()[0]


def server_pid(data_dir):
    return int((Folder(data_dir).data / "postmaster.pid").read_text().split()[0])


def is_running(data_dir):
    return is_locked(Folder(data_dir).server_lock)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def finish(process):
    process.communicate(timeout=60)
    return process.returncode


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("template")
    with embedded_server(data_dir, create=True) as server, psycopg.connect(server.url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 42 AS answer")
    return data_dir


@pytest.fixture
def data_dir(template, tmp_path):
    """A copy that has lost its owner, inside a folder that only this user can enter."""
    return shutil.copytree(template, tmp_path / "copy")


@pytest.fixture
def command():
    started = []

    def start(data_dir, *user, launcher=()):
        process = subprocess.Popen(
            [*launcher, sys.executable, "-c", COMMAND, data_dir, *map(str, user)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append((process, data_dir))
        return process

    yield start
    for process, data_dir in started:
        with process:
            process.kill()
        with suppress(FileNotFoundError, ProcessLookupError):
            if is_running(data_dir):
                os.kill(server_pid(data_dir), signal.SIGQUIT)


@pytest.fixture
def open_folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o777)
        yield Path(name)


@pytest.fixture
def no_postgresql(monkeypatch, tmp_path):
    monkeypatch.setattr(programs, "_server_folders", list)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "the user's cache"))
    return tmp_path / "the user's cache" / "monster"


def test_reading_creates_nothing(tmp_path):
    with (
        pytest.raises(DatabaseError, match=r"no database in .*absent.*monster collect.*monster demo"),
        embedded_server(tmp_path / "absent", create=False),
    ):
        pass
    assert list(tmp_path.iterdir()) == []


def test_settings_and_data_outlast_a_stop(data_dir):
    expected = {"listen_addresses": "", "server_encoding": "UTF8", "TimeZone": "UTC", "jit": "off"}
    with capture_logs() as logs, embedded_server(data_dir, create=False) as server:
        assert {name: ask(server, f"SHOW {name}") for name in expected} == expected
        assert (
            ask(server, "SELECT current_database() || ' ' || current_setting('is_superuser')") == "monster on"
        )
        assert subprocess.check_output([server.psql, "-XAtc", "TABLE kept", server.url]) == b"42\n"
    assert not is_running(data_dir)
    assert logs == []


@pytest.mark.parametrize(
    "name", ['it\'s "a", $b \\ 100% é', "/".join(["long" * 30] * 4)], ids=["odd", "long"]
)
def test_awkward_relative_folder_and_environment(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = ("PGHOST", "PGPORT", "PGDATA", "PGUSER", "PGOPTIONS", "PGSERVICE", "PGSSLMODE", "PGTZ")
    for variable in (*variables, "LC_ALL", "TZ"):
        monkeypatch.setenv(variable, str(tmp_path / "nonsense"))
    before = dict(os.environ)
    with capture_logs() as logs, embedded_server(Path(name), create=True) as server:
        assert ask(server, "SHOW data_directory") == str(Folder(tmp_path / name).data)
        assert subprocess.check_output([server.psql, "-XAtc", "SHOW TimeZone", server.url]) == b"UTC\n"
    assert [entry["folder"] for entry in logs] == [str(Folder(tmp_path / name).path)]
    assert os.environ == before


def test_simultaneous_commands_share_a_server_that_the_last_one_stops(tmp_path, command):
    *others, last = processes = [command(tmp_path) for _ in range(3)]
    assert len({process.stdout.readline() for process in processes}) == 1
    # Finishing also shows that the server keeps no pipe of the command that started it.
    assert [finish(process) for process in others] == [0, 0]
    assert is_running(tmp_path)
    assert finish(last) == 0
    assert not is_running(tmp_path)


def test_server_of_a_killed_command_is_adopted(data_dir, command):
    killed = command(data_dir)
    start_time = killed.stdout.readline().strip()
    killed.kill()
    finish(killed)
    with embedded_server(data_dir, create=False) as server:
        assert ask(server, "SELECT pg_postmaster_start_time()::text") == start_time
    assert not is_running(data_dir)


def test_ctrl_c_spares_a_server_that_others_use(data_dir, command):
    interrupted = command(data_dir)
    interrupted.stdout.readline()
    with embedded_server(data_dir, create=False) as server, psycopg.connect(server.url) as connection:
        os.killpg(interrupted.pid, signal.SIGINT)
        assert finish(interrupted) == -signal.SIGINT
        assert connection.execute("TABLE kept").fetchone() == (42,)


@pytest.mark.parametrize("initdb_too", [False, True])
def test_kill_during_initdb_blocks_nothing(initdb_too, tmp_path, command):
    killed = command(tmp_path)
    wait_until((Folder(tmp_path).unfinished_data / "global" / "pg_control").exists)
    if initdb_too:
        os.killpg(int(Path(f"/proc/{killed.pid}/task/{killed.pid}/children").read_text()), signal.SIGKILL)
    killed.kill()
    assert not Folder(tmp_path).data.exists()
    with embedded_server(tmp_path, create=True) as server:
        assert ask(server, "SELECT current_database()") == "monster"


def test_crashed_server_is_started_again(data_dir):
    with embedded_server(data_dir, create=False) as server:
        crashed = server_pid(data_dir)
        os.kill(crashed, signal.SIGKILL)
        server.ensure_running()
        assert ask(server, "TABLE kept") == 42
        assert server_pid(data_dir) != crashed


def test_pid_files_naming_a_live_process_are_stale_all_the_same(template, data_dir):
    with embedded_server(template, create=False) as original:
        for name in ("postmaster.pid", ".s.PGSQL.5432.lock"):
            shutil.copy(Folder(template).data / name, Folder(data_dir).data)
        with embedded_server(data_dir, create=False) as copy:
            assert ask(copy, "SHOW data_directory") == str(Folder(data_dir).data)
        assert ask(original, "TABLE kept") == 42


def test_failure_to_start_shows_the_servers_reason(data_dir):
    (Folder(data_dir).data / "postgresql.conf").write_text("work_mem = plenty\n")
    with (
        pytest.raises(DatabaseError, match=r"(?s)did not start.*plenty"),
        embedded_server(data_dir, create=False),
    ):
        pass


def test_offline_names_the_version_that_made_the_data(data_dir, no_postgresql, monkeypatch):
    (Folder(data_dir).data / "PG_VERSION").write_text("16\n")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with (
            pytest.raises(DatabaseError, match="Install the package postgresql-16"),
            embedded_server(data_dir, create=False),
        ):
            pass


def test_programs_are_chosen_by_version_and_timescaledb(tmp_path, monkeypatch):
    def installation(name, major, *extra, names=("postgres", "initdb", "psql")):
        for file in (*(f"bin/{program}" for program in names), *extra):
            path = tmp_path / name / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"#!/bin/sh\necho 'postgres (PostgreSQL) {major}.1'\n")
            path.chmod(0o755)
        return tmp_path / name / "bin"

    client = installation("client", 16, names=["psql"])
    old = installation("old", 14, "lib/timescaledb.so")
    plain = installation("plain", 16)
    timescale = installation("timescale", 17, "lib/timescaledb.so")
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, [client, old, plain, timescale])))
    monkeypatch.setattr(programs, "PACKAGED_FOLDERS", ())
    assert programs.find_programs(None) == programs.Programs(timescale, has_timescaledb=True)
    assert programs.find_programs(16) == programs.Programs(plain, has_timescaledb=False)


@pytest.mark.skipif(sys.platform != "linux", reason="redirects the cache with XDG_CACHE_HOME")
def test_postgresql_is_installed_once_even_after_a_kill(tmp_path, no_postgresql):
    install = "from monster.store.embedded.install import *; install_postgresql(DEFAULT_MAJOR)"
    with subprocess.Popen([sys.executable, "-c", install]) as killed:
        wait_until(lambda: any(no_postgresql.glob("*/downloads/packages/*")) or killed.poll() is not None)
        killed.kill()
    with capture_logs() as logs:
        for _ in range(2):
            with embedded_server(tmp_path / "data", create=True) as server:
                assert server.psql.is_relative_to(no_postgresql)
                assert ask(server, "SELECT timezone('Asia/Tokyo', '2026-01-01Z'::timestamptz)").hour == 9
    assert sum("installing" in entry["event"] for entry in logs) == 1


@needs_root
def test_roots_data_is_closed_to_other_processes_of_nobody(open_folder):
    with embedded_server(open_folder, create=True):
        for data in (Folder(open_folder).data, Path(f"/proc/{server_pid(open_folder)}/cwd")):
            read = subprocess.run(["cat", data / "PG_VERSION"], user=NOBODY, env={}, capture_output=True)
            assert b"Permission denied" in read.stderr


@needs_root
@pytest.mark.parametrize(
    "launcher",
    [("setpriv", "--bounding-set=-dac_read_search,-sys_admin"), ("unshare", "--map-root-user")],
    ids=["capabilities of Docker", "rootless container"],
)
def test_root_in_a_container(launcher, tmp_path, command):
    if subprocess.run([*launcher, "true"]).returncode != 0:
        pytest.skip(f"{launcher[0]} is not allowed here")
    assert finish(command(tmp_path, launcher=launcher)) == 0
    assert Folder(tmp_path).data.stat().st_uid == (NOBODY if launcher[0] == "setpriv" else 0)
    assert tmp_path.stat().st_mode & 0o777 == 0o700


@needs_root
def test_ordinary_user_owns_a_database_that_root_leaves_alone(open_folder, command):
    if subprocess.run(["test", "-x", programs.find_programs(None).folder], user=ORDINARY_USER).returncode:
        pytest.skip("needs a PostgreSQL that every user can run")
    assert finish(command(open_folder, ORDINARY_USER)) == 0
    assert Folder(open_folder).data.stat().st_uid == ORDINARY_USER
    with pytest.raises(DatabaseError, match="another user"), embedded_server(open_folder, create=False):
        pass


@needs_root
def test_command_in_another_container_uses_the_server_but_sends_no_signal(data_dir, command):
    launcher = ("unshare", "--pid", "--fork")
    if subprocess.run([*launcher, "true"]).returncode != 0:
        pytest.skip("unshare is not allowed here")
    with embedded_server(data_dir, create=False):
        guest = command(data_dir, launcher=launcher)
        guest.stdout.readline()
    assert finish(guest) == 0
    assert is_running(data_dir)
