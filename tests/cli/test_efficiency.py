"""`monster efficiency`, on a file of sacct's in which each user has one kind of job.

The usual job holds 16 CPUs and 64 GiB for an hour of its 24, keeps one CPU busy and fills 3 GiB.
"""

import contextlib
import itertools
import json
import math
import sys
from collections import Counter
from datetime import UTC, datetime

import pytest

from monster.cli.app import run
from monster.store.pruning import prune
from tests.cli.commanding import as_json, keyed
from tests.harness import Rig, moment, new_database
from tests.replay import Replay, node

approx = pytest.approx
HOUR, DAY = 3600, 86_400
# 2026-03-01 00:00 UTC. The account `moved` goes from physics to biology ten days later.
MARCH = 1_772_323_200
MOVE = MARCH + 10 * DAY
TYPED = "=x\x1b[2J $(reboot) " + "long " * 20
HEADER = (
    "JobID|JobName|User|Account|Partition|QOS|State|Submit|Start|End|TimelimitRaw|NodeList|AllocTRES|ReqTRES"
)
HEADER += "|TotalCPU|MaxRSS|NTasks|TRESUsageInTot"
USUAL = {"name": "fit", "account": "physics", "partition": "batch", "qos": "normal", "state": "COMPLETED"}
USUAL |= {"day": 1, "ran": HOUR, "limit": 1440, "nodes": 1, "cpus": 16, "gib": 64, "gpus": 0, "asked": None}
LOST = ("NODE_FAIL", "PREEMPTED", "REQUEUED", "BOOT_FAIL")


def step(name="batch", busy=1, gib=3, tasks=1, total=None, span=(0, 1), state="COMPLETED", gpu=None):
    """`gib` is the largest task's peak, and `span` the part of the job's time in which the step ran."""
    return locals() | {"total": total or gib * tasks}


def jobs(count=5, **changes):
    return [USUAL | {"steps": [step()]} | changes] * count


IDLE_SHELL = step(busy=0.001, gib=0.125)
USERS = {
    "plain": [each | {"name": f"fit_{number}"} for number, each in enumerate(jobs())],
    "few": jobs(4) + jobs(name="other", ran=30),
    "crashes": jobs(20, state="FAILED", ran=2, steps=[step(gib=0.01)]),
    "outlier": jobs() + jobs(1, state="CANCELLED", ran=4 * HOUR, steps=[step(busy=4, gib=20)]),
    "threads": jobs(steps=[IDLE_SHELL, step("0", busy=4)]),
    "mixed": jobs(gib=4) + jobs(1, ran=HOUR / 2, steps=[step(gib=50)]),
    "no_limit": jobs(limit="Partition_Limit"),
    "later": jobs() + jobs(1, day=40, steps=[step(gib=30)]),
    "oom": jobs() + jobs(1, state="OUT_OF_MEMORY", cpus=2, gib=8),
    "step_oom": jobs() + jobs(1, steps=[IDLE_SHELL, step("0", state="OUT_OF_MEMORY")]),
    "timeout": jobs() + jobs(1, state="TIMEOUT", limit=60),
    "tight": jobs(limit=80),
    "threaded": jobs(partition="smt"),
    "phases": jobs(steps=[IDLE_SHELL, step("0", busy=15, span=(0, 0.05)), step("1", span=(0.05, 1))]),
    "farm": jobs(steps=[IDLE_SHELL, *(step(str(number), busy=0.5) for number in range(4))]),
    "mpi": jobs(nodes=2, cpus=32, gib=128, steps=[IDLE_SHELL, step("0", busy=2, gib=1, tasks=32, total=20)]),
    "ssh": jobs(nodes=2, cpus=32, gib=128),
    "whole": jobs(asked=1),
    "fitting": jobs(limit=80, steps=[step(busy=15, gib=60)]),
    "unmeasured": jobs(2, steps=[]),
    "gpu": jobs(1, gpus=2, qos="high", steps=[step(gpu=50)]) + jobs(1, gpus=1),
    "sliced": jobs(1, gpus=1, model="a100_1g.5gb", steps=[step(gpu="0")]),
    "victim": [each for state in LOST for each in jobs(1, state=state, ran=20 * HOUR, gpus=1)],
    "mover": jobs(1, account="moved") + jobs(2, account="moved", day=12),
    "typist": jobs(1, name=TYPED, account="biology"),
}
IN_MARCH = [(user, each) for user, own in USERS.items() for each in own if each["day"] < 31]


