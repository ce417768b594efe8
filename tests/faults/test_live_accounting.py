"""A real slurmdbd that is late, hides jobs and limits queries; and a real slurmctld that hides nodes."""

import contextlib
import time

import pytest

from tests.faults.conftest import eventually
from tests.faults.driven import Driven
from tests.labs import SLURM_RELEASES, SlurmLab

pytestmark = pytest.mark.lab

PRELUDE = """cd /tmp
stop() { pid=$(cat /lab/run/$1.pid); kill $pid; while [ -e /proc/$pid ]; do sleep 0.1; done; }
start() { setpriv --reuid=slurm --regid=slurm --init-groups $1; }
await() { for _ in {1..120}; do "$@" &>/dev/null && return; sleep 0.5; done; false; }
idle() { [ -z "$(squeue -ah)" ]; }
run_jobs() { for user in "$@"; do runuser -u $user -- sbatch -o /dev/null --wrap true; done; await idle; }
"""


@pytest.fixture(scope="module", params=SLURM_RELEASES)
def running(request):
    with SlurmLab(request.param) as lab:
        yield lab


@pytest.fixture
def lab(running, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", running.token)
    return running


def sacct(lab):
    return sorted(map(int, lab.run("sacct -a -X -n -P -s CD -S now-600 -E now -o JobIDRaw").split()))


def token_of(lab, user):
    return lab.run(f"scontrol token username={user}").strip().partition("=")[2]


def test_jobs_that_reach_slurmdbd_late_get_their_accounting(db, lab, tmp_path, monkeypatch):
    # As if the outage had lasted for over ten minutes.
    monkeypatch.setattr("monster.collect.polled.accounting.OVERLAP_SECONDS", 1)
    settings = {"slurm": {"accounting_interval": 1}, "data_dir": tmp_path}
    with contextlib.closing(Driven(db.url, lab.url, **settings)) as driven:
        assert driven.tick(int(time.time())) is None
        lab.run(PRELUDE + "stop slurmdbd; run_jobs alice bob; sleep 3")
        assert driven.tick(int(time.time())) is None
        lab.run(PRELUDE + "stop slurmctld; start slurmdbd; await sacctmgr show cluster")
        driven.collector.tick("accounting")
        lab.run(PRELUDE + "start slurmctld; await sinfo")
        eventually(lambda: len(sacct(lab)) == 2)
        time.sleep(1)
        assert driven.tick(int(time.time())) is None
        driven.collector.tick("accounting")
    assert db.column("SELECT job_id FROM jobs WHERE source = 'both' ORDER BY 1") == sacct(lab)


def test_backfill_says_that_jobs_are_hidden_and_loads_them_for_an_operator(db, lab, command, monkeypatch):
    private = r"printf 'PrivateData=jobs\nMaxQueryTimeRange=10:00\n' >>/etc/slurm/slurmdbd.conf"
    lab.run(PRELUDE + f"{private}; sacctmgr -i reconfigure; run_jobs alice bob; sleep 1")
    everyones = sacct(lab)
    monkeypatch.setenv("SLURM_JWT", token_of(lab, "alice"))
    sources = ["--slurm-url", lab.url, "--database-url", db.url]
    hidden = command("backfill", "--since", "1h", *sources)
    assert (hidden.status, "PrivateData=jobs" in hidden.err) == (1, True)
    assert set(db.column("SELECT user_name FROM jobs")) == {"alice"}
    assert "PrivateData=jobs" in command("doctor", "--format", "json", *sources).out
    lab.run("sacctmgr -i modify user alice set AdminLevel=Operator")
    assert command("backfill", "--since", "1h", *sources).status == 0
    assert db.column("SELECT job_id FROM jobs ORDER BY 1") == everyones


@pytest.mark.parametrize("hidden", ["nodes", "partitions"])
def test_private_data_is_named_as_the_cause(db, lab, command, monkeypatch, hidden):
    setting = (
        f"sed -i /^PrivateData/d /etc/slurm/slurm.conf; echo PrivateData={hidden} >>/etc/slurm/slurm.conf"
    )
    lab.run(PRELUDE + f"{setting}; stop slurmctld; start slurmctld; await sinfo")
    monkeypatch.setenv("SLURM_JWT", token_of(lab, "bob"))
    sources = ["--slurm-url", lab.url, "--database-url", db.url]
    assert "PrivateData" in command("collect", "--once", *sources).err
    assert "PrivateData" in command("doctor", "--format", "json", *sources).out
