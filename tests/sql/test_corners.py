"""Small histories with answers that can be worked out by eye. Times are seconds after T0."""

import contextlib

import psycopg
import pytest

from monster.collect import loading
from monster.records import Step
from monster.store.clusters import drop_cluster
from monster.store.database import Database
from monster.store.rollups import roll_up
from monster.store.session import Session
from tests.harness import epoch, moment, new_database
from tests.replay import T0, job, node, pending
from tests.store.test_accounting import row

HOUR, DAY = 3600, 86_400


@pytest.fixture(scope="module")
def shared(postgresql_url):
    with new_database(postgresql_url) as db:
        yield db


@pytest.fixture
def db(shared):
    """Emptied after each test, which is far quicker than making the schema anew."""
    yield shared
    with contextlib.closing(Session(Database(shared.url))) as session:
        drop_cluster(session, "lab")


def ask(db, columns, function, since, until, more=""):
    return db.rows(f"SELECT {columns} FROM {function}(%s, %s{more})", moment(T0 + since), moment(T0 + until))


def test_accounting_alone_gives_usage_waits_waste_and_demand(db, rig, monkeypatch):
    monkeypatch.setattr(loading.time, "time", lambda: T0 + 9 * DAY)
    step = Step(
        "0", state="COMPLETED", cpu_seconds=HOUR, total_rss_mib=500, energy_joules=7_200_000, gpu_percent=50
    )
    measured = {"gpus": 2, "time_limit_minutes": 90, "eligible_time": T0 + 600, "more": {"steps": (step,)}}
    loading.load(
        rig.writer.session,
        "lab",
        [
            row(1, submit=0, start=HOUR, end=2 * HOUR, cpus=4, nodes=None, billing=7, **measured),
            row(2, submit=0, start=1800, end=5 * DAY, cpus=1),
            row(3, "CANCELLED", submit=0, start=None, end=900, cpus=8, nodes=None, eligible_time=T0),
        ],
        file=None,
    )
    for _ in ("from the detail", "from the rollups"):
        assert ask(db, "sum(cpu_hours)", "usage_hours", 5400, 9000) == [(4 * 0.5 + 1,)]
        assert ask(
            db, "runs, submit_median_seconds, eligible_median_seconds", "wait_percentiles", 0, DAY
        ) == [(2, 2700, 3000)]
        waste = (
            "unused_cpu_hours, unused_memory_mib_hours, unused_gpu_hours, unused_limit_cpu_hours, energy_kwh"
        )
        assert ask(db, waste + ", billing_hours", "outcomes", HOUR, DAY) == [(3, 1500, 1.5, 2, 2, 7)]
        db.rows("UPDATE monster_data.clusters SET jobs_seen = to_timestamp(%s)", T0 + 6 * DAY)
        roll_up(rig.writer.session, "lab", 60)
    # Midnight in Anchorage is an hour after T0.
    waiting = ask(
        db, "waiting_cpus, running_cpus", "demand", 0, 2 * HOUR, ", NULL, 'day', 'America/Anchorage'"
    )
    # The history is whole from the first end of a run, at 900.
    assert waiting == [pytest.approx(((4 * 2700 + 900) / 2700, 1800 / 2700)), pytest.approx((0, 5))]
    assert sorted(ask(db, "job_id, outcome, submit_wait_seconds", "waits", 0, 2000)) == [
        (1, "waiting", 2000),
        (2, "started", 1800),
        (3, "cancelled", 900),
    ]
    assert ask(db, "observed_share", "coverage", 0, DAY) == [(0,)]
    assert ask(db, "*", "capacity_hours", 0, DAY) == ask(db, "*", "availability", 0, DAY) == []


def test_what_accounting_does_not_say_is_unknown_and_spoils_no_sum(db, rig):
    cards = {"gpus": 3, "gpu_models": ("t4",), "gpu_counts": (3,)}
    rows = [row(1, start=0, end=HOUR, account="mute", gpus=None), row(2, start=0, end=2 * HOUR, **cards)]
    loading.load(rig.writer.session, "lab", rows, file=None)
    assert dict(ask(db, "account, gpu_hours", "usage_hours", 0, DAY)) == {"mute": None, None: 6}
    assert ask(db, "sum(gpu_hours)", "outcomes", 0, DAY) == [(6,)]


