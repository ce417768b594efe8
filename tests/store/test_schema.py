import threading

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from monster.errors import DatabaseError
from monster.store.database import Database
from monster.store.session import Session
from monster.store.statements import scripts
from tests.harness import Db, Rig, monster
from tests.labs import on_both_servers
from tests.replay import T0, job

pytestmark = pytest.mark.empty_db

PROMISED_COLUMNS = {
    "polls": "cluster time ok error api_version duration_seconds rejected clamped",
    "nodes": "cluster node hostname bmc service_tag cpus memory_mib gpus",
    "node_samples": "cluster time node cpu_load memory_used_mib",
    "node_states": "cluster node state flags reason start_time end_time",
    "jobs": "cluster job_id submit_time array_job_id array_task_id name state user_name account "
    "partition cpus gpus priority start_time end_time exit_code max_rss_mib",
    "allocations": "cluster job_id submit_time node bmc cpus memory_mib gpus start_time end_time estimated",
}


def migrate(db):
    session = Session(Database(db.url))
    session.open()
    session.close()


@on_both_servers
def test_collectors_that_start_together_migrate_once(db):
    failures = []

    def start():
        try:
            migrate(db)
        except DatabaseError as error:
            failures.append(error)

    threads = [threading.Thread(target=start) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert failures == []
    for view, columns in PROMISED_COLUMNS.items():
        assert db.rows(f"SELECT {columns.replace(' ', ', ')} FROM monster.{view}") == []


def test_a_newer_database_is_refused(db, slurm):
    migrate(db)
    db.rows("INSERT INTO monster_data.migrations VALUES (999)")
    for command in (
        ["collect", "--once", "--slurm-url", slurm.url],
        ["collect", "--slurm-url", slurm.url],
        ["sql", "SELECT 1"],
    ):
        done = monster(*command, "--database-url", db.url)
        assert (done.returncode, "upgrade monster" in done.stderr) == (1, True)


@pytest.mark.lab
@pytest.mark.parametrize("db", ["timescaledb"], indirect=True)
def test_an_ordinary_owner_gets_hypertables(db, slurm):
    name = conninfo_to_dict(db.url)["dbname"]
    db.rows(f"CREATE ROLE {name} LOGIN")
    as_owner = Db(make_conninfo(db.url, user=name))
    with pytest.raises(DatabaseError, match=f'ALTER DATABASE "{name}" OWNER TO "{name}"'):
        migrate(as_owner)
    db.rows(f"ALTER DATABASE {name} OWNER TO {name}")
    rig = Rig(as_owner, slurm.url)
    rig.poll(slurm.play("24.11.5", "a", 42))
    rig.close()
    chunked = as_owner.column("SELECT hypertable_name FROM timescaledb_information.chunks")
    assert {"samples", "capacity_totals", "queue_totals", "allocations_closed"} <= set(chunked)
    assert as_owner.value("SELECT count(*) FROM public.nodes") == 15


def test_monsters_own_tables_are_left_alone(db, slurm):
    db.rows("CREATE TABLE public.nodes AS SELECT 7 AS nodeid; CREATE SCHEMA slurm")
    db.rows("CREATE VIEW slurm.jobs AS SELECT 8 AS job_id")
    slurm.show(jobs=[job(1)])
    done = monster("collect", "--once", "--slurm-url", slurm.url, "--database-url", db.url)
    assert done.returncode == 0
    assert "left alone" in done.stderr
    assert db.rows("SELECT * FROM public.nodes, slurm.jobs") == [(7, 8)]
    assert db.value("SELECT count(*) FROM monster.jobs") == 1


def test_a_poll_is_stored_whole_or_not_at_all(db, slurm, rig):
    slurm.show(jobs=[job(1)])
    rig.poll(T0)
    db.rows("ALTER TABLE monster_data.allocations_open ADD CONSTRAINT trap CHECK (job_id <> 2)")
    slurm.show(jobs=[job(2)])
    with pytest.raises(DatabaseError) as failure:
        rig.poll_late(T0 + 60)
    assert isinstance(failure.value.__cause__, psycopg.errors.CheckViolation)
    assert db.rows("SELECT job_id, state FROM jobs") == [(1, "RUNNING")]
    assert db.value("SELECT count(DISTINCT time) FROM node_samples") == 1
    db.rows("ALTER TABLE monster_data.allocations_open DROP CONSTRAINT trap")
    rig.poll(T0 + 120)
    assert db.rows("SELECT job_id, state FROM jobs ORDER BY 1") == [(1, "UNKNOWN"), (2, "RUNNING")]


def test_a_later_release_can_add_a_column_to_any_table(db):
    """So that users' objects stay on the views themselves, and need no stand-ins."""
    migrate(db)
    # The rollups' tables have the shape of the functions that fill them, and change with those.
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'monster_data' AND tablename !~ '^hourly_'"
    with psycopg.connect(db.url) as connection:
        for table in db.column(tables):
            connection.execute(f"ALTER TABLE monster_data.{table} ADD added_to_{table.split('_')[0]} text")
        for script in scripts("views").values():
            connection.execute(script)
    assert db.rows("SELECT added_to_jobs FROM monster_data.runs") == []
