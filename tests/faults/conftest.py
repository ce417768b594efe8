import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import pytest

from monster.store.embedded import embedded_server
from tests.harness import MONSTER, Db, epoch, new_database
from tests.replay import T0

# The full-size runs take about ten minutes.
LONG = bool(os.environ.get("MONSTER_TEST_LONG"))


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except psycopg.Error:
            pass
        time.sleep(0.05)
    pytest.fail("this never came true")


class Server(Db):
    """A database on a PostgreSQL that may crash. The collector knows only its URL, so cannot restart it."""

    def __init__(self, url, embedded, folder):
        super().__init__(url)
        self.start, self._folder = embedded.ensure_running, folder

    def crash(self):
        (pid_file,) = self._folder.glob("*/*/postmaster.pid")
        os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
        eventually(lambda: not pid_file.exists())


def minutes(db, condition="true"):
    return [
        (epoch(time) - T0) // 60 for time in db.column(f"SELECT time FROM polls WHERE {condition} ORDER BY 1")
    ]


def collector_backends(db, condition="true"):
    return db.column(
        "SELECT pid FROM pg_stat_activity "
        f"WHERE application_name = 'monster' AND datname = current_database() AND {condition}"
    )


def wait_until_blocked(db):
    eventually(lambda: collector_backends(db, "wait_event_type = 'Lock'"))


def wait_until_gone(db):
    """The server frees a dead collector's locks a moment later."""
    eventually(lambda: not collector_backends(db))


@pytest.fixture(scope="session")
def breakable():
    with tempfile.TemporaryDirectory() as folder, embedded_server(Path(folder), create=True) as embedded:
        # Only the server crashes, not the machine.
        for statement in ("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()"):
            Db(embedded.url).rows(statement)
        yield embedded, Path(folder)


@pytest.fixture
def server(breakable):
    embedded, folder = breakable
    with new_database(embedded.url) as database:
        yield Server(database.url, embedded, folder)
        embedded.ensure_running()


@pytest.fixture
def start_collector(tmp_path):
    """Starts `monster collect` for real, polling every second."""
    started = []

    def start(database_url, *arguments, name="one", interval=1):
        options = [f"--interval={interval}", "--database-url", database_url, "--data-dir", tmp_path / name]
        with (tmp_path / f"{name}.log").open("a") as log:
            started.append(subprocess.Popen([*MONSTER, "collect", *options, *arguments], stderr=log))
        started[-1].log = (tmp_path / f"{name}.log").read_text
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
