"""One workload on real Slurm, read in every way that monster has, against sums made from sacct's text."""

import contextlib
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.harness import Rig, epoch, monster, new_database
from tests.labs import SCRIPTS, SLURM_RELEASES, SlurmLab

pytestmark = pytest.mark.lab

WAYS = ("polls", "one late poll", "polls and accounting", "backfill", "import")
RESOURCES = ("cpu", "memory", "gpu", "billing")
# The lab's node gpu03 has 16 shards on 4 cards.
SHARDS_PER_CARD = 4


def play(lab, scene):
    lab.do("run", "bash", "-s", scene, stdin=(SCRIPTS / "usage.sh").read_bytes())


def succeed(db, *arguments, **options):
    done = monster(*arguments, "--cluster", "lab", "--database-url", db.url, **options)
    assert done.returncode == 0, done.stderr


def collector(db, lab):
    return contextlib.closing(Rig(db, lab.url, cluster="lab"))


def poll(*rigs):
    """Each in a second of its own, since a second poll of one second is not stored."""
    time.sleep(1 - time.time() % 1)
    for rig in rigs:
        assert rig.poll(int(time.time())).error is None


def sacct(lab):
    """Each row of a run that started, with its resource-seconds."""
    columns = "JobIDRaw,Submit,Account,State,Start,End,ElapsedRaw,AllocTRES"
    rows = []
    for line in lab.run(f"SLURM_TIME_FORMAT=%s sacct -aXDPn --noconvert -o {columns}").splitlines():
        job_id, submit, account, state, start, end, elapsed, tres = line.split("|")
        if tres:
            size = defaultdict(int)
            size.update((name, int(n.rstrip("M"))) for name, n in (e.split("=") for e in tres.split(",")))
            cards = size["gres/gpu"] + size["gres/shard"] / SHARDS_PER_CARD
            # A suspended job keeps its memory and its GPUs.
            ran, held = int(elapsed), int(end) - int(start)
            seconds = (ran * size["cpu"], held * size["mem"], held * cards, ran * size["billing"])
            rows.append(
                SimpleNamespace(
                    key=(int(job_id), int(submit)),
                    account=account,
                    state=state.split()[0],
                    cancelled_by=state.partition(" by ")[2],
                    times=(int(start), int(end), ran),
                    size=size,
                    seconds=dict(zip(RESOURCES, seconds, strict=True)),
                )
            )
    return rows


def usage_in_sacct(rows):
    sums = defaultdict(int)
    for row in rows:
        for resource, seconds in row.seconds.items():
            sums[row.account, resource] += seconds
    return dict(sums)


def usage(db):
    rows = db.rows(
        """SELECT account, sum(cpu_hours), sum(memory_mib_hours), sum(gpu_hours), sum(billing_hours)
           FROM usage_hours(now() - interval '1 day', now() + interval '1 day') GROUP BY 1"""
    )
    return {
        (account, resource): None if hours is None else round(3600 * hours, 6)
        for account, *sums in rows
        for resource, hours in zip(RESOURCES, sums, strict=True)
    }


def runs_in_sacct(rows):
    return {row.key: (row.state, *row.times, row.size["cpu"], row.size["billing"]) for row in rows}


def runs(db):
    return {
        (job.job_id, epoch(job.submit_time)): (
            job.state,
            epoch(job.start_time),
            epoch(job.end_time),
            job.elapsed_seconds,
            job.cpus,
            job.billing,
        )
        for job in db.rows("SELECT * FROM jobs WHERE start_time IS NOT NULL")
    }


def without(figures, keys):
    return {key: value for key, value in figures.items() if key not in keys}


@pytest.fixture(scope="module", params=SLURM_RELEASES)
def loaded(request, postgresql_url):
    """The lab after the workload, a database for each way of reading it, and what sacct says."""
    with SlurmLab(request.param) as lab, contextlib.ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_JWT", lab.token)
        dbs = {way: stack.enter_context(new_database(postgresql_url)) for way in WAYS}
        rigs = {way: stack.enter_context(collector(db, lab)) for way, db in dbs.items()}
        play(lab, "configure")
        # What a shard is worth follows from the nodes.
        poll(*rigs.values())
        with ThreadPoolExecutor(1) as meanwhile:
            workload = meanwhile.submit(play, lab, "workload")
            while not workload.done():
                poll(rigs["polls"], rigs["polls and accounting"])
            workload.result()
        play(lab, "largest")
        poll(rigs["polls"], rigs["one late poll"])
        succeed(dbs["polls and accounting"], "collect", "--once", "--slurm-url", lab.url)
        succeed(dbs["backfill"], "backfill", "--since", "1h ago", "--slurm-url", lab.url)
        succeed(dbs["import"], "import", "-", "--timezone", "UTC", input=lab.run("sacct -a -D -P -o ALL"))
        yield SimpleNamespace(lab=lab, dbs=dbs, rows=sacct(lab))


