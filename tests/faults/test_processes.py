"""Real collectors are killed, stopped and doubled."""

import contextlib
import os
import signal
import sqlite3
import time

import psycopg
import pytest

from monster.demo.server import serve
from tests.demo.scenarios import START
from tests.faults.conftest import collector_backends, eventually, minutes, wait_until_blocked, wait_until_gone
from tests.faults.driven import FULL_REPLIES, NO_DATABASE, Driven, DrivenProcess, small_cluster
from tests.harness import epoch, slurm_spool
from tests.replay import T0, Replay, job, node
from tests.simulated import collecting, stored_history

pytestmark = pytest.mark.empty_db


def polls(db, condition="ok"):
    return [epoch(time) for time in db.column(f"SELECT time FROM polls WHERE {condition} ORDER BY 1")]


def test_kill_9_in_the_middle_of_a_migration(db, slurm, start_collector, tmp_path):
    slurm.show()
    with psycopg.connect(db.url) as blocker:
        # The migration's last steps need this name.
        blocker.execute("CREATE SCHEMA slurm")
        collector = start_collector(db.url, "--slurm-url", slurm.url, interval=3600)
        wait_until_blocked(db)
        collector.kill()
        collector.wait()
        blocker.rollback()
    assert db.value("SELECT to_regnamespace('monster_data')") is None
    with contextlib.closing(Driven(db.url, slurm.url, data_dir=tmp_path)) as driven:
        assert driven.tick(T0) is None


def test_kill_9_on_either_side_of_a_replays_commit(server, db, tmp_path):
    times = range(START, START + 33 * 60, 60)
    with collecting(db, small_cluster(10), slurm=FULL_REPLIES) as rig:
        for at in times:
            rig.poll(at)
    with serve(small_cluster(10), clock=lambda: driven.now) as slurm:
        settings = {"url": slurm.url, "data_dir": tmp_path, "cluster": "demo"}
        with contextlib.closing(Driven(NO_DATABASE, **settings)) as driven:
            for at in times:
                driven.tick(at)
        for commits in (False, True):
            process = DrivenProcess(database_url=server.url, **settings)
            with (
                psycopg.connect(server.url) as blocker,
                contextlib.closing(sqlite3.connect(slurm_spool(tmp_path).path)) as spool,
            ):
                blocker.execute("LOCK monster_data.listed_jobs IN SHARE MODE")
                process.begin(times[-1])
                wait_until_blocked(server)
                if commits:
                    # It can store the first chain, but not strike it from the spool.
                    spool.execute("BEGIN IMMEDIATE")
                    blocker.rollback()
                    eventually(lambda: polls(server))
                process.kill()
            wait_until_gone(server)
            assert polls(server) == list(times[: 30 * commits])
            assert server.value("SELECT count(DISTINCT time) FROM node_samples") == 30 * commits
        with contextlib.closing(Driven(server.url, **settings)) as last:
            last.tick(times[-1])
    assert polls(server) == list(times)
    assert stored_history(server) == stored_history(db)


def stop(collector):
    collector.send_signal(signal.SIGTERM)
    # Far less than the requests' and transactions' own limits.
    assert collector.wait(20) == 0


def test_sigterm_while_slurm_hangs(db, slurm, start_collector):
    slurm.show()
    slurm["jobs"] = lambda _: time.sleep(600)
    collector = start_collector(db.url, "--slurm-url", slurm.url)
    eventually(lambda: any(path.endswith("/jobs") for path, _ in slurm.requests))
    stop(collector)
    assert polls(db, "true") == []


def test_sigterm_while_a_write_waits_keeps_that_poll(db, slurm, start_collector, tmp_path):
    slurm.show()
    later = Driven(db.url, slurm.url, data_dir=tmp_path / "one")
    with contextlib.closing(later), psycopg.connect(db.url) as blocker:
        blocker.execute("LOCK monster_data.samples")
        collector = start_collector(db.url, "--slurm-url", slurm.url, interval=3600)
        wait_until_blocked(db)
        stop(collector)
        assert ("waits in" in collector.log(), "holds a lock" in collector.log()) == (True, False)
        blocker.rollback()
        eventually(lambda: len(collector_backends(db)) == 1)
        assert later.tick(int(time.time()) + 60) is None
    assert len(polls(db)) == 2


@pytest.mark.parametrize(("hangs", "stored"), [(False, [0, 1, 2, 3, 4]), (True, [0, 1, 3, 4])])
def test_a_second_collector_stands_by_and_takes_over(db, slurm, tmp_path, hangs, stored):
    slurm.show(jobs=[job(1)])
    settings = {"database_url": db.url, "url": slurm.url, "data_dir": tmp_path, "cluster": "lab"}
    with contextlib.ExitStack() as stack:
        stack.callback((first := DrivenProcess(**settings)).kill)
        assert first.tick(T0) is None
        (backend,) = collector_backends(db)
        stack.callback((second := Driven(**settings)).close)
        slurm.requests.clear()
        assert (second.tick(T0), second.collector.slurm.health.standing_by, slurm.requests) == (
            None,
            True,
            [],
        )
        assert (first.tick(T0 + 60), second.tick(T0 + 60)) == (None, None)
        os.kill(first.process.pid, signal.SIGSTOP if hangs else signal.SIGKILL)
        eventually(lambda: hangs or backend not in collector_backends(db))
        assert [second.tick(T0 + 60 * minute) for minute in (2, 3, 4)] == [None] * 3
    assert minutes(db, "ok") == stored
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
            first = Driven(NO_DATABASE, slurm.url, data_dir=tmp_path / "1")
            server.start()
            second = Driven(server.url, slurm.url, data_dir=tmp_path / "2")
        if minute > 3:
            assert second.tick(T0 + 60 * minute) is None
    assert server.row("SELECT state, estimated FROM jobs WHERE job_id = 99") == ("UNKNOWN", True)
    first = Driven(server.url, slurm.url, data_dir=tmp_path / "1")
    show(6)
    assert (first.tick(T0 + 360), second.tick(T0 + 360), first.collector.slurm.health.standing_by) == (
        None,
        None,
        True,
    )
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
        assert (first.collector.slurm.health.standing_by, second.collector.slurm.health.standing_by) == (
            True,
            False,
        )
        assert minutes(db, "ok") == [0, 1, 3, 4, 5, 6, 7]
        first.close()
        second.close()


def test_one_clusters_trouble_does_not_delay_another(db, slurm, start_collector, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JWT", "for-neither")
    monkeypatch.setenv("FAST_TOKEN", "for-fast")
    with Replay() as hung:
        hung.show(nodes=[node("h1")])
        hung["nodes"] = lambda _: time.sleep(600)
        slurm.show()
        (tmp_path / "both.toml").write_text(
            f'[[clusters]]\nname = "hung"\nslurm.url = "{hung.url}"\n'
            f'[[clusters]]\nname = "fast"\nslurm = {{ url = "{slurm.url}", token_variable = "FAST_TOKEN" }}\n'
        )
        collector = start_collector(db.url, "--config", tmp_path / "both.toml")
        eventually(lambda: len(polls(db, "cluster = 'fast'")) >= 2 and hung.requests)
        assert polls(db, "cluster = 'hung'") == []
        stop(collector)
        sent = [{headers.get("X-SLURM-USER-TOKEN") for _, headers in each.requests} for each in (hung, slurm)]
        assert sent == [{None}, {"for-fast"}]