def sacct_lines(job_id, user, job):
    def times(*parts):
        return (
            f"{datetime.fromtimestamp(MARCH + job['day'] * DAY + part * job['ran'], UTC):%FT%T}"
            for part in parts
        )

    def tres(cpus):
        return (
            f"cpu={cpus},mem={job['gib']}G,node={job['nodes']}"
            + f",gres/gpu={job['gpus']}" * bool(job["gpus"])
            + (f",gres/gpu:{job['model']}={job['gpus']}" if "model" in job else "")
        )

    nodes = "t1" if job["partition"] == "smt" else f"n[1-{job['nodes']}]"
    who = (job["name"], user, job["account"], job["partition"], job["qos"], job["state"])
    sizes = (job["limit"], nodes, tres(job["cpus"]), tres(job["asked"] or job["cpus"]))
    yield job_id, *who, *times(0, 0, 1), *sizes, "", "", "", ""
    for each in job["steps"]:
        start, end = each["span"]
        minutes, seconds = divmod(cpu_seconds(job, each), 60)
        cpu = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
        totals = f"mem={each['total'] * 2**20:.0f}K" + f",gres/gpuutil={each['gpu']}" * bool(each["gpu"])
        measured = (cpu, f"{each['gib'] * 2**20:.0f}K", each["tasks"], totals)
        named = (f"{job_id}.{each['name']}", "step", "", "", "", "", each["state"])
        yield *named, *times(start, start, end), "", nodes, "", "", *measured


def cpu_seconds(job, step):
    return step["busy"] * job["ran"] * (step["span"][1] - step["span"][0])


def fill(db, folder):
    ids = itertools.count(1)
    lines = [line for user, own in USERS.items() for job in own for line in sacct_lines(next(ids), user, job)]
    (folder / "sacct.txt").write_text("\n".join([HEADER, *("|".join(map(str, line)) for line in lines), ""]))
    with Replay() as slurm, contextlib.closing(Rig(db, slurm.url, interval=DAY)) as rig:
        threaded = node("t1", cpus=16, threads=2, partitions=["smt"])
        slurm.show(nodes=[node("n1", cpus=16), node("n2", cpus=16), threaded])
        for day in (50, 51, 52):
            rig.poll(MARCH + day * DAY)
    assert run(["import", str(folder / "sacct.txt"), "--timezone", "UTC", "--database-url", db.url]) == 0
    places = [
        ("root", None, MARCH, None),
        ("science", "root", MARCH, None),
        ("physics", "science", MARCH, None),
    ]
    places += [
        ("biology", "root", MARCH, None),
        ("moved", "physics", MARCH, MOVE),
        ("moved", "biology", MOVE, None),
    ]
    for name, parent, start, end in places:
        db.rows(
            """INSERT INTO monster_data.accounts
                   (cluster_id, name, parent, start_time, end_time, end_estimated)
               SELECT cluster_id, %s, %s, %s, %s, false FROM monster_data.clusters""",
            *(name, parent, moment(start), moment(end)),
        )


@pytest.fixture(scope="module")
def site(postgresql_url, tmp_path_factory):
    with new_database(postgresql_url) as db:
        fill(db, tmp_path_factory.mktemp("efficiency"))
        yield db


@pytest.fixture
def efficiency(command, site):
    return lambda *more: command("efficiency", "--month", "2026-03", "--database-url", site.url, *more)


def by_hand():
    """seff's sums, for each user."""
    sums = {user: Counter() for user in USERS}
    for user, job in IN_MARCH:
        own, hours = sums[user], job["ran"] / HOUR
        if job["state"] in LOST:
            own.update(lost_runs=1, lost_cpu_hours=hours * job["cpus"])
            continue
        own.update(
            runs=1, failed_cpu_hours=hours * job["cpus"] * (job["state"] in ("FAILED", "OUT_OF_MEMORY"))
        )
        used = {"cpu_hours": None, "memory_gib_hours": None, "gpu_hours": None}
        if steps := job["steps"]:
            used["cpu_hours"] = sum(cpu_seconds(job, each) for each in steps) / job["ran"]
            peak = max(each["total"] for each in steps)
            used["memory_gib_hours"] = job["gib"] if job["state"] == "OUT_OF_MEMORY" else peak
            used["gpu_hours"] = None if "model" in job else steps[0]["gpu"] and steps[0]["gpu"] / 100
        for (unit, amount), held in zip(used.items(), (job["cpus"], job["gib"], job["gpus"]), strict=True):
            own[f"{'un' * (amount is None)}measured_{unit}"] += hours * held
            own[f"unused_{unit}"] += 0 if amount is None else hours * (held - amount)
    return sums


