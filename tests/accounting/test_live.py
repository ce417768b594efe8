"""slurmdbd and sacct, for real."""

import contextlib
import time

import pytest

from monster.collect.backfill import backfill
from monster.settings import SlurmSettings
from monster.sources.accounting.slurmdbd.client import SlurmdbdClient
from monster.sources.accounting.slurmdbd.slices import OVERLAP_SECONDS
from tests.accounting.samples import good
from tests.harness import Rig, epoch, monster, new_database
from tests.labs import SLURM_RELEASES, SlurmLab

pytestmark = pytest.mark.lab

BEFORE = """
sub wide "sleep 900" -w cpu-8,cpu-9,cpu-10 -N3; sub again "sleep 900" -c2; sub crashed "sleep 900" -w cpu-11
sub waiting true -H; sub lasting "sleep 900"; sleep 3
"""
DURING = """
scontrol update JobId=$(id wide) NumNodes=2; sleep 1; scancel -n wide
scontrol release $(id waiting); scontrol update NodeName=cpu-11 State=DOWN Reason=test
scontrol requeue $(id again)
sub measured "srun sh -c 'dd if=/dev/zero bs=100M count=1 | timeout 7 sha1sum /dev/zero'; true" --mem=1G
sub failed "exit 3"; sub tasks true -a 1-3; sub never true -H; sub parts true : -c2
sleep 3; scancel -n never; scancel -n again; scancel -n crashed
for _ in {1..150}; do [ "$(squeue -ah -t all | wc -l)" = 1 ] && exit; sleep 1; done; false
"""
PRELUDE = """cd /tmp; id() { squeue -ah -n "$1" -o %A | head -1; }
sub() { runuser -u alice -- sbatch -o /dev/null -J "$1" --wrap "$2" "${@:3}"; }
"""


def collect(db, lab):
    done = monster("collect", "--once", "--slurm-url", lab.url, "--database-url", db.url)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module", params=SLURM_RELEASES)
