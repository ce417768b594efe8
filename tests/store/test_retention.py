"""What retention deletes, and what still answers afterwards."""

import contextlib
import math
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psycopg
import pytest

from monster.collect import loading
from monster.collect.backfill import backfill
from monster.records import AccountingRow, Run
from monster.store.accounting.changes import Changes
from monster.store.clusters import copy_clusters
from monster.store.database import Database
from monster.store.pruning import prune
from monster.store.rollups import roll_up
from monster.store.session import Session
from tests.harness import moment, new_database
from tests.labs import on_both_servers
from tests.replay import job, node
from tests.report.site import DAY, MONDAY

HOUR = 3600
DAYS = 70
on_timescale = pytest.mark.parametrize(
    "db", [pytest.param("timescaledb", marks=pytest.mark.lab)], indirect=True
)


@pytest.fixture
def polled(db, slurm, rig):
    """A poll at 00:10 of each day but day 20, and a job that ends just before it.

    n1 takes that job with it on days 5 and 21, and is back two days later.
    """
    rig.restart(interval=DAY)
    polls = []
    for day in [*range(20), *range(21, DAYS)]:
        rig.now = MONDAY + day * DAY + 600
        times = {"submit_time": rig.now - 9000, "start_time": rig.now - 7260, "end_time": rig.now - 60}
        state = "NODE_FAIL" if day in (5, 21) else "COMPLETED"
        fault = {"state": ["DOWN"], "reason": f"fan {day}"} if day in (5, 6, 21, 22) else {}
        slurm.show(nodes=[node("n1", **fault), node("n2")], jobs=[job(day + 1, job_state=[state], **times)])
        polls.append(rig.poller.poll())
    rig.writer.write(*polls)
    roll_up(rig.writer.session, "lab", math.inf)
    return rig.writer.session


def runs(count):
    """Each holds one CPU for an hour on day 1."""
    start = MONDAY + DAY
    for number in range(count):
        yield AccountingRow(
            Run(
                1000 + number,
                start,
                "COMPLETED",
                polled=False,
                cpus=1,
                start_time=start,
                end_time=start + HOUR,
            )
        )


def ask(db, function, columns="*", since=0, until=DAYS - 1):
    period = moment(MONDAY + since * DAY), moment(MONDAY + until * DAY)
    return db.rows(f"SELECT {columns} FROM {function}(%s, %s, 'lab')", *period)


def wait_until_done_or_blocked(db, pruning):
    deadline = time.monotonic() + 60
    while not pruning.done() and not db.value("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)"):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def after_each_batch(monkeypatch, midway):
    write = Changes.write
    monkeypatch.setattr(loading, "BATCH_ROWS", 10)
    monkeypatch.setattr(Changes, "write", lambda changes: (write(changes), midway()))


def by_import(db, session, monkeypatch, midway):
    after_each_batch(monkeypatch, midway)
    loading.load(session, "new", runs(100))


def by_backfill(db, session, monkeypatch, midway):
    def ended(since, until):
        return [row for row in runs(100) if since <= row.run.end_time < until]

    after_each_batch(monkeypatch, midway)
    slurmdbd = SimpleNamespace(ended=ended, unfinished=lambda now: [], sees_all_jobs=True, unreadable=())
    backfill(slurmdbd, session, "new", MONDAY + DAY, MONDAY + 2 * DAY, lambda reached: None)


def by_copy(db, session, monkeypatch, midway):
    with new_database(db.url) as other:
        with contextlib.closing(Session(Database(other.url))) as filling:
            loading.load(filling, "new", runs(100))
        with psycopg.connect(other.url, autocommit=True) as source:
            copy_clusters(source, session, lambda table, rows: table == "allocations_closed" and midway())