def test_the_list_equals_a_calculation_by_hand(efficiency):
    rows, expected = as_json(efficiency), by_hand()
    assert [row["unused_cpu_hours"] or 0 for row in rows] == approx(
        sorted((own["unused_cpu_hours"] for own in expected.values()), reverse=True)
    )
    for row in rows:
        figures = {key: value or 0 for key, value in row.items() if key.endswith(("hours", "runs"))}
        assert figures == approx({key: expected[row["user_name"]][key] for key in figures}, abs=1e-5), row
    users = keyed(rows, "user_name")
    assert (users["plain"]["cpu_efficiency"], users["gpu"]["gpu_efficiency"]) == approx((1 / 16, 0.25))
    # Slurm writes 0 for the use of a MIG slice, which it cannot measure.
    assert users["sliced"]["unused_gpu_hours"] is None
    assert [users[name]["unused_cpu_hours"] for name in ("unmeasured", "victim")] == [None, None]


def test_the_table_adds_up_and_says_what_it_leaves_out(efficiency):
    done = efficiency("--limit", 2, "--sort", "gpu", "--timezone", "UTC")
    first, _, rest, total = (line.split() for line in done.out.splitlines()[2:])
    assert (first[0], rest[:2]) == ("gpu", [f"({len(USERS) - 2}", "more)"])
    assert total[2] == f"{sum(own['unused_cpu_hours'] for own in by_hand().values()):,.0f}"
    assert "not measured: 32 CPU-hours (2%), 128 GiB-hours (2%), 2 GPU-hours (50%)." in done.err
    assert "4 runs (1,280 CPU-hours) that node failures" in done.err


@pytest.mark.parametrize(
    ("user", "suggestion", "reason"),
    [
        # On one CPU it may take 1 + 15/16 hours. Half as much again is 2:54.
        ("plain", "--ntasks=1 --cpus-per-task=1 --mem=3840M --time=03:00:00", ""),
        ("few", None, "there are 4"),
        ("crashes", None, "there are 0"),
        # Four busy CPUs in the script itself may be four ranks of mpirun, which one task would refuse.
        ("outlier", "--mem=25G --time=06:00:00", "About 5 CPUs"),
        ("threads", "--ntasks=1 --cpus-per-task=6 --mem=4G --time=02:15:00", ""),
        # The worst job held 4 GiB, and a similar one used 50.
        ("mixed", "--time=01:30:00", "may need all"),
        ("no_limit", "--mem=3840M", "time limit is unknown"),
        ("later", "--ntasks=1 --cpus-per-task=1 --mem=38G --time=03:00:00", ""),
        ("oom", "--ntasks=1 --cpus-per-task=1 --mem=64G --time=03:00:00", "ran out of memory"),
        ("step_oom", "--ntasks=1 --cpus-per-task=1 --mem=64G --time=03:00:00", "ran out of memory"),
        ("timeout", "--mem=3840M", "ran out of time"),
        # On 2 CPUs it may take 86 minutes, and on 3, 76.
        ("tight", "--ntasks=1 --cpus-per-task=3 --mem=3840M", "within its time limit"),
        ("threaded", "--ntasks=1 --cpus-per-task=2 --mem=3840M --time=02:15:00", ""),
        # Its steps follow each other, and the first uses all the CPUs.
        ("phases", "--mem=4G --time=01:30:00", ""),
        # Four steps of 3 GiB at once, and the shell.
        ("farm", "--mem=16G --time=01:30:00", "several tasks"),
        # One node may have all 16 tasks of the largest size, though the mean of a node is 10 GiB.
        ("mpi", "--mem=21G --time=01:30:00", "several tasks"),
        ("ssh", "--time=01:30:00", "on all of their nodes"),
        ("whole", "--time=01:30:00", "whole nodes"),
        ("fitting", None, ""),
    ],
)
def test_the_advice_covers_every_similar_job(efficiency, user, suggestion, reason):
    worst = as_json(efficiency, "-u", user)[0]
    assert worst["suggestion"] == suggestion
    assert reason in " ".join(worst["reasons"])
    assert bool(reason) == bool(worst["reasons"])


def test_the_letter_is_plain_whole_text_on_any_terminal(efficiency, monkeypatch):
    letters = [efficiency("-u", user, "--timezone", "UTC").out for user in ("plain", "typist")]
    assert "Try:      --ntasks=1 --cpus-per-task=1 --mem=3840M --time=03:00:00\n" in letters[0]
    assert "Unused CPUs:   75 of 80 CPU-hours (94%)\n" in letters[0]
    assert max(map(len, letters[0].splitlines())) <= 72
    assert f'named "{TYPED.strip()}'.replace("\x1b", r"\x1b") in letters[1]
    assert all(line.isascii() and line.isprintable() for each in letters for line in each.splitlines())
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    assert efficiency("-u", "plain", "--timezone", "UTC").out == letters[0]


