"""The database stops, fills up, freezes or refuses a poll."""

import contextlib
import os
import signal
import sqlite3
import stat
import subprocess

import pytest
from psycopg.conninfo import make_conninfo

from monster.demo.cluster import Cluster
from monster.demo.server import serve
from tests import labs
from tests.demo.scenarios import START
from tests.faults.conftest import collector_backends, eventually, minutes
from tests.faults.driven import FULL_REPLIES, NO_DATABASE, Driven, small_cluster
from tests.harness import Db, slurm_spool
from tests.replay import T0, job, node
from tests.simulated import collecting, stored_history

pytestmark = pytest.mark.empty_db


def test_an_outage_with_a_restart_in_it_loses_nothing(server, db, tmp_path):
    times = range(START, START + 44 * 60, 60)
    with collecting(db, small_cluster(9), slurm=FULL_REPLIES) as rig:
        for time in times:
            rig.poll(time)
    server.crash()
    with serve(small_cluster(9), clock=lambda: driven.now) as slurm:
        driven = Driven(server.url, slurm.url, data_dir=tmp_path)
        for number, time in enumerate(times):
            if number in (3, 41):
                server.start()
            if number == 5:
                server.crash()
            if number == 38:
                driven.close()
                driven = Driven(server.url, slurm.url, data_dir=tmp_path)
            error = driven.tick(time)
            assert "waits in" in error if number < 3 or 5 <= number < 41 else error is None
        driven.close()
    assert stored_history(server) == stored_history(db)
    assert server.value("SELECT count(*) FROM polls WHERE ok") == len(times)
    spool = slurm_spool(tmp_path)
    assert spool.status().waiting == 0
    assert [stat.S_IMODE(path.stat().st_mode) for path in (spool.path.parent, spool.path)] == [0o700, 0o600]


def test_a_restart_of_the_server_between_polls_goes_unnoticed(server, slurm, tmp_path):
    slurm.show()
    driven = Driven(server.url, slurm.url, data_dir=tmp_path)
    assert driven.tick(T0) is None
    server.crash()
    server.start()
    assert driven.tick(T0 + 60) is None
    driven.close()


def test_once_spools_and_the_next_run_replays(db, slurm, command):
    slurm.show(jobs=[job(1)])
    for url, status in ((NO_DATABASE, 1), (db.url, 0)):
        assert command("collect", "--once", "--slurm-url", slurm.url, "--database-url", url).status == status
    assert db.column("SELECT ok FROM polls") == [True, True]


def test_the_default_spool_holds_a_day_of_2000_nodes(tmp_path, db):
    spool = slurm_spool(tmp_path, 2048)
    with collecting(db, Cluster(1, start=START, nodes=100, jobs=1000, record=False)) as rig:
        for rig.now in range(START, START + 30 * 60, 60):
            spool.append(rig.poller.poll())
    # Half an hour of a twentieth of such a cluster, with ten jobs a node.
    assert spool.status().size_bytes * 48 * 20 < spool.limit_bytes / 5


def test_a_full_spool_is_loud_and_keeps_what_it_has(server, slurm, tmp_path):
    server.crash()
    driven = Driven(server.url, slurm.url, data_dir=tmp_path, spool_limit_mib=1)
    errors = []
    for minute in range(5):
        slurm.show(jobs=[job(1, name=os.urandom(250_000).hex())])
        errors.append(driven.tick(T0 + 60 * minute))
    assert ["LOST" in error and "spool_limit_mib" in error for error in errors] == [False] * 3 + [True] * 2
    server.start()
    assert driven.tick(T0 + 300) is None
    driven.close()
    assert minutes(server) == [0, 1, 2, 5]
    assert server.value("SELECT end_time - start_time FROM gaps").total_seconds() == 120


def test_one_unwritable_poll_blocks_no_other(server, slurm, tmp_path):
    driven = Driven(server.url, slurm.url, data_dir=tmp_path)
    server.rows("ALTER TABLE monster_data.jobs ADD CONSTRAINT trap CHECK (job_id <> 3)")
    server.crash()
    for minute in range(5):
        if minute == 4:
            server.start()
        slurm.show(jobs=[job(minute + 1, job_state=["COMPLETED"], end_time=T0)])
        driven.tick(T0 + 60 * minute)
    assert (minutes(server, "ok"), minutes(server, "error LIKE '%trap%'")) == ([0, 1, 3, 4], [2])
    driven.close()
    server.rows("ALTER TABLE monster_data.jobs DROP CONSTRAINT trap")
    driven = Driven(server.url, slurm.url, data_dir=tmp_path)
    driven.tick(T0 + 300)
    driven.close()
    assert minutes(server, "ok") == [0, 1, 2, 3, 4, 5]
    assert server.column("SELECT job_id FROM allocations ORDER BY 1") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("fault", ["RENAME TO gone", "ADD CONSTRAINT trap CHECK (false) NOT VALID"])
