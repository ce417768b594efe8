"""A source that is one module gets all else from the collector."""

import contextlib
import json
import os
import threading
from collections.abc import Mapping

import psycopg
import pytest
from msgspec.structs import replace

from monster.collect import polled
from monster.collect.schedule import run_until
from monster.collect.source import Source
from monster.errors import MonsterError
from monster.metrics.exposition import Exporter
from monster.records import Poll
from tests.faults.conftest import eventually
from tests.faults.driven import Driven
from tests.harness import epoch
from tests.replay import T0, job

# What the thermometers show. Without any, they cannot be read.
ROOMS = {}


class Temperatures(Poll, frozen=True, kw_only=True):
    celsius: Mapping[str, float] | None = None


class Thermometers(Source[Temperatures]):
    name = "thermometers"
    poll_type = Temperatures

    @classmethod
    def interval(cls, settings):
        return settings.interval

    def read(self, blank):
        if not ROOMS:
            raise MonsterError("the thermometers do not answer")
        return replace(blank, celsius=dict(ROOMS))

    def store(self, bulk, cluster_id, poll):
        for room, celsius in (poll.celsius or {}).items():
            bulk.connection.execute(
                "INSERT INTO temperatures VALUES (%s, %s, %s)", [poll.time, room, celsius]
            )


@pytest.fixture
def start(server, slurm, tmp_path, monkeypatch):
    """Starts a collector that has the new source in its list."""
    monkeypatch.setattr(polled, "SOURCES", [*polled.SOURCES, Thermometers])
    server.rows("CREATE TABLE public.temperatures (time bigint, room text, celsius float8)")
    slurm.show(jobs=[job(1)])
    ROOMS.clear()
    ROOMS["hall"] = 20.0
    with contextlib.ExitStack() as stack:

        def collector(name="one", **settings):
            driven = Driven(server.url, slurm.url, data_dir=tmp_path / name, cluster="lab", **settings)
            return stack.enter_context(contextlib.closing(driven))

        yield collector


def minutes(db):
    return [(time - T0) // 60 for time in db.column("SELECT time FROM temperatures ORDER BY time")]


def test_it_is_polled_on_the_schedule_beside_a_slurm_that_hangs(start, server, slurm):
    driven, released, stop = start(interval=1), threading.Event(), threading.Event()
    slurm["nodes"] = lambda _: released.wait(60) and None
    schedule = threading.Thread(target=run_until, args=[stop, [driven.collector]])
    schedule.start()
    try:
        eventually(lambda: server.value("SELECT count(*) FROM temperatures") >= 3)
        assert server.value("SELECT count(*) FROM polls") == 0
    finally:
        stop.set()
        schedule.join()
        released.set()


def test_its_polls_wait_in_the_spool_and_are_stored_once(start, server):
    driven = start()
    for minute in range(6):
        if minute == 1:
            server.crash()
        if minute == 3:
            driven.restart(data_dir=driven.settings.data_dir, cluster="lab")
        if minute == 5:
            server.start()
        ROOMS["hall"] = 20 + minute // 2
        error = driven.tick(T0 + 60 * minute, "thermometers")
        assert "waits in" in error if 1 <= minute < 5 else error is None
    assert minutes(server) == list(range(6))
    assert server.column("SELECT celsius FROM temperatures ORDER BY time") == [20, 20, 21, 21, 22, 22]
    worker = driven.collector.workers["thermometers"]
    assert [receipt.outcome for receipt in worker.writer.write(worker.latest)] == ["late"]
    assert minutes(server) == list(range(6))


def test_it_cannot_crowd_slurm_out_of_the_spool(start, server):
    driven = start(spool_limit_mib=1)
    server.crash()
    for minute in range(40):
        ROOMS[os.urandom(15_000).hex()] = 0
        error = driven.tick(T0 + 60 * minute, "thermometers")
    assert "LOST" in error
    assert "waits in" in driven.tick(T0)


def test_a_standby_takes_it_over_alone(start, server):
    one, two = start("one"), start("two")
    for minute in range(2):
        for driven in (one, two):
            assert driven.tick(T0 + 60 * minute) is driven.tick(T0 + 60 * minute, "thermometers") is None
    assert minutes(server) == [0, 1]
    one.collector.workers["thermometers"].session.close()
    locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'"
    eventually(lambda: server.value(locks) == 1)
    assert two.tick(T0 + 120, "thermometers") is None
    assert minutes(server) == [0, 1, 2]
    assert two.collector.slurm.health.standing_by


def test_it_does_not_wait_for_an_import(start, server):
    driven = start()
    driven.tick(T0)
    with psycopg.connect(server.url) as importing:
        importing.execute("UPDATE monster_data.clusters SET revision = revision + 1")
        assert driven.tick(T0, "thermometers") is None
    assert minutes(server) == [0]


def test_its_failures_show_in_the_gaps_the_metrics_and_doctor(start, server, slurm, command):
    driven = start()

    def finding():
        done = command("doctor", "--format", "json", "--slurm-url", slurm.url, "--database-url", server.url)
        (found,) = [each for each in json.loads(done.out) if "thermometers" in each["check"]]
        return found["status"], found["detail"]

    driven.tick(T0 - 300, "thermometers")
    ROOMS.clear()
    assert driven.tick(T0 - 240, "thermometers") == "the thermometers do not answer"
    scrape = Exporter([driven.collector], labelled=False).text().decode()
    assert 'monster_source_up{source="thermometers"} 0.0' in scrape
    assert 'monster_source_failed_polls_total{source="thermometers"} 1.0' in scrape
    status, detail = finding()
    assert (status, "do not answer" in detail) == ("failed", True)
    ROOMS["hall"] = 20.0
    driven.tick(T0, "thermometers")
    gap = server.row("SELECT * FROM source_gaps")
    assert (gap.source, epoch(gap.start_time), epoch(gap.end_time)) == ("thermometers", T0 - 240, T0)
    assert gap.error == "the thermometers do not answer"
