"""A server that is dead but for one query, frozen or locked keeps nobody waiting without a word."""

import contextlib
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from monster.store.database import Database, DatabaseUnavailable
from monster.store.embedded import embedded_server
from monster.store.query import reading, run_script
from monster.store.session import Session
from monster.store.sql_script import split_script
from tests.faults.conftest import collector_backends, eventually, wait_until_blocked
from tests.harness import MONSTER, Db, slurm_spool
from tests.store.test_embedded import server_pid

pytestmark = pytest.mark.empty_db

# It never waits, so it does not notice that the server has died.
ENDLESS_QUERY = b"DO $$ BEGIN LOOP END LOOP; END $$"
MIGRATION_LOCK = "SELECT pg_advisory_xact_lock(30803296913024370)"


def monster(*arguments, timeout="3"):
    environment = os.environ | {"MONSTER_DATABASE__TIMEOUT": timeout}
    return subprocess.run([*MONSTER, *arguments], env=environment, capture_output=True, text=True, timeout=40)


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield pid
    finally:
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def killed_during_a_query(server, data_dir):
    with contextlib.closing(psycopg.connect(server.url)) as connection:
        backend = connection.info.backend_pid
        connection.pgconn.send_query(ENDLESS_QUERY)
        active = "SELECT state = 'active' FROM pg_stat_activity WHERE pid = %s"
        eventually(lambda: Db(server.url).value(active, backend))
        os.kill(server_pid(data_dir), signal.SIGKILL)
        try:
            yield backend
        finally:
            os.kill(backend, signal.SIGQUIT)


@contextlib.contextmanager
def collector(slurm, data_dir):
    flags = ["--interval=1", "--slurm-url", slurm.url, "--data-dir", data_dir]
    with subprocess.Popen([*MONSTER, "collect", *flags]) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("trouble", ["killed", "frozen"])
def test_a_stuck_embedded_server_costs_no_poll_and_hangs_no_command(trouble, slurm, tmp_path):
    slurm.show()
    spool = slurm_spool(tmp_path)
    with embedded_server(tmp_path, create=True) as server, contextlib.ExitStack() as stack:
        stuck = (
            killed_during_a_query(server, tmp_path) if trouble == "killed" else frozen(server_pid(tmp_path))
        )
        with stuck as culprit:
            stack.enter_context(collector(slurm, tmp_path))
            eventually(lambda: spool.status().waiting >= 2, 30)
            done = monster("jobs", "--data-dir", tmp_path)
            *notices, error = done.stderr.splitlines()
            assert (done.returncode, "waiting_for" in notices[0], f" {culprit}'" in error) == (1, True, True)
            spooled = spool.status().waiting
        eventually(lambda: Db(server.url).value("SELECT count(*) FROM polls WHERE ok") > spooled)


def test_a_running_collector_spools_while_a_query_outlives_the_server(slurm, tmp_path):
    slurm.show()
    spool = slurm_spool(tmp_path)
    with embedded_server(tmp_path, create=True) as server, collector(slurm, tmp_path):
        eventually(lambda: Db(server.url).value("SELECT count(*) FROM polls"))
        with killed_during_a_query(server, tmp_path):
            eventually(lambda: spool.status().waiting >= 2, 30)
        eventually(lambda: not spool.status().waiting)
        assert Db(server.url).value("SELECT count(*) FROM polls WHERE ok") >= 3


def test_a_command_gives_up_on_the_lock_of_an_upgrade(db):
    with psycopg.connect(db.url) as holder:
        holder.execute(MIGRATION_LOCK)
        done = monster("db", "migrate", "--database-url", db.url, timeout="0.5")
        assert f"pg_terminate_backend({holder.info.backend_pid})" in done.stderr


def test_a_command_says_whose_lock_it_waits_for(db):
    assert monster("db", "migrate", "--database-url", db.url).returncode == 0
    with psycopg.connect(db.url) as holder:
        holder.execute("LOCK monster_data.migrations")
        done = monster(
            "db", "status", "--database-url", f"{db.url} options='-c lock_timeout=2s'", timeout="0.5"
        )
        assert (done.returncode, f"session {holder.info.backend_pid}" in done.stderr) == (1, True)


def test_opening_a_session_gives_up_on_a_backend_that_freezes(db):
    failures = []

    def open_session():
        with pytest.raises(DatabaseUnavailable) as failure:
            session.open()
        failures.append(str(failure.value))

    session, opener = Session(Database(db.url), 2), threading.Thread(target=open_session, daemon=True)
    postmaster = int(db.value("SELECT pg_read_file('postmaster.pid')").split()[0])
    with psycopg.connect(db.url) as holder:
        holder.execute(MIGRATION_LOCK)
        opener.start()
        wait_until_blocked(db)
        with frozen(*collector_backends(db)), frozen(postmaster):
            opener.join(20)
            assert ["database.timeout" in each for each in failures] == [True]


def test_a_command_gives_up_on_a_backend_that_freezes_during_its_query(db):
    assert monster("db", "migrate", "--database-url", db.url).returncode == 0
    with ThreadPoolExecutor() as pool:
        done = pool.submit(monster, "sql", "SELECT pg_sleep(60)", "--database-url", db.url, timeout="0.5")
        with frozen(*eventually(lambda: collector_backends(db, "wait_event = 'PgSleep'"))):
            assert "seems to be frozen" in done.result().stderr


def test_a_reader_waits_for_a_long_query_but_not_for_a_frozen_backend(db):
    assert monster("db", "migrate", "--database-url", db.url).returncode == 0
    with reading(Database(db.url, timeout=0.3)) as connection:
        assert list(run_script(connection, split_script("SELECT 1 FROM pg_sleep(1)", {}), None)[0][1]) == [
            (1,)
        ]
        with frozen(connection.info.backend_pid), pytest.raises(psycopg.OperationalError, match="frozen"):
            run_script(connection, split_script("SELECT 1", {}), None)