def test_a_database_that_refuses_every_poll_loses_none(db, slurm, tmp_path, fault):
    slurm.show()
    driven = Driven(db.url, slurm.url, data_dir=tmp_path)
    driven.tick(T0)
    db.rows(f"ALTER TABLE monster_data.node_states_open {fault}")
    slurm.show(nodes=[node("n1", state=["DOWN"])])
    for minute in range(1, 35):
        assert driven.tick(T0 + 60 * minute)
    driven.close()
    db.rows("ALTER TABLE IF EXISTS monster_data.gone RENAME TO node_states_open")
    db.rows("ALTER TABLE monster_data.node_states_open DROP CONSTRAINT IF EXISTS trap")
    driven = Driven(db.url, slurm.url, data_dir=tmp_path)
    driven.tick(T0 + 60 * 35)
    driven.close()
    assert minutes(db, "ok") == list(range(36))


@pytest.mark.parametrize("damage", ["one poll", "the file"])
def test_a_damaged_spool_does_not_stop_collection(server, slurm, tmp_path, damage):
    slurm.show()
    server.crash()
    driven = Driven(server.url, slurm.url, data_dir=tmp_path)
    for minute in range(3):
        driven.tick(T0 + 60 * minute)
    path = slurm_spool(tmp_path).path
    if damage == "the file":
        path.write_bytes(b"x" * 5000)
    else:
        with sqlite3.connect(path) as file:
            file.execute("UPDATE polls SET data = x'00' WHERE id = 3")
        file.close()
    server.start()
    assert driven.tick(T0 + 180) is None
    driven.close()
    assert minutes(server) == ([3] if damage == "the file" else [0, 1, 3])


def test_polls_that_cannot_be_decoded_are_kept_for_the_next_start(db, slurm, tmp_path):
    slurm.show()
    driven = Driven(NO_DATABASE, slurm.url, data_dir=tmp_path)
    for minute in range(4):
        driven.tick(T0 + 60 * minute)
    driven.close()

    def turn_the_second_poll_around():
        with contextlib.closing(sqlite3.connect(slurm_spool(tmp_path).path)) as file, file:
            (data,) = file.execute("SELECT data FROM polls WHERE id = 2").fetchone()
            file.execute("UPDATE polls SET data = ? WHERE id = 2", [data[::-1]])

    for minute, stored in ((4, [0, 4]), (5, [0, 1, 2, 3, 4, 5])):
        turn_the_second_poll_around()
        driven = Driven(db.url, slurm.url, data_dir=tmp_path)
        assert driven.tick(T0 + 60 * minute) is None
        driven.close()
        assert minutes(db) == stored
        assert slurm_spool(tmp_path).status().set_aside == (4 if minute == 4 else 0)


def test_a_frozen_server_costs_no_poll(db, slurm, tmp_path, monkeypatch):
    slurm.show()
    driven = Driven(db.url, slurm.url, data_dir=tmp_path, cluster="lab")
    driven.tick(T0)
    (backend,) = collector_backends(db)
    os.kill(backend, signal.SIGSTOP)
    try:
        with monkeypatch.context() as briefly:
            briefly.setattr(driven.writer.session, "_timeout", 0.2)
            assert "database.timeout" in driven.tick(T0 + 60)
        assert driven.tick(T0 + 120) is None
    finally:
        os.kill(backend, signal.SIGCONT)
    driven.tick(T0 + 180)
    driven.close()
    assert minutes(db) == [0, 1, 2, 3]


@pytest.mark.lab
def test_a_full_disk_costs_no_poll(timescaledb_url, slurm, tmp_path):
    disk, admin = labs.TIMESCALE_ROOT / "tmp" / "small", Db(timescaledb_url)
    disk.mkdir(exist_ok=True)
    owner = (labs.TIMESCALE_ROOT / "tmp" / "data").stat().st_uid
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size=30m,uid={owner},mode=700", "tmpfs", disk], check=True
    )
    try:
        admin.rows("CREATE TABLESPACE small LOCATION '/tmp/small'")
        admin.rows("CREATE DATABASE small TABLESPACE small")
        db = Db(make_conninfo(timescaledb_url, dbname="small"))
        driven = Driven(db.url, slurm.url, data_dir=tmp_path)
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
        slurm.show(jobs=[job(1)], nodes=[node("n1")])
        assert "No space left" in driven.tick(T0)
        (disk / "filler").unlink()
        assert driven.tick(T0 + 60) is None
        driven.close()
        assert minutes(db, "ok") == [0, 1]
    finally:
        admin.rows("DROP DATABASE IF EXISTS small WITH (FORCE)")
        admin.rows("DROP TABLESPACE IF EXISTS small")
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.lab
@pytest.mark.usefixtures("timescaledb_url")
def test_collection_goes_on_after_a_replica_is_promoted(slurm, command, tmp_path):
    slurm.show(jobs=[job(1)])
    with labs.primary_and_replica() as pair:
        driven, replica = Driven(pair.both_url, slurm.url, data_dir=tmp_path), Db(pair.replica_url)
        assert driven.tick(T0) is None
        eventually(lambda: minutes(replica))
        for words in (["sql", "SELECT * FROM hourly_usage"], ["db", "status"]):
            assert command(*words, "--database-url", replica.url).status == 0
        pair.crash_primary()
        assert "waits in" in driven.tick(T0 + 60)
        slurm.show(jobs=[job(2)])
        replica.rows("SELECT pg_promote()")
        assert driven.tick(T0 + 120) is None
        driven.close()
        assert minutes(replica, "ok") == [0, 1, 2]
        assert replica.rows("SELECT job_id, end_time IS NULL FROM allocations ORDER BY 1") == [
            (1, False),
            (2, True),
        ]
