"""`monster db`, as an ordinary database owner."""

import json
import subprocess

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from monster.store.embedded import embedded_server
from tests.demo.scenarios import START, eventful
from tests.harness import Db, Rig, new_database
from tests.labs import in_timescale_lab, on_both_servers
from tests.replay import T0, job, node
from tests.simulated import collecting

pytestmark = pytest.mark.empty_db

on_timescale = pytest.mark.parametrize(
    "db", [pytest.param("timescaledb", marks=pytest.mark.lab)], indirect=True
)


@pytest.fixture
def owner(db):
    name = conninfo_to_dict(db.url)["dbname"]
    db.rows(f"CREATE ROLE {name} LOGIN; ALTER DATABASE {name} OWNER TO {name}")
    return Db(make_conninfo(db.url, user=name))


def collect(db, slurm, cluster):
    slurm.show(
        cluster=cluster, jobs=[job(1, command="/secret/run"), job(2, submit_time="bad")], nodes=[node("n1")]
    )
    rig = Rig(db, slurm.url)
    for minute in (0, 60, 120):
        rig.poll(T0 + 60 * minute)
    rig.close()


def views(db, cluster):
    names = db.column(
        "SELECT viewname FROM pg_views WHERE schemaname = 'monster' AND viewname <> 'schema_version'"
    )
    return {
        name: sorted(map(repr, db.rows(f"SELECT * FROM monster.{name} WHERE cluster = %s", cluster)))
        for name in names
    }


@on_both_servers
def test_status_and_drop_cluster(owner, slurm, command):
    for cluster in ("keep", "drop"):
        collect(owner, slurm, cluster)
    kept, url = views(owner, "keep"), ["--database-url", owner.url]
    listed = json.loads(command("db", "status", "--format=json", *url).out)
    assert [(row["cluster"], row["nodes"], row["jobs"]) for row in listed] == [("drop", 1, 1), ("keep", 1, 1)]
    assert "drop, keep" in command("db", "drop-cluster", "dorp", *url).err
    assert command("db", "drop-cluster", "drop", *url).status == 2
    assert command("db", "drop-cluster", "drop", "--yes", *url).status == 0
    assert views(owner, "keep") == kept
    assert owner.rows("SELECT DISTINCT cluster_id FROM monster_data.samples") == [(1,)]


@on_timescale
def test_copy_takes_the_whole_embedded_history_beside_another_cluster(owner, slurm, command, tmp_path):
    with (
        embedded_server(tmp_path, create=True) as embedded,
        collecting(Db(embedded.url), eventful(11)) as rig,
    ):
        for time in range(START, START + 2 * 3600, 300):
            rig.poll(time)
        before = views(rig.db, "demo")
    collect(owner, slurm, "first")
    first = views(owner, "first")
    assert command("db", "copy", owner.url, "--data-dir", tmp_path).status == 0
    assert (views(owner, "demo"), views(owner, "first")) == (before, first)
    again = command("db", "copy", "--database-url", owner.url, "--data-dir", tmp_path)
    assert (again.status, "already has cluster demo" in again.err) == (1, True)
    collect(owner, slurm, "third")
    assert views(owner, "demo") == before


@on_timescale
def test_plain_tables_become_hypertables(db, owner, slurm, command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("monster.store.timescale.adapt", lambda connection: None)
        collect(owner, slurm, "lab")
    before = views(owner, "lab")
    assert "without TimescaleDB" in command("db", "status", "--database-url", owner.url).out
    assert "Apache edition" in command("db", "migrate", "--database-url", owner.url).out
    assert (
        owner.value("SELECT count(*) FROM timescaledb_information.chunks WHERE hypertable_name = 'samples'")
        == 1
    )
    assert views(owner, "lab") == before


@on_timescale
def test_a_reader_sees_the_views_and_nothing_else(db, owner, slurm, command):
    collect(owner, slurm, "lab")
    name = conninfo_to_dict(db.url)["dbname"] + "_reader"
    make = ["db", "reader", name, "--database-url", owner.url]
    assert f'CREATE ROLE "{name}" LOGIN' in command(*make).err
    db.rows(f"CREATE ROLE {name} LOGIN")
    assert command(*make).status == 0
    reader = Db(make_conninfo(db.url, user=name))
    for view in db.column(
        "SELECT schemaname || '.' || viewname FROM pg_views WHERE definition LIKE '%%monster_data.%%'"
    ):
        if not view.startswith("monster_data.") and view != "monster.job_commands":
            assert "/secret" not in str(reader.rows(f"SELECT * FROM {view}"))
            assert "/tmp" not in str(reader.rows(f"SELECT * FROM {view}"))
    assert command("sql", "SELECT count(*) FROM hourly_usage", "--database-url", reader.url).status == 0
    chunk = db.value("SELECT show_chunks('monster_data.samples')::text")
    for forbidden in (
        "TABLE job_commands",
        "TABLE monster_data.jobs",
        f"TABLE {chunk}",
        "CREATE TABLE monster.t ()",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.rows(forbidden)
    assert command(*make, "--commands").status == 0
    assert (
        reader.value("SELECT command FROM slurm.jobs")
        == reader.value("SELECT command FROM job_commands")
        == "/secret/run"
    )


def test_a_new_reader_gets_a_password(db, slurm, command):
    collect(db, slurm, "lab")
    name = conninfo_to_dict(db.url)["dbname"] + '"; --'
    assert "Its password is " in command("db", "reader", name, "--database-url", db.url).out
    assert db.value("SELECT rolpassword FROM pg_authid WHERE rolname = %s", name).startswith("SCRAM-SHA-256$")
    assert (
        "cannot be a reader" in command("db", "reader", db.value("SELECT user"), "--database-url", db.url).err
    )


@on_timescale
def test_backup_and_restore_as_the_manual_says(db, slurm, timescaledb_url):
    collect(db, slurm, "lab")
    in_timescale_lab("pg_dump", "--format=custom", "--file=/tmp/monster.dump", db.url)
    with new_database(timescaledb_url) as restored:
        restored.rows("CREATE EXTENSION timescaledb")
        restored.rows("SELECT timescaledb_pre_restore()")
        in_timescale_lab("pg_restore", f"--dbname={restored.url}", "/tmp/monster.dump")
        restored.rows("SELECT timescaledb_post_restore()")
        assert views(restored, "lab") == views(db, "lab")
        collect(restored, slurm, "another")


def test_a_copy_of_the_stopped_data_directory_is_a_backup(slurm, command, tmp_path):
    slurm.show(jobs=[job(1)])
    assert command("collect", "--once", "--slurm-url", slurm.url, "--data-dir", tmp_path / "live").status == 0
    subprocess.run(["cp", "-a", tmp_path / "live", tmp_path / "restored"], check=True)
    assert (
        command("sql", "SELECT job_id FROM jobs", "--format=csv", "--data-dir", tmp_path / "restored").out
        == "job_id\n1\n"
    )