def outage(request, timescaledb_url):
    """The collector is stopped while jobs come, go and leave slurmctld's queue."""
    with (
        SlurmLab(request.param) as lab,
        new_database(timescaledb_url) as db,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("SLURM_JWT", lab.token)
        lab.run("echo MinJobAge=2 >>/etc/slurm/slurm.conf; scontrol reconfigure; sleep 2")
        lab.run(PRELUDE + BEFORE)
        collect(db, lab)
        lab.run(PRELUDE + DURING)
        collect(db, lab)
        yield lab, db


@pytest.fixture
def lab(outage, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", outage[0].token)
    return outage[0]


def sacct(lab):
    """Run by run, with the rows of a resize joined."""
    runs = {}
    columns = "JobIDRaw,Submit,Start,End,State,NCPUS,JobName,NodeList"
    command = f"SLURM_TIME_FORMAT=%s sacct -a -X -D -P -n -o {columns}"
    # Only with a state does sacct show the runs that were cancelled before they were eligible.
    for line in dict.fromkeys(lab.run(f"{command}; {command} -s CA -S now-1day -E now").splitlines()):
        job_id, submit, start, end, state, cpus, name, nodes = line.split("|")
        start, end = (int(each) if each.isdigit() else None for each in (start, end))
        # 22.05 gives a start to a job that never ran.
        start = None if nodes == "None assigned" else start
        resized = next(
            (key for key, run in runs.items() if key[0] == int(job_id) and run[0] == "RESIZING"), None
        )
        start = runs[resized][1] if resized else start
        runs[resized or (int(job_id), int(submit))] = (
            state.split()[0],
            start,
            end,
            int(cpus) if start else None,
            name,
        )
    return runs


def stored(db):
    return {
        (job.job_id, epoch(job.submit_time)): (
            job.state,
            epoch(job.start_time),
            epoch(job.end_time),
            job.cpus if job.start_time else None,
            job.name,
        )
        for job in db.rows("SELECT * FROM jobs")
    }


def test_after_an_outage_the_jobs_equal_sacct(outage, lab):
    db = outage[1]
    assert stored(db) == sacct(lab)
    assert {"NODE_FAIL", "REQUEUED", "FAILED", "RUNNING"} <= set(db.column("SELECT state FROM jobs"))
    assert db.value("SELECT count(*) FROM jobs WHERE estimated") == 0
    by_account = "SELECT sum(extract(epoch FROM a.end_time - a.start_time) * a.cpus) FROM allocations a"
    lines = lab.run("sacct -a -X -D -P -n -o State,CPUTimeRAW").splitlines()
    # 22.05 counts the time before a resize twice.
    assert lab.release == "22.05" or db.value(by_account) == sum(
        int(line.split("|")[1]) for line in lines if "RUNNING" not in line
    )
    measured = db.row("SELECT * FROM jobs WHERE name = 'measured'")
    assert measured.max_rss_mib > 90
    total = lab.run(f"sacct -j {measured.job_id} -P -n -o TotalCPU").split()[0]
    assert measured.cpu_seconds == pytest.approx(float(total.rpartition(":")[2]), abs=0.01)


def test_backfill_equals_sacct_and_resumes(db, lab, monkeypatch):
    now = int(time.time())
    asked = []

    class Interrupted(SlurmdbdClient):
        def ended(self, since, until):
            if until < now:
                asked.append(since)
                if len(asked) == 4:
                    raise KeyboardInterrupt
            return super().ended(since, until)

    with contextlib.closing(Rig(db, lab.url)) as rig:
        arguments = Interrupted(SlurmSettings(url=lab.url)), rig.writer.session, "lab", now - 86_400, now
        with pytest.raises(KeyboardInterrupt):
            backfill(*arguments, lambda _: None)
        backfill(*arguments, lambda _: None)
    assert asked[4] == asked[3] - OVERLAP_SECONDS
    assert stored(db) == sacct(lab)
    again = monster("backfill", "--since", "2d ago", "--slurm-url", lab.url, "--database-url", db.url)
    assert (again.returncode, again.stdout.partition(",")[0]) == (0, "lab: 0 runs added")


def test_an_import_equals_sacct_and_adds_no_run_to_the_polled(db, outage, lab):
    text = lab.run("export TZ=XXX-5:30; s='sacct -a -D -P -o ALL'; $s; $s -n -s CA -S now-1day -E now")
    command = ["import", "-", "--timezone", "Asia/Kolkata", "--database-url"]
    for database in (db, outage[1]):
        done = monster(*command, database.url, input=text)
        assert done.returncode == 0, done.stderr
        assert stored(database) == sacct(lab)
    wrong = monster("import", "-", "--timezone", "UTC", "--database-url", db.url, input=text)
    assert (wrong.returncode, "+05:30" in wrong.stderr) == (2, True)
    assert monster("import", "--undo", "--database-url", db.url).returncode == 0
    assert db.value("SELECT count(*) FROM jobs") == 0


CANCELLATIONS = """
sacctmgr -i modify user bob set adminlevel=operator >/dev/null
for name in alice bob root; do sub by-$name "sleep 900" ; done; sub by-nobody true; sleep 2
for name in alice bob root; do runuser -u $name -- scancel $(id by-$name); done
for _ in {1..60}; do
  sacct -aXPn -o JobName,State | grep ^by- | grep -qE 'PENDING|RUNNING' || break; sleep 0.5
done
"""


def test_slurmdb_names_who_cancelled_a_job(lab):
    since = int(time.time())
    lab.run(PRELUDE + CANCELLATIONS)
    with contextlib.closing(SlurmdbdClient(SlurmSettings(url=lab.url))) as accounting:
        rows = accounting.ended(since, int(time.time()) + 1)
    found = {row.run.name: getattr(row, "cancelled_by_name", None) for row in rows if "by-" in row.run.name}
    assert found == {"by-alice": "alice", "by-bob": "bob", "by-root": "root", "by-nobody": None}


@pytest.mark.parametrize("spelling", ["ALL", "jobid,jobidr,jobn,stat,su,star,en,e,time,alloc,use,p,no,ex"])
def test_columns_mean_what_they_mean_to_sacct(lab, spelling):
    text = lab.run(f"SLURM_TIME_FORMAT=%s sacct -a -D -P -o {spelling}")
    assert good(text.partition("\n")[2], columns=spelling.split(",")) == good(text) != []
