"""Hourly rollups, retention and compression."""

import contextlib
from collections import Counter

import psycopg
import pytest

from monster.store.database import Database
from monster.store.pruning import prune
from monster.store.rollups import roll_up
from monster.store.session import Session
from tests.demo.scenarios import START, eventful
from tests.harness import epoch
from tests.labs import on_both_servers
from tests.released.contents import kept
from tests.replay import T0, job, node, pending
from tests.simulated import collecting, stored_history

DAY = 86_400
VIEWS = ("hourly_coverage", "hourly_capacity", "hourly_queue", "hourly_usage")
on_every_server = pytest.mark.parametrize(
    "db", ["postgresql", pytest.param("timescaledb", marks=pytest.mark.lab), "community"], indirect=True
)


def rollups(db, until="infinity"):
    def rounded(row):
        return repr([round(value, 6) if isinstance(value, float) else value for value in row])

    return {
        view: Counter(map(rounded, db.rows(f"SELECT * FROM {view} WHERE hour < %s", until))) for view in VIEWS
    }


def by_hour(db, query):
    return {(epoch(hour) - T0) // 3600: round(hours * 3600) for hour, hours in db.rows(query)}


@on_both_servers
def test_stored_hours_equal_the_detail_and_the_truth(db):
    cluster = eventful(7, requeue=0, resize=0, suspend=0, node_failures=0)
    with collecting(db, cluster, interval=240) as rig:
        for time in range(START + 100, START + 3 * 3600, 240):
            rig.poll(time)
    assert db.value("SELECT count(DISTINCT hour) FROM monster_data.hourly_capacity") == 2
    accounts = {(run.job_id, run.submit_time): run.account for run in cluster.history.runs}
    expected = Counter()
    for held in cluster.history.holdings:
        for hour in (START, START + 3600, START + 7200):
            if (seconds := min(held.end_time or time, hour + 3600) - max(held.start_time, hour)) > 0:
                expected[hour, accounts[held.job_id, held.submit_time]] += seconds * held.cpus
    usage = (
        "SELECT hour, account, sum(cpu_hours) FROM hourly_usage WHERE hour >= to_timestamp(%s) GROUP BY 1, 2"
    )
    assert {
        (epoch(hour), account): round(3600 * used) for hour, account, used in db.rows(usage, START)
    } == expected
    stored = rollups(db)
    db.rows("UPDATE monster_data.clusters SET polls_rolled = NULL, usage_rolled = NULL")
    assert rollups(db) == stored


def test_unobserved_time_is_not_counted_until_a_late_poll_fills_it(db, slurm, rig):
    rig.restart(interval=600)
    slurm.show(nodes=[node("n1", alloc_cpus=2, state=["MIXED"])], jobs=[pending(1)])
    for at in (3000, 3300, 9000, 9600, 11_000):
        rig.poll(T0 + at)
    coverage = "SELECT hour, observed_hours FROM hourly_coverage"
    assert by_hour(db, coverage) == {0: 600, 1: 300, 2: 1200}
    assert by_hour(db, "SELECT hour, idle_hours FROM hourly_capacity WHERE resource = 'cpu'") == {
        0: 6 * 600,
        1: 6 * 300,
        2: 6 * 1200,
    }
    rig.poll_late(T0 + 4000)
    assert (
        by_hour(db, coverage)
        == by_hour(db, "SELECT hour, job_hours FROM hourly_queue")
        == {0: 600, 1: 1000, 2: 1200}
    )


def test_what_is_learnt_late_reopens_its_hours(db, slurm, rig):
    two_models = {
        "gres_detail": ["gpu:a100:1(IDX:0),gpu:v100:2(IDX:2-3)"],
        "start_time": T0,
        "billable_tres": 10,
    }
    slurm.show(jobs=[job(1, **two_models)])
    for hour in range(3):
        rig.poll(T0 + 3600 * hour)
    usage = "SELECT hour, sum(cpu_hours) FROM hourly_usage GROUP BY 1"
    assert by_hour(db, usage) == {0: 7200, 1: 7200}
    first = "SELECT gpu_model, gpu_hours, billing_hours FROM hourly_usage WHERE hour = to_timestamp(%s)"
    assert sorted(db.rows(first, T0)) == [("a100", 1, 10), ("v100", 2, 0)]
    slurm.show(jobs=[job(1, suspend_time=T0 + 4000, pre_sus_time=3000, **two_models)])
    rig.poll(T0 + 7260)
    assert by_hour(db, usage) == {0: 2 * 3000, 1: 2 * 3200, 2: 2 * 60}


def poll_for_days(slurm, rig, days, cluster="lab"):
    for step in range(4 * days):
        at = T0 + step * DAY // 4
        ended = job(
            step + 2, job_state=["COMPLETED"], submit_time=at - 99, start_time=at - 90, end_time=at - 30
        )
        slurm.show(jobs=[job(1), ended], cluster=cluster)
        rig.poll(at)
    return at


@on_every_server
def test_retention_keeps_the_rollups_and_other_clusters(db, slurm, rig, monkeypatch):
    monkeypatch.setattr("monster.store.retention.server_time", lambda bulk: rig.now)
    rig.restart(interval=DAY // 4)
    poll_for_days(slurm, rig, 1, "other")
    last = poll_for_days(slurm, rig, 20)
    before = rollups(db)
    oldest = "SELECT min(time) FROM node_samples WHERE cluster = %s"
    assert epoch(db.value(oldest, "lab")) == T0
    compress(db)
    prune(rig.writer.session, "lab", 60, 5)
    assert 5 * DAY <= last - epoch(db.value(oldest, "lab")) < 6 * DAY
    assert 20 <= db.value("SELECT count(*) FROM jobs WHERE cluster = 'lab' AND state = 'COMPLETED'") <= 24
    assert db.value("SELECT count(*) FROM allocations WHERE cluster = 'lab' AND end_time IS NULL") == 1
    assert epoch(db.value(oldest, "other")) == T0
    assert rollups(db) == before
    # A frozen hour is not recomputed from the little that comes late.
    rig.poll_late(T0 + DAY)
    assert rollups(db) == before
    prune(rig.writer.session, "other", 60, 1)
    assert rollups(db) == before


def compress(db):
    if db.value("SELECT current_setting('timescaledb.license', true)") == "timescale":
        chunk = "format('%I.%I', chunk_schema, chunk_name)::regclass"
        for name in db.column(f"SELECT {chunk}::text FROM timescaledb_information.chunks"):
            # The server's own policy may get there first.
            with contextlib.suppress(psycopg.errors.DuplicateObject):
                db.rows("SELECT compress_chunk(%s::regclass)", name)


@pytest.mark.parametrize("db", ["community"], indirect=True)
def test_compression_is_on_and_changes_no_answer(db):
    with collecting(db, eventful(8)) as rig:
        for time in range(START, START + 1200, 60):
            rig.poll(time)
        policies = "SELECT count(*) FROM timescaledb_information.jobs WHERE proc_name = 'policy_compression'"
        assert (
            db.value(policies) == db.value("SELECT count(*) FROM timescaledb_information.hypertables") == 11
        )
        before = stored_history(db), rollups(db)
        compress(db)
        assert db.value("SELECT bool_and(is_compressed) FROM timescaledb_information.chunks")
        assert (stored_history(db), rollups(db)) == before
        rig.restart()
        assert rig.poll(START + 1200).error is None


@on_both_servers
@pytest.mark.empty_db
def test_hours_that_release_0_1_rolled_up_are_made_again_with_their_shards(db, command):
    with psycopg.connect(db.url) as connection:
        connection.execute(kept("0.1", "database.sql"))
    assert command("db", "migrate", "--database-url", db.url).status == 0
    # Every card of the simulator that lends shards has four.
    held = """
        SELECT sum((a.gpus + a.shards / 4.0) * date_part('epoch', coalesce(end_time, jobs_seen) - start_time))
        FROM allocations a JOIN history_bounds USING (cluster) WHERE cluster = 'demo'"""
    used = "SELECT 3600 * sum(gpu_hours) FROM hourly_usage WHERE cluster = 'demo'"
    assert db.value("SELECT count(*) FROM allocations WHERE cluster = 'demo' AND shards > 0")
    assert db.value(used) == pytest.approx(db.value(held))
    with contextlib.closing(Session(Database(db.url))) as session:
        roll_up(session, "demo", 60)
    assert db.value(used) == pytest.approx(db.value(held))