@on_timescale
@pytest.mark.parametrize("fill", [by_import, by_backfill, by_copy])
def test_pruning_spares_a_new_cluster_that_is_being_filled(db, polled, monkeypatch, fill):
    # Its first step is over, so that the next finds whole chunks to drop.
    prune(polled, "lab", math.inf, DAYS - 10)

    def prune_once():
        if not prunes:
            prunes.append(thread.submit(prune, polled, "lab", math.inf, 3))
            wait_until_done_or_blocked(db, prunes[0])

    prunes = []
    with ThreadPoolExecutor(1) as thread, contextlib.closing(Session(Database(db.url))) as filling:
        fill(db, filling, monkeypatch, prune_once)
        prunes[0].result()
    assert db.value("SELECT count(*) FROM allocations WHERE cluster = 'new'") == 100
    assert db.value("SELECT count(*) FROM allocations WHERE cluster = 'lab'") == 4


@on_timescale
def test_emptied_chunks_go_but_pruning_does_not_wait_for_their_readers(db, polled):
    oldest = "SELECT min(range_end) FROM timescaledb_information.chunks WHERE hypertable_name = %s"
    first = {table: db.value(oldest, table) for table in ("samples", "capacity_totals")}
    with psycopg.connect(db.url) as reader, ThreadPoolExecutor(1) as thread:
        reader.execute("SELECT count(*) FROM monster.node_samples")
        try:
            thread.submit(prune, polled, "lab", math.inf, 30).result(timeout=60)
        finally:
            reader.rollback()
    assert db.value(oldest, "samples") == first["samples"]
    assert db.value(oldest, "capacity_totals") > first["capacity_totals"]
    prune(polled, "lab", math.inf, 29)
    assert db.value(oldest, "samples") > first["samples"]


def test_migrate_rolls_up_a_cluster_that_has_no_collector(db, command):
    with contextlib.closing(Session(Database(db.url))) as session:
        loading.load(session, "lab", runs(5))
    stored = "SELECT sum(cpus) FROM monster_data.hourly_usage"
    assert db.value(stored) is None
    assert command("db", "migrate", "--database-url", db.url).status == 0
    assert db.value(stored) == 5 * HOUR


@on_both_servers
def test_outages_and_gaps_outlive_retention(db, polled):
    def answers():
        functions = ("outages", "availability", "unobserved", "coverage", "node_timeline")
        return [ask(db, function, since=since) for function in functions for since in (0, 6)]

    before = answers()
    # The cut falls within each outage in turn, and then after both.
    for days in (DAYS - 7, DAYS - 22, DAYS - 23, 3):
        prune(polled, "lab", math.inf, days)
        assert answers() == before
    assert db.value("SELECT count(*) FROM jobs") == 4
    assert ask(db, "outages", "reason, hours, estimated, job_ids, lost_cpu_hours") == [
        ("fan 6", 48, False, [6], 4),
        ("fan 22", 48, True, [22], 4),
    ]


def test_pruned_days_that_begin_within_an_hour_still_add_up(db, polled):
    prune(polled, "lab", math.inf, 3)
    # Each job runs from 22:09 to 00:09 UTC, and these days begin at 23:30.
    edges = [moment(MONDAY + day * DAY - 1800) for day in range(1, 5)]
    days = "SELECT sum(cpu_hours) FROM usage_hours(%s, %s)"
    assert [db.value(days, *edges[day : day + 2]) for day in range(3)] == pytest.approx([4, 4, 4])


@pytest.mark.parametrize(
    "function",
    [
        "waits",
        "request_shapes",
        "node_outcomes",
        "node_hours",
        "stranded_gpus",
        "allocations_during",
        "neighbours",
    ],
)
def test_what_needs_the_detail_warns_of_a_pruned_period(db, slurm, rig, function):
    slurm.show(jobs=[job(1, submit_time=MONDAY, start_time=MONDAY)])
    rig.restart(interval=DAY, database={"retention_days": 2})
    for day in range(5):
        rig.poll(MONDAY + day * DAY)
    warnings = []
    with psycopg.connect(db.url) as connection:
        connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        arguments = [1, "lab"] if function == "neighbours" else [moment(MONDAY), moment(MONDAY + DAY)]
        rows = connection.execute(f"SELECT * FROM monster.{function}(%s, %s)", arguments).fetchall()
    # The job still runs, so its allocation is left.
    assert len(rows) == (function == "allocations_during")
    assert ["retention has deleted" in each for each in warnings] == [True]
