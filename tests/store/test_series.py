"""A series that is declared in one place is chunked, rolled up, pruned, copied and dropped."""

import contextlib
import math

import psycopg
import pytest

from monster.records import Poll, Record
from monster.store import series
from monster.store.clusters import copy_clusters, drop_cluster
from monster.store.database import Database
from monster.store.poll_log import LoggedWriter
from monster.store.pruning import prune, roll_up_and_prune
from monster.store.series import Chunking, Series
from monster.store.series_writer import write_records
from monster.store.session import Session
from tests.harness import epoch, moment, new_database
from tests.labs import on_both_servers
from tests.report.site import DAY, MONDAY
from tests.store.test_upgrades import program  # noqa: F401

pytestmark = pytest.mark.empty_db

HOUR = 3600


class Rainfall(Record, frozen=True):
    gauge: str
    mm: float


RAIN = Series(
    "rain", follows="gauges", record=Rainfall, chunking=Chunking(1, "cluster_id, gauge"), rollups=("rain",)
)
MIGRATION = """
    CREATE TABLE monster_data.rain (time timestamptz NOT NULL, cluster_id integer, gauge text, mm float8);
    CREATE TABLE monster_data.hourly_rain (cluster_id integer, hour timestamptz, mm float8)"""
ROLLUP = """
    CREATE OR REPLACE FUNCTION monster_data.rain_by_hour(cluster int, since timestamptz, until timestamptz)
    RETURNS SETOF monster_data.hourly_rain LANGUAGE sql STABLE AS $$
        SELECT cluster, monster_data.hour(time), sum(mm) FROM monster_data.rain
        WHERE cluster_id = cluster AND time >= since AND time < until GROUP BY 2
    $$"""
STORED = "SELECT sum(mm) FROM monster_data.hourly_rain"


def store(bulk, cluster_id, poll):
    write_records(bulk, RAIN, cluster_id, poll.time, [Rainfall("roof", 1.0), Rainfall("yard", 2.0)])


def measure(session, times):
    """Each poll finds 3 mm."""
    polls = [Poll(time=time, interval_seconds=6 * HOUR, address="", cluster="lab") for time in times]
    LoggedWriter(session, "gauges", store).write(*polls)


def look_after(session, days=None):
    roll_up_and_prune(session, "lab", math.inf, days, "gauges")


def total(db):
    query = "SELECT sum(mm) FROM monster_data.rollup_hours(NULL::monster_data.hourly_rain, %s, %s)"
    return db.value(query, moment(MONDAY), moment(MONDAY + 99 * DAY))


def first(db, table):
    return epoch(db.value(f"SELECT min(time) FROM monster_data.{table}"))


@pytest.fixture
def session(db, program, monkeypatch):  # noqa: F811
    """Has ten days of rain, in 41 polls."""
    monkeypatch.setattr(series, "SERIES", [*series.SERIES, RAIN])
    program(ROLLUP, migration=MIGRATION)
    with contextlib.closing(Session(Database(db.url))) as opened:
        measure(opened, range(MONDAY, MONDAY + 10 * DAY + 1, 6 * HOUR))
        yield opened


@pytest.mark.lab
@pytest.mark.parametrize("db", ["timescaledb"], indirect=True)
def test_it_is_chunked_and_its_emptied_chunks_go(db, session):
    chunks = "SELECT count(*) FROM timescaledb_information.chunks WHERE hypertable_name = 'rain'"
    assert db.value(chunks) == 11
    look_after(session, days=3)
    assert db.value(chunks) == 4


def test_it_is_rolled_up_by_its_own_mark_and_again_after_a_late_poll(db, session):
    assert (db.value(STORED), total(db)) == (None, 3 * 41)
    look_after(session)
    assert (db.value(STORED), total(db)) == (3 * 40, 3 * 41)
    measure(session, [MONDAY + 12 * DAY])
    look_after(session)
    measure(session, [MONDAY + 11 * DAY])
    assert total(db) == 3 * 43
    look_after(session)
    assert (db.value(STORED), total(db)) == (3 * 42, 3 * 43)


@on_both_servers
def test_it_is_pruned_with_its_polls_and_its_rollup_stays(db, session):
    look_after(session, days=3)
    assert first(db, "rain") == first(db, "source_polls") == MONDAY + 7 * DAY
    assert total(db) == 3 * 41
    # A frozen hour is not made again from the little that comes late.
    measure(session, [MONDAY + HOUR])
    look_after(session, days=3)
    assert total(db) == 3 * 41


def test_a_poll_that_jumps_ahead_prunes_nothing(db, session):
    measure(session, [MONDAY + 200 * DAY])
    look_after(session, days=30)
    assert first(db, "rain") == MONDAY


def test_pruning_slurms_series_leaves_it_alone(db, session, slurm, rig):
    slurm.show(jobs=[])
    rig.restart(interval=DAY)
    for day in range(11):
        rig.poll(MONDAY + day * DAY)
    prune(rig.writer.session, "lab", math.inf, 3)
    assert first(db, "polls") == MONDAY + 7 * DAY
    assert first(db, "rain") == first(db, "source_polls") == MONDAY


def test_its_upkeep_does_not_wait_for_an_import(db, session):
    with psycopg.connect(db.url) as importing, contextlib.closing(Session(Database(db.url), 10)) as hasty:
        hasty.open()
        importing.execute("SELECT FROM monster_data.clusters FOR UPDATE")
        look_after(hasty, days=3)
    assert first(db, "rain") == MONDAY + 7 * DAY


@on_both_servers
def test_it_is_copied_and_dropped_with_its_cluster(db, session):
    look_after(session, days=3)
    with (
        new_database(db.url) as target,
        psycopg.connect(db.url, autocommit=True) as source,
        contextlib.closing(Session(Database(target.url))) as copying,
    ):
        copy_clusters(source, copying, lambda *_: None)
        assert (first(target, "rain"), total(target)) == (MONDAY + 7 * DAY, 3 * 41)
    drop_cluster(session, "lab")
    assert (first(db, "rain"), db.value(STORED)) == (None, None)