def test_an_array_waits_for_no_more_than_its_throttle_lets_start(db, slurm, rig):
    """Three of its tasks, of 2 CPUs each, may run at once. One runs from 600, and a second from 1800."""
    rig.restart(interval=HOUR)
    array = {"array_job_id": 9, "array_max_tasks": 3, "submit_time": T0, "eligible_time": T0}
    rest = pending(9, array_task_string="3-50%3", cpus=2, tres_req_str="cpu=2,mem=1000M,node=1", **array)
    tasks = [job(n, array_task_id=n, start_time=T0 + start, **array) for n, start in ((1, 600), (2, 1800))]
    slurm.show()
    rig.poll(T0)
    slurm.show(jobs=[rest, *tasks])
    rig.poll(T0 + HOUR)
    waited = "sum(waiting_cpus)", "demand"
    assert ask(db, *waited, 0, DAY) == [(pytest.approx(2 * (3 * 600 + 2 * 1200 + 1800) / HOUR),)]
    assert ask(db, *waited, 2000, DAY) == [(2,)]


def test_demand_is_a_mean_over_what_is_known(db, slurm, rig):
    rig.restart(interval=HOUR)
    slurm.show(jobs=[job(1, start_time=T0 - 2 * DAY), pending(2, cpus=1, eligible_time=T0 - 100)])
    for hour in range(3):
        rig.poll(T0 + hour * HOUR)
    means = "sum(running_cpus), sum(waiting_cpus), count(DISTINCT start_time)", "demand"
    assert ask(db, *means, -9 * DAY, DAY, ", unit => 'day'") == [(2, 1, 1)]
    assert ask(db, *means, 0, DAY, ", unit => 'hour'") == [(4, 2, 2)]
    assert db.column("SELECT job_id FROM who_was_on('n1', %s)", moment(T0 + 2 * HOUR + 30)) == [1]
    db.rows("UPDATE monster_data.clusters SET pruned = to_timestamp(%s)", T0 + HOUR)
    assert ask(db, "running_cpus, waiting_cpus", "demand", 0, DAY, ", unit => 'hour'") == [(2, None), (2, 1)]


@pytest.mark.parametrize("step", ["30 min", "1 hour"])
def test_a_step_in_which_the_memory_was_unknown_is_no_zero(db, slurm, rig, step):
    rig.restart(interval=HOUR)
    for hour, memory in enumerate([16_000, None, 16_000]):
        slurm.show(nodes=[node("n1", real_memory=memory)])
        rig.poll(T0 + hour * HOUR)
    totals = ask(db, "total", "capacity_series", 0, 2 * HOUR, f", 'lab', '{step}', 'memory'")
    assert (totals[0], totals[-1]) == ((16_000,), (None,))


def test_a_gap_is_no_part_of_a_repair(db, slurm, rig):
    rig.restart(interval=HOUR)
    for hour, state in ((0, "IDLE"), (1, "DOWN"), (9, "DOWN"), (10, "DOWN"), (11, "IDLE"), (12, "IDLE")):
        slurm.show(nodes=[node("n1", state=[state])])
        rig.poll(T0 + hour * HOUR)
    for since in (0, 10 * HOUR):
        assert ask(db, "mttr_hours", "availability", since, DAY) == [(3,)]


def test_a_run_that_was_suspended_counts_once_on_its_node(db, slurm, rig):
    states = [("RUNNING", 0), ("SUSPENDED", T0 + 30), ("RUNNING", T0 + 90), ("FAILED", T0 + 90)]
    for minute, (state, changed) in enumerate(states):
        end = {"end_time": T0 + 150} if state == "FAILED" else {}
        slurm.show(jobs=[job(1, job_state=[state], suspend_time=changed, **end)])
        rig.poll(T0 + 60 * minute)
    assert db.value("SELECT count(*) FROM allocations") == 3
    assert ask(db, "node, runs, failed, users_hit", "node_outcomes", 0, DAY) == [("n1", 1, 1, 1)]


def test_time_by_reason_counts_a_job_in_two_partitions_once(db, slurm, rig):
    rig.restart(interval=HOUR)
    for hour, reason in enumerate(["Dependency", "QOSMaxJobsPerUserLimit", "Resources", "Resources", "None"]):
        tasks = {"array_job_id": 1, "array_task_string": "1-3"}
        slurm.show(jobs=[pending(1, partition="a,b", state_reason=reason, **tasks)])
        rig.poll(T0 + hour * HOUR)
    assert sorted(ask(db, "reason_kind, job_hours", "pending_hours", 0, DAY)) == [
        ("hardware", 6),
        ("limits", 3),
        ("own", 3),
    ]
    assert ask(db, "sum(job_hours)", "pending_hours", 0, DAY, ", by_partition => true") == [(24,)]


