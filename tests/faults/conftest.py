import os
import signal
import subprocess
import time

import psycopg
import pytest

from monster.store.embedded import embedded_server
from tests.harness import MONSTER, Db

# The full-size runs take about ten minutes.
LONG = bool(os.environ.get("MONSTER_TEST_LONG"))


def eventually(condition, seconds=40):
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
    """A PostgreSQL of the test's own. The collector knows only its URL, so cannot restart it."""

    def __init__(self, embedded, folder):
        super().__init__(embedded.url)
        self.start, self.programs, self._folder = embedded.ensure_running, embedded.psql.parent, folder

    def crash(self):
        (pid_file,) = self._folder.rglob("postmaster.pid")
        os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
        eventually(lambda: not pid_file.exists())

    def collector_backends(self):
        return self.column("SELECT pid FROM pg_stat_activity WHERE application_name = 'monster'")


@pytest.fixture
def server(tmp_path):
    with embedded_server(tmp_path / "server", create=True) as embedded:
        yield Server(embedded, tmp_path / "server")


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