@pytest.fixture
def lab(loaded, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", loaded.lab.token)
    return loaded.lab


def test_the_workload_meets_each_configuration(loaded):
    first = {row.account: row for row in reversed(loaded.rows)}
    billed = {name: first[name].size["billing"] for name in ("weights", "cheap", "largest")}
    # 2 x 0.5 + 9 x 0.1; 0.5 + 0.1; the larger of 3 x 0.5 and 25 x 0.1.
    assert billed == {"weights": 1, "cheap": 0, "largest": 2}
    assert (first["sockets"].size["cpu"], first["shards"].size["gres/shard"]) == (8, 3)
    assert first["requeued"].state == first["cancelled"].state == "PREEMPTED"
    paused = {row.account for row in loaded.rows if row.times[2] < row.times[1] - row.times[0]}
    assert paused >= {"suspended", "shared"}


@pytest.mark.parametrize("way", ["polls and accounting", "backfill", "import"])
def test_usage_by_account_equals_sacct(loaded, way):
    assert usage(loaded.dbs[way]) == usage_in_sacct(loaded.rows)


@pytest.mark.parametrize("way", ["polls and accounting", "backfill", "import"])
def test_each_run_equals_sacct(loaded, way):
    assert runs(loaded.dbs[way]) == runs_in_sacct(loaded.rows)


@pytest.mark.parametrize("way", ["polls", "one late poll"])
def test_polls_alone_equal_sacct_wherever_slurmctld_gives_the_times(loaded, way):
    """It keeps neither when it requeued a run, nor when one that was suspended gave up its memory."""
    untimed = {("abandoned", "memory"), *(("requeued", resource) for resource in RESOURCES)}
    assert without(usage(loaded.dbs[way]), untimed) == without(usage_in_sacct(loaded.rows), untimed)


def test_polls_alone_mark_the_end_of_a_requeued_run_as_an_estimate(loaded):
    truth = next(row for row in loaded.rows if row.account == "requeued")
    run = loaded.dbs["polls"].row("SELECT * FROM jobs WHERE account = 'requeued' AND state = 'REQUEUED'")
    assert run.estimated
    assert 0 <= epoch(run.end_time) - truth.times[1] <= 5


@pytest.mark.parametrize("way", ["polls and accounting", "backfill", "import"])
def test_who_cancelled_a_job_is_named_as_sacct_has_it(loaded, way):
    names = {0: "root", int(loaded.lab.run("id -u alice")): "alice"}
    expected = {row.key[0]: names[int(row.cancelled_by)] for row in loaded.rows if row.cancelled_by}
    named = """SELECT job_id, cancelled_by_name FROM jobs
               WHERE cancelled_by_name IS NOT NULL AND start_time IS NOT NULL"""
    assert dict(loaded.dbs[way].rows(named)) == expected
    assert set(expected.values()) == {"root", "alice"}


def test_accounting_repairs_what_polls_by_id_miss(db, lab, always_by_id):
    with collector(db, lab) as rig:
        for scene in ("start_two", "pause_briefly", "requeue_both"):
            play(lab, scene)
            poll(rig)
            poll(rig)
        lab.run("scancel -u alice")
        play(lab, "settle")
        poll(rig)
    rows = [row for row in sacct(lab) if row.account in ("paused", "repeated")]
    assert [row.state for row in rows].count("REQUEUED") == 2
    succeed(db, "collect", "--once", "--slurm-url", lab.url)
    for found, expected in ((usage(db), usage_in_sacct(rows)), (runs(db), runs_in_sacct(rows))):
        assert {key: found.get(key) for key in expected} == expected


def test_a_failed_launch_is_not_the_users_own_hold(db, lab):
    play(lab, "fail_launch")
    with collector(db, lab) as rig:
        poll(rig)
    lab.run("scancel -u alice")
    waiting = "SELECT reason, reason_kind(reason) FROM pending_reasons WHERE end_time IS NULL"
    assert db.rows(waiting) == [("launch failed requeued held", "held")]
    described = "SELECT state_description FROM jobs WHERE state = 'PENDING'"
    assert db.value(described) == "launch failed requeued held"
