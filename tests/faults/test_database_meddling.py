"""The server runs, but somebody locks, forbids or restores monster's tables."""

import contextlib
import subprocess

import psycopg
import pytest
import structlog
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.faults.conftest import minutes, wait_until_gone
from tests.faults.driven import Driven
from tests.replay import T0, job


@pytest.fixture
def driven(server, slurm, tmp_path):
    """It has stored one poll, as a role that only owns the database."""
    name = conninfo_to_dict(server.url)["dbname"]
    server.rows(f"CREATE ROLE {name} LOGIN; ALTER DATABASE {name} OWNER TO {name}")
    slurm.show(jobs=[job(1)])
    with contextlib.closing(
        Driven(make_conninfo(server.url, user=name), slurm.url, data_dir=tmp_path)
    ) as made:
        assert made.tick(T0) is None
        made.name = name
        yield made


@pytest.mark.parametrize("table", ["clusters", "samples", "migrations"])
def test_a_forgotten_lock_is_named_and_costs_no_poll_and_no_slot(server, driven, table):
    session = driven.writer.session
    session.close()
    session._lock_timeout = 0.1
    with psycopg.connect(server.url, application_name="forgotten") as blocker:
        blocker.execute(f"LOCK monster_data.{table}")
        for minute in (1, 2):
            assert f"session {blocker.info.backend_pid} (forgotten of" in driven.tick(T0 + 60 * minute)
        wait_until_gone(server)
    assert driven.tick(T0 + 180) is None
    assert minutes(server, "ok") == [0, 1, 2, 3]


@pytest.mark.parametrize("table", ["clusters", "samples"])
def test_revoked_rights_cost_no_poll(server, driven, table):
    server.rows(f"REVOKE ALL ON monster_data.{table} FROM {driven.name}")
    assert f"permission denied for table {table}. The poll waits" in driven.tick(T0 + 60)
    server.rows(f"GRANT ALL ON monster_data.{table} TO {driven.name}")
    assert driven.tick(T0 + 120) is None
    assert minutes(server, "ok") == [0, 1, 2]


def test_a_rollup_that_fails_is_no_failed_poll(server, driven):
    server.rows(f"REVOKE ALL ON monster_data.hourly_coverage FROM {driven.name}")
    with structlog.testing.capture_logs() as logs:
        assert driven.tick(T0 + 7200) is None
    assert ["hourly_coverage" in line["error"] for line in logs if "error" in line] == [True]


def test_an_older_backup_is_restored_under_a_running_collector(server, slurm, driven, breakable, tmp_path):
    def run(program, *arguments):
        subprocess.run([breakable[0].psql.parent / program, f"--dbname={server.url}", *arguments], check=True)

    run("pg_dump", "--format=custom", f"--file={tmp_path}/dump")
    slurm.show(jobs=[job(1), job(2)])
    assert [driven.tick(T0 + 60 * minute) for minute in (1, 2)] == [None, None]
    server.rows("DROP SCHEMA monster, monster_data, slurm, idrac CASCADE")
    assert "tables are gone" in driven.tick(T0 + 180)
    # As timescaledb_pre_restore() does.
    server.rows(f"ALTER DATABASE {driven.name} SET timescaledb.restoring = on")
    run("pg_restore", tmp_path / "dump")
    assert "timescaledb_post_restore" in driven.tick(T0 + 240)
    server.rows(f"ALTER DATABASE {driven.name} RESET timescaledb.restoring")
    with structlog.testing.capture_logs() as logs:
        assert driven.tick(T0 + 300) is None
    assert ["has lost polls" in line["event"] for line in logs if line["log_level"] == "warning"] == [True]
    assert minutes(server, "ok") == [0, 3, 4, 5]
    assert server.value("SELECT end_time - start_time FROM gaps").total_seconds() == 120
    assert server.column("SELECT job_id FROM allocations WHERE end_time IS NULL ORDER BY 1") == [1, 2]