def test_maintenance_and_power_saving_are_excused_and_split_no_outage(db, slurm, rig):
    rig.restart(interval=HOUR)
    states = ["IDLE", "DOWN", "DOWN MAINTENANCE", "DOWN", "IDLE", "IDLE POWERED_DOWN", "IDLE", "IDLE"]
    for hour, state in enumerate(states):
        slurm.show(nodes=[node("n1", state=state.split()), node("n2", state=["DOWN"])])
        rig.poll(T0 + hour * HOUR)
    figures = "node, up_hours, outage_hours, excused_hours, outages, availability, mttr_hours"
    assert ask(db, figures, "availability", 0, DAY) == [
        ("n1", 3, 2, 2, 1, 0.6, 2),
        ("n2", 0, 7, 0, 0, 0, None),
    ]
    assert ask(db, "node, outages", "availability", 9000, DAY)[0] == ("n1", 0)
    assert [(name, epoch(start) - T0, *rest) for name, start, *rest in ask(
        db, "node, start_time, hours, estimated", "outages", 9000, DAY
    )] == [("n2", 0, 4.5, True), ("n1", HOUR, 1, False)]  # fmt: skip


def test_stranded_gpus_are_blamed_by_what_ran_out(db, slurm, rig):
    rig.restart(interval=HOUR)
    full = node("n1", state=["ALLOCATED"], alloc_cpus=8, gres="gpu:a100:2", gres_used="gpu:a100:0(IDX:N/A)")
    slurm.show(nodes=[full], jobs=[job(1, {"n1": 6}), job(2, {"n1": 2})])
    for hour in range(3):
        rig.poll(T0 + hour * HOUR)
    assert sorted(ask(db, "job_id, cause, gpu_hours", "stranded_gpus", 1800, DAY)) == [
        (1, "cpus", pytest.approx(2.25)),
        (2, "cpus", pytest.approx(0.75)),
    ]


def test_stranded_hours_are_all_blamed_when_a_job_ends_between_polls(db, slurm, rig):
    slurm.show(nodes=[node("n1", gres="gpu:2", state=["ALLOCATED"], alloc_cpus=8)], jobs=[job(1, {"n1": 8})])
    rig.poll(T0)
    ended = job(1, {"n1": 8}, job_state=["COMPLETED"], end_time=T0 + 10)
    slurm.show(nodes=[node("n1", gres="gpu:2")], jobs=[ended])
    rig.poll(T0 + 60)
    assert ask(db, "gpu_hours", "stranded_gpus", 0, 60) == [(pytest.approx(2 / 60),)]


def test_a_node_has_a_row_for_each_size_but_not_for_each_boot(db, slurm, rig):
    rig.restart(interval=HOUR)
    for hour, memory in enumerate((8192, 8192, 16_384, 8192, 8192)):
        slurm.show(nodes=[node("n1", real_memory=memory, boot_time=T0 + hour * HOUR - 5, alloc_cpus=2)])
        rig.poll(T0 + hour * HOUR)
    assert sorted(ask(db, "node_type, observed_hours, allocated_cpu_hours", "node_hours", 1800, DAY)) == [
        ("8 CPUs, 16 GiB", 1, 2),
        ("8 CPUs, 8 GiB", 2.5, 5),
    ]


def test_a_service_tag_names_the_node_that_had_it_then(db, slurm, rig, tmp_path):
    slurm.show()
    for time, name in ((0, "n1"), (60, "n2")):
        other = "n2" if name == "n1" else "n1"
        (hosts := tmp_path / "hosts.csv").write_text(
            f"hostname,bmc,service_tag\n{name},b1,TAG\n{other},b2,X\n"
        )
        rig.restart(hosts=hosts)
        rig.poll(T0 + time)
    named = "SELECT node FROM node_named('tag', to_timestamp(%s))"
    assert [db.column(named, T0 + time) for time in (-999, 59, 60)] == [["n1"], ["n1"], ["n2"]]


def test_periods_follow_the_clocks_and_bad_ones_are_refused(reader):
    hours = """SELECT extract(epoch FROM end_time - start_time) / 3600
               FROM periods(%s, %s, 'day', 'Europe/Stockholm')"""
    assert reader.column(hours, "2027-03-27 12:00+01", "2027-03-30 00:00+02") == [12, 23, 24]
    assert reader.column("SELECT hours FROM coverage('-infinity', 'infinity', 'it''s')") == [4]
    for call, message in {
        "usage_hours('2027-02-01', '2027-01-01')": "give its start, and then its end",
        "outages(NULL)": "give its start, and then its end",
        "periods('2027-01-01', '2027-02-01', 'fortnight')": "day, week, month or year",
        "demand('-infinity')": "two finite times",
    }.items():
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
            reader.rows(f"SELECT * FROM {call}")
