"""Real collectors are killed, stopped and doubled."""

import itertools
import os
import random
import signal
import time

import psycopg
import pytest

from monster.demo.server import serve
from tests.demo.scenarios import START, eventful
from tests.faults.conftest import eventually
from tests.faults.driven import Driven, DrivenProcess
from tests.harness import epoch, monster
from tests.replay import T0, Replay, job, node
from tests.simulated import collecting, stored_history

WAITING = (
    "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
)


def polls(db, condition="ok"):
    return [epoch(time) for time in db.column(f"SELECT time FROM polls WHERE {condition} ORDER BY 1")]


def test_kill_9_in_the_middle_of_a_migration(db, slurm, start_collector):
    slurm.show()
    with psycopg.connect(db.url) as blocker:
        # The migration's last steps need this name.
        blocker.execute("CREATE SCHEMA slurm")
        collector = start_collector(db.url, "--slurm-url", slurm.url)
        eventually(lambda: db.value(WAITING))
        collector.kill()
        blocker.rollback()
    assert db.value("SELECT to_regnamespace('monster_data')") is None
    assert monster("collect", "--once", "--slurm-url", slurm.url, "--database-url", db.url).returncode == 0


def test_kill_9_at_any_moment_of_a_replay(server, db, tmp_path):
    times, chance = range(START, START + 100 * 60, 60), random.Random(1)
    with collecting(db, eventful(10)) as rig:
        for at in times:
            rig.poll(at)
    server.crash()
    now = START
    with serve(eventful(10), clock=lambda: now) as slurm:
        settings = {"database_url": server.url, "url": slurm.url, "data_dir": tmp_path, "cluster": "demo"}
        driven = Driven(**settings)
        for now in times:
            driven.tick(now)
        driven.close()
        server.start()
        counts = []
        for _ in range(8):
            process = DrivenProcess(**settings)
            process.begin(now)
            time.sleep(chance.uniform(0.05, 0.35))
            process.kill()
            counts.append(server.value("SELECT count(*) FROM polls"))
            assert server.value("SELECT count(DISTINCT time) FROM node_samples") >= counts[-1]
        eventually(lambda: not server.collector_backends())
        driven = Driven(**settings)
        driven.tick(now)
        driven.close()
    assert counts == sorted(counts)
    assert counts[0] < len(times)
    assert polls(server) == list(times)
    assert stored_history(server) == stored_history(db)


def stop(collector):
    collector.send_signal(signal.SIGTERM)
    # Far less than the requests' and transactions' own limits.
    assert collector.wait(15) == 0


def test_sigterm_while_slurm_hangs(db, slurm, start_collector):
    slurm.show()
    slurm["jobs"] = lambda _: time.sleep(60)
    collector = start_collector(db.url, "--slurm-url", slurm.url)
    eventually(lambda: any(path.endswith("/jobs") for path, _ in slurm.requests))
    stop(collector)
    assert polls(db, "true") == []


def test_sigterm_while_a_write_waits_keeps_that_poll(db, slurm, start_collector):
    slurm.show()
    collector = start_collector(db.url, "--slurm-url", slurm.url)
    eventually(lambda: polls(db))
    with psycopg.connect(db.url) as blocker:
        blocker.execute("LOCK monster_data.samples")
        eventually(lambda: db.value(WAITING))
        stored = len(polls(db))
        stop(collector)
    assert "waits in" in collector.log()
    start_collector(db.url, "--slurm-url", slurm.url)
    eventually(lambda: "replayed polls from the spool" in collector.log() and len(polls(db)) > stored + 1)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_second_collector_stands_by_and_takes_over(db, start_collector, fate):
    with Replay() as one, Replay() as two:
        one.show(jobs=[job(1)])
        two.show(jobs=[job(1)])
        first = start_collector(db.url, "--slurm-url", one.url, "--cluster=lab", interval=2)
        eventually(lambda: polls(db))
        second = start_collector(db.url, "--slurm-url", two.url, "--cluster=lab", interval=2, name="two")
        eventually(lambda: "standing by" in second.log() and len(polls(db)) >= 3)
        assert two.requests == []
        last = eventually(lambda before=len(polls(db)): polls(db)[before:])[-1]  # noqa: B008
        time.sleep(0.3)
        os.kill(first.pid, fate)
        later = eventually(lambda: [at for at in polls(db) if at > last][1:] and polls(db))
        assert max(b - a for a, b in itertools.pairwise(later)) <= 2 * 2
        assert db.value("SELECT count(*) FROM allocations") == 1


