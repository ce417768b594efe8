import json
import time

import jwt
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.replay import diag, job, node

pytestmark = pytest.mark.empty_db


@pytest.fixture
def doctor(db, slurm, command, tmp_path):
    def run(*more):
        done = command("doctor", "--format=json", "--slurm-url", slurm.url, "--database-url", db.url, *more)
        found = {each["check"]: each for each in json.loads(done.out) if each["status"] != "ok"}
        assert done.status == any(each["status"] == "failed" for each in found.values())
        return {check: each["detail"] for check, each in found.items()}

    return run


def test_a_sound_set_up_has_no_findings(slurm, rig, doctor):
    slurm.show(jobs=[job(1)], nodes=[node("n1", alloc_cpus=2)])
    rig.poll(int(time.time()))
    assert doctor() == {}


def test_each_finding_names_its_fix(slurm, rig, doctor, tmp_path, monkeypatch):
    slurm.show(
        jobs=[job(1), job(2, submit_time="x")], nodes=[node("n1", alloc_cpus=2), node("n2", alloc_cpus=4)]
    )
    rig.poll(int(time.time()) - 7200)
    slurm["diag"] = diag(int(time.time()) + 300)
    monkeypatch.setenv("SLURM_JWT", jwt.encode({"exp": int(time.time()) + 600}, bytes(32)))
    (tmp_path / "hosts.csv").write_text("hostname,bmc\nn1,b1\n")
    found = doctor("--hosts", tmp_path / "hosts.csv")
    fixes = {
        "token": "slurm.token_file",
        "clock": "NTP",
        "records": "slurm.api_version",
        "mapping": "n2",
        "visibility": "n2 hold CPUs",
        "last poll": "monster collect",
    }
    assert found.keys() == fixes.keys()
    assert {check: found[check] for check, fix in fixes.items() if fix not in found[check]} == {}


def test_with_everything_down_it_still_reports(slurm, command, tmp_path):
    flags = ["--slurm-url", slurm.url, "--database-url", "host=/nowhere", "--data-dir", tmp_path]
    assert command("collect", "--once", *flags).status == 1
    done = command("doctor", *flags)
    statuses = [line.split()[:2] for line in done.out.splitlines()]
    assert statuses == [["ok", "settings"], ["failed", "slurm"], ["failed", "database"], ["warning", "spool"]]


def test_a_forgotten_lock_is_named_and_not_waited_for(db, slurm, rig, doctor, monkeypatch):
    monkeypatch.setattr("monster.doctor.storage._LOCK_WAIT_SECONDS", 0.001)
    slurm.show()
    rig.poll(int(time.time()))
    with psycopg.connect(db.url) as blocker:
        blocker.execute("LOCK monster_data.polls")
        assert f"pg_terminate_backend({blocker.info.backend_pid})" in doctor()["writing"]


def test_missing_rights_and_a_stopped_slurmdbd_are_found(db, slurm, rig, doctor):
    slurm.show()
    rig.poll(int(time.time()))
    slurm.replies["/slurmdb/v0.0.42/jobs"] = 502, {"errors": [{"error": "Unable to connect to database"}]}
    db.rows("CREATE ROLE only_reads LOGIN IN ROLE pg_read_all_data")
    db.url = make_conninfo(db.url, user="only_reads")
    found = doctor()
    assert found.keys() == {"writing", "accounting"}
    assert ("GRANT ALL" in found["writing"], "slurmdbd runs" in found["accounting"]) == (True, True)


@pytest.mark.parametrize("state", ["no embedded database", "an empty database", "tables without polls"])
def test_a_new_set_up_passes_and_is_told_what_comes_next(state, db, slurm, command, tmp_path):
    slurm.show()
    flags = ["--data-dir", tmp_path / "new"]
    if state != "no embedded database":
        flags += ["--database-url", db.url]
    if state == "tables without polls":
        assert command("db", "migrate", *flags).status == 0
    done = command("doctor", "--slurm-url", slurm.url, *flags)
    assert {line.split()[0] for line in done.out.splitlines()} == {"ok"}
    assert (done.status, "monster collect" in done.out) == (0, True)
    assert not (tmp_path / "new").exists()


def test_a_new_set_up_that_could_not_collect_fails(db, slurm, doctor, command, tmp_path):
    slurm.show()
    (tmp_path / "file").touch()
    done = command("doctor", "--slurm-url", slurm.url, "--data-dir", tmp_path / "file" / "data")
    assert (done.status, "not a writable folder" in done.out) == (1, True)
    db.rows("CREATE ROLE owns_nothing LOGIN")
    db.url = make_conninfo(db.url, user="owns_nothing")
    assert "OWNER TO" in doctor()["migrations"]


def test_a_collector_that_never_reached_slurm_fails(db, slurm, command, doctor):
    assert command("collect", "--once", "--slurm-url", slurm.url, "--database-url", db.url).status == 1
    slurm.show()
    assert "None was good" in doctor()["last poll"]
