"""What the sources of one cluster may and may not do to each other."""

import contextlib
import time

from tests.faults.driven import NO_DATABASE, Driven
from tests.faults.test_accounting_gaps import Slurmdbd
from tests.harness import Rig, epoch
from tests.metrics.scraping import kept
from tests.replay import T0, Replay, job, node

DAY = 86_400


def serve(slurmdbd, now, jobs=()):
    slurmdbd.serve(list(jobs), now)
    slurmdbd.slurm["shares"] = kept("fair_tree/shares-42.json")


def test_nothing_is_stored_of_a_refused_namesake_even_after_a_failed_poll(db, slurm, rig):
    serve(Slurmdbd(slurm), T0, [job(1)])
    rig.tick(T0)
    rig.tick(T0 + 60)
    rig.close()
    with Replay() as elsewhere, contextlib.closing(Rig(db, elsewhere.url)) as namesake:
        slurmdbd = Slurmdbd(elsewhere)
        slurmdbd.add(777, T0 + 55)
        serve(slurmdbd, T0 + 120)
        elsewhere["nodes"] = {**elsewhere["nodes"], "nodes": [node("x1"), node("x2")]}
        assert "--cluster" in namesake.tick(T0 + 120)
        elsewhere["nodes"] = 500, b"busy"
        for source in ("slurm", "accounting", "shares"):
            namesake.tick(T0 + 180, source)
    assert db.column("SELECT job_id FROM jobs") == [1]
    assert db.rows("SELECT * FROM fair_shares") == []


def test_a_source_that_alone_saw_the_clock_jump_moves_its_own_polls_back(db, slurm, rig):
    slurmdbd = Slurmdbd(slurm)
    for seconds, error in ((0, 0), (300, DAY), (600, 0), (900, 0)):
        serve(slurmdbd, T0 + seconds)
        rig.tick(T0 + seconds)
        rig.tick(T0 + seconds + 30 + error, "shares")
    for rows in ("source_polls WHERE source = 'shares'", "fair_shares"):
        times = db.column(f"SELECT DISTINCT time FROM {rows} ORDER BY 1")
        assert [epoch(each) - T0 for each in times] == [30, 330, 630, 930]


def test_every_lost_poll_of_a_minor_source_is_reported(db, slurm, rig):
    serve(Slurmdbd(slurm), T0)
    rig.tick(T0)
    shares = rig.collector.workers["shares"]
    shares.session.abort()
    shares.spool.limit_bytes = 0
    for seconds in (300, 600):
        assert "THIS POLL IS LOST" in rig.tick(T0 + seconds, "shares")


def test_doctor_does_not_blame_the_collector_for_a_source_that_is_no_longer_offered(db, slurm, rig, command):
    now, slurmdbd = int(time.time()), Slurmdbd(slurm)
    serve(slurmdbd, now - 3000)
    rig.tick(now - 3000)
    rig.tick(now - 3000, "shares")
    slurmdbd.serve([], now)
    rig.tick(now)
    lines = command("doctor", "--slurm-url", slurm.url, "--database-url", db.url).out.splitlines()
    (line,) = (each for each in lines if "shares poll" in each)
    assert line.startswith("ok")
    assert "The collector runs" in line


def test_shares_that_a_namesake_spooled_during_an_outage_are_not_stored(db, slurm, rig, tmp_path):
    serve(Slurmdbd(slurm), T0, [job(1)])
    rig.tick(T0)
    rig.close()
    with Replay() as elsewhere:
        serve(Slurmdbd(elsewhere), T0 + 60)
        elsewhere["nodes"] = {**elsewhere["nodes"], "nodes": [node("x1"), node("x2")]}
        for url, name, now in ((NO_DATABASE, None, T0 + 60), (db.url, "other", T0 + 360)):
            with contextlib.closing(Driven(url, elsewhere.url, data_dir=tmp_path, cluster=name)) as namesake:
                namesake.tick(now)
                namesake.tick(now, "shares")
    assert db.column("SELECT DISTINCT cluster FROM fair_shares") == ["other"]
