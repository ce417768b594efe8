"""Small histories with answers that can be worked out by eye. Times are seconds after T0."""

import psycopg
import pytest

from monster.collect import accounting
from monster.records import Step
from monster.store.rollups import tidy
from tests.harness import epoch, moment
from tests.replay import T0, job, node, pending
from tests.store.test_accounting import row

HOUR, DAY = 3600, 86_400


def ask(db, columns, function, since, until, more=""):
    return db.rows(f"SELECT {columns} FROM {function}(%s, %s{more})", moment(T0 + since), moment(T0 + until))


def test_accounting_alone_gives_usage_waits_waste_and_demand(db, rig, monkeypatch):
    monkeypatch.setattr(accounting.time, "time", lambda: T0 + 9 * DAY)
    step = Step(
        "0", state="COMPLETED", cpu_seconds=HOUR, total_rss_mib=500, energy_joules=7_200_000, gpu_percent=50
    )
    measured = {"gpus": 2, "time_limit_minutes": 90, "eligible_time": T0 + 600, "more": {"steps": (step,)}}
    accounting.load(
        rig.writer.session,
        "lab",
        [
            row(1, submit=0, start=HOUR, end=2 * HOUR, cpus=4, nodes=None, **measured),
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
        assert ask(db, waste, "outcomes", HOUR, DAY) == [(3, 1500, 1.5, 2, 2)]
        db.rows("UPDATE monster_data.clusters SET jobs_seen = to_timestamp(%s)", T0 + 6 * DAY)
        tidy(rig.writer.session, "lab", 60)
    # Midnight in Anchorage is an hour after T0.
    waiting = ask(
        db, "waiting_cpus, running_cpus", "demand", 0, 2 * HOUR, ", NULL, 'day', 'America/Anchorage'"
    )
    assert waiting == [pytest.approx(((4 * 3000 + 1800 + 8 * 900) / HOUR, 0.5)), pytest.approx((0, 5))]
    assert sorted(ask(db, "job_id, outcome, submit_wait_seconds", "waits", 0, 2000)) == [
        (1, "waiting", 2000),
        (2, "started", 1800),
        (3, "cancelled", 900),
    ]
    assert ask(db, "observed_share", "coverage", 0, DAY) == [(0,)]
    assert ask(db, "*", "capacity_hours", 0, DAY) == ask(db, "*", "availability", 0, DAY) == []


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
