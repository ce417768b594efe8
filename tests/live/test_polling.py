"""The `monster` command against real Slurm and real TimescaleDB."""

import contextlib
import os
import signal
import subprocess
import time

import pytest

from tests import scontrol
from tests.harness import MONSTER, Rig, monster, new_database
from tests.simulated import exact_part, stored_history

pytestmark = pytest.mark.lab
on_timescale = pytest.mark.parametrize("db", ["timescaledb"], indirect=True)


def collect(db, url, **environment):
    return monster(
        "collect", "--once", "--slurm-url", url, "--database-url", db.url, env=os.environ | environment
    )


def collect_while_still(db, lab):
    """A poll between two equal looks at Slurm."""
    for _ in range(40):
        before = lab.look()
        done = collect(db, lab.url, SLURM_JWT=lab.token)
        assert done.returncode == 0, done.stderr
        if lab.look() == before and "COMPLETING" not in before[0]:
            return before
    pytest.fail("the lab never stood still")


@on_timescale
def test_history_agrees_with_scontrol_through_changes(db, lab):
    for moment in "abc":
        if moment != "a":
            lab.change(moment)
        jobs, nodes, sinfo, squeue = collect_while_still(db, lab)
        scontrol.assert_jobs_agree(db, jobs)
        scontrol.assert_nodes_agree(db, nodes)
        scontrol.assert_partitions_agree(db, sinfo, squeue)
    # One slice is held whole, and three shards take a second card.
    assert db.row("SELECT allocated_gpus, allocated_shards FROM node_capacity WHERE node = 'gpu03'") == (2, 3)
    assert "not-utf8-\ufffd\ufffd-caf\ufffd" in db.column("SELECT name FROM jobs")
    assert db.value("SELECT count(*) FROM timescaledb_information.chunks") > 0
    assert db.value("SELECT bool_and(ok AND rejected = 0) FROM polls")


def test_a_poll_during_a_requeue_keeps_the_real_start(db, lab):
    stubborn = r"""trap "" TERM; srun bash -c "trap \"\" TERM; sleep 900" & sleep 900"""
    submit = f"runuser -u alice -- sbatch --parsable -D /tmp -o /dev/null -w fat1 --wrap '{stubborn}'"
    job_id = lab.run(f"{submit}; sleep 3").strip()
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(Rig(db, lab.url)) as rig:
        patch.setenv("SLURM_JWT", lab.token)
        rig.poll(int(time.time()) - 1)
        started = db.value("SELECT start_time FROM jobs WHERE job_id = %s", job_id)
        lab.run(f"scontrol requeue {job_id}")
        run = rig.poll(int(time.time())).jobs[int(job_id)].run
        assert "COMPLETING" in (run.state, *run.flags)
    lab.run(f"scancel {job_id}")
    held = db.row(
        "SELECT start_time, end_time <= now(), estimated FROM allocations WHERE job_id = %s", job_id
    )
    assert held == (started, True, True)


def test_fetching_by_id_equals_full_polls(db, timescaledb_url, lab, always_by_id, monkeypatch):
    if lab.release == "22.05":
        pytest.skip("this release has no /jobs/state/")
    monkeypatch.setenv("SLURM_JWT", lab.token)
    prelude = """id() { squeue -ah -n "$1" -o %A | head -1; }
        sub() { runuser -u alice -- sbatch -D /tmp -o /dev/null -p GPU --wrap "sleep 900" -J "$@"; }
        runs() { for _ in {1..40}; do [ $(squeue -hn $1 -tR | wc -l) = $2 ] && return; sleep 1; done; false; }
        """
    changes = [
        "scancel -n gpu-waiting; sub wide -N2; sub still; sub tasks -a 1-9%2; runs tasks 2",
        "true",
        "scontrol update JobId=$(id wide) NumNodes=1",
        "j=$(id still); scontrol requeue $j; sleep 4; scontrol update JobId=$j StartTime=now; runs still 1",
        "scancel $(squeue -h -n tasks -t PD -o %F)_[8-9]",
        "scancel $(squeue -h -n tasks -t R -o %i | head -1); sleep 1; runs tasks 2",
        "scontrol suspend $(id wide)",
        "scontrol resume $(id wide)",
        "scancel -n wide; scancel -n still; scancel -n tasks; sleep 3",
    ]
    with new_database(timescaledb_url) as other:
        cheap, full = Rig(db, lab.url), Rig(other, lab.url, slurm={"max_staleness": 0})
        for change in changes:
            lab.run(f"cd /tmp; {prelude} {change}; sleep 1")
            now = int(time.time())
            assert exact_part(cheap.poll(now)) == exact_part(full.poll(now)), change
        for view in ("jobs", "allocations"):
            assert stored_history(db)[view] == stored_history(other)[view]
        assert db.column("SELECT state FROM jobs WHERE name = 'still' ORDER BY submit_time") == [
            "REQUEUED",
            "CANCELLED",
        ]
        cheap.close()
        full.close()


def test_every_token_source_and_the_unix_socket(db, lab, tmp_path):
    (tmp_path / "token").write_text(f"SLURM_JWT={lab.token}\r\n")
    for url, environment in (
        (lab.url, {"MONSTER_SLURM__TOKEN_FILE": str(tmp_path / "token")}),
        (lab.url, {"MONSTER_SLURM__TOKEN_COMMAND": f"cat '{tmp_path}/token'"}),
        (lab.url, {"MONSTER_SLURM__JWT_KEY": lab.key}),
        (f"unix://{lab.socket}", {"SLURM_JWT": lab.token}),
    ):
        done = collect(db, url, **environment)
        assert done.returncode == 0, done.stderr
    assert db.column("SELECT ok FROM polls") == [True] * 4


def test_a_rejected_token_is_a_failed_poll(db, lab):
    collect(db, lab.url, SLURM_JWT=lab.token)
    running = db.value("SELECT count(*) FROM allocations WHERE end_time IS NULL")
    alice = lab.run("scontrol token username=alice").strip().removeprefix("SLURM_JWT=")
    for environment in (
        {},
        {"SLURM_JWT": lab.token[:-4] + "AAAA"},
        {"SLURM_JWT": alice, "MONSTER_SLURM__USER": "bob"},
    ):
        done = collect(db, lab.url, **environment)
        assert done.returncode == 1
        assert "token" in done.stderr
        assert lab.token[:-4] not in done.stderr
    assert db.rows("SELECT cluster, ok FROM polls ORDER BY time") == [("lab", True)] + [("lab", False)] * 3
    assert db.value("SELECT count(*) FROM allocations WHERE end_time IS NULL") == running > 0


@on_timescale
def test_polls_are_aligned_and_sigterm_ends_them(db, lab):
    arguments = ["collect", "--interval", "2", "--slurm-url", lab.url, "--database-url", db.url]
    with subprocess.Popen([*MONSTER, *arguments], env=os.environ | {"SLURM_JWT": lab.token}) as collector:
        time.sleep(8)
        collector.send_signal(signal.SIGTERM)
        assert collector.wait(10) == 0
    _, *scheduled = db.column("SELECT extract(epoch FROM time) FROM polls WHERE ok ORDER BY time")
    assert len(scheduled) >= 2
    assert all(second % 2 == 0 for second in scheduled[1:])