def test_a_period_may_reach_to_the_last_year(command, site):
    flags = ("--from", "2026-03", "--to", "9999-12-30", "--database-url", site.url)
    assert [row["runs"] for row in as_json(command, "efficiency", "-u", "plain", *flags)] == [5]


def test_lost_runs_are_not_among_the_worst_jobs(efficiency):
    assert as_json(efficiency, "-u", "victim") == []


def test_filters_and_accounts_by_the_tree_of_the_time(efficiency, command, site):
    def runs(*flags):
        return {row["account"]: row["runs"] for row in as_json(efficiency, "--by", "account", *flags)}

    assert runs("-A", "biology") == {"biology": 1, "moved": 2}
    assert runs("-A", "science", "-u", "mover,plain") == {"physics": 5, "moved": 1}
    assert runs("-A", "moved,biology") == {"biology": 1, "moved": 3}
    assert runs("-A", "root") == runs()
    assert (runs("-q", "high"), runs("-p", "smt")) == ({"physics": 1}, {"physics": 5})
    assert [row["runs"] for row in as_json(efficiency, "-u", "mover", "-A", "biology")] == [2]
    for above, count in (("science", 1), ("biology", 2), ("moved", 3), ("root", 3)):
        assert len(as_json(command, "jobs", "-A", above, "-u", "mover", "--database-url", site.url)) == count


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["-u", "plian"], 0, "did you mean plain"),
        (["-u", "unmeasured"], 0, "monster backfill"),
        (["-p", "bach"], 2, "no partition 'bach'"),
        (["--from", "2026-03"], 2, "either --month"),
        (["--limit", "0"], 2, "1 or more"),
    ],
)
def test_mistakes(efficiency, flags, status, message):
    done = efficiency(*flags)
    assert (done.status, message.lower() in done.err.lower()) == (status, True), done.err


def test_the_report_blames_nobody_for_lost_hours(command, site):
    flags = ("--from", "2026-03", "--to", "2026-04", "--timezone", "UTC", "--database-url", site.url)
    outcomes = json.loads(command("report", "--format", "json", *flags).out)["outcomes"]
    assert (outcomes["interrupted_runs"], outcomes["interrupted_cpu_hours"]) == (4, 1280)
    keys = {"unused_cpu": "unused_cpu_hours", "unused_memory": "unused_memory_gib_hours"}
    keys |= {"unused_gpu": "unused_gpu_hours", "lost_cpu": "failed_cpu_hours"}
    assert {
        each["kind"]: {user["user_name"]: user["hours"] for user in each["users"]}
        for each in outcomes["waste"]
    } == {
        kind: approx({user: own[key] for user, own in by_hand().items() if own[key]}, abs=1e-5)
        for kind, key in keys.items()
    }


def test_the_hourly_sums_give_the_waste_of_the_runs(site):
    query = """SELECT user_name, sum(runs), sum(lost_runs), sum(cpu_hours), sum(unused_cpu_hours),
                      sum(unused_memory_mib_hours), sum(unused_gpu_hours), sum(unused_limit_cpu_hours)
               FROM waste(%s, %s, from_sums => %s) GROUP BY 1 ORDER BY 1"""
    period = moment(MARCH + DAY + 1200), moment(MARCH + 30 * DAY)
    of_runs = site.rows(query, *period, False)
    assert len(of_runs) > 20
    assert site.rows(query, *period, True) == [approx(row) for row in of_runs]


def test_the_list_outlives_retention(command, db, tmp_path):
    fill(db, tmp_path)
    flags = (
        "efficiency",
        "--month",
        "2026-03",
        "--by",
        "account",
        "-A",
        "biology,physics",
        "--database-url",
        db.url,
    )
    before = as_json(command, *flags)
    with Replay() as slurm, contextlib.closing(Rig(db, slurm.url)) as rig:
        prune(rig.writer.session, "lab", math.inf, 45)
    assert db.value("SELECT count(*) FROM jobs") == 3
    for old, new in zip(before, as_json(command, *flags), strict=True):
        kept = old.keys() - {"unmeasured_memory_gib_hours", "unknown_size_runs"}
        assert {key: new[key] for key in kept} == approx({key: old[key] for key in kept})
    assert "retention has deleted" in command(*flags, "-q", "high").err