def test_the_first_collectors_spool_fills_only_what_the_second_missed(server, slurm, tmp_path):
    def show(minute):
        ended = {
            "job_state": ["COMPLETED"],
            "start_time": T0 + 60 * minute - 20,
            "end_time": T0 + 60 * minute - 10,
        }
        long = job(99, job_state=["FAILED"], end_time=T0 + 70) if minute == 2 else job(99)
        slurm.show(jobs=[job(minute + 1, **ended), *[long] * (minute < 3)])

    first = Driven(server.url, slurm.url, data_dir=tmp_path / "1")
    show(0)
    first.tick(T0)
    server.crash()
    for minute in range(1, 6):
        show(minute)
        first.tick(T0 + 60 * minute)
        if minute == 3:
            first.close()
            first = Driven("host=/nowhere", slurm.url, data_dir=tmp_path / "1")
            server.start()
            second = Driven(server.url, slurm.url, data_dir=tmp_path / "2")
        if minute > 3:
            assert second.tick(T0 + 60 * minute) is None
    assert server.row("SELECT state, estimated FROM jobs WHERE job_id = 99") == ("UNKNOWN", True)
    first = Driven(server.url, slurm.url, data_dir=tmp_path / "1")
    show(6)
    assert (first.tick(T0 + 360), second.tick(T0 + 360), first.collector.standing_by) == (None, None, True)
    first.close()
    second.close()
    assert polls(server) == list(range(T0, T0 + 361, 60))
    assert server.value("SELECT count(*) FROM node_samples") == 2 * 7
    held = (
        "SELECT job_id, extract(epoch FROM sum(end_time - start_time)) FROM allocations GROUP BY 1 ORDER BY 1"
    )
    assert server.rows(held) == [*((job_id, 10) for job_id in range(1, 8)), (99, 120)]
    assert server.row("SELECT state, estimated FROM jobs WHERE job_id = 99") == ("FAILED", False)


def test_a_collector_that_cannot_reach_slurm_gives_way(db, slurm, tmp_path):
    with Replay() as broken:
        for server in (slurm, broken):
            server.show()
        first, second = (
            Driven(db.url, each.url, data_dir=tmp_path, cluster="lab") for each in (broken, slurm)
        )
        for minute in range(8):
            if minute == 2:
                broken["nodes"] = 401, b"Authentication failure"
            first.tick(T0 + 60 * minute)
            second.tick(T0 + 60 * minute)
        assert (first.collector.standing_by, second.collector.standing_by) == (True, False)
        assert [(at - T0) // 60 for at in polls(db)] == [0, 1, 3, 4, 5, 6, 7]
        first.close()
        second.close()


def test_one_clusters_trouble_does_not_delay_another(db, slurm, start_collector, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", "for-neither")
    monkeypatch.setenv("FAST_TOKEN", "for-fast")
    with Replay() as hung:
        hung.show(nodes=[node("h1")])
        hung["nodes"] = lambda _: time.sleep(60)
        slurm.show()
        (tmp_path / "both.toml").write_text(
            f'[[clusters]]\nname = "hung"\nslurm.url = "{hung.url}"\n'
            f'[[clusters]]\nname = "fast"\nslurm = {{ url = "{slurm.url}", token_variable = "FAST_TOKEN" }}\n'
        )
        collector = start_collector(db.url, "--config", tmp_path / "both.toml")
        eventually(lambda: len(polls(db, "cluster = 'fast'")) >= 4)
        assert polls(db, "cluster = 'hung'") == []
        stop(collector)
        sent = [{headers.get("X-SLURM-USER-TOKEN") for _, headers in each.requests} for each in (hung, slurm)]
        assert sent == [{None}, {"for-fast"}]
