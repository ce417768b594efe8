"""What the report cannot know, or what does not add up at first sight, it says."""

import contextlib
import math
from pathlib import Path

import pytest

from monster.cli.app import run
from monster.collect import loading
from monster.store.clusters import copy_clusters
from monster.store.database import Database
from monster.store.pruning import prune
from monster.store.query import reading
from monster.store.session import Session
from tests.replay import T0, job, node
from tests.report.test_page import write
from tests.store.test_retention import runs

CASES = Path(__file__).parents[1] / "data" / "cases"
HOUR = 3600
TIMES = "2026-05-01T10:00:00|2026-05-01T10:00:00|2026-05-01T12:00:00"


def load(db, file):
    assert run(["import", str(file), "--cluster", "x", "--timezone", "UTC", "--database-url", db.url]) == 0


def sentences(db, tmp_path, *flags):
    return " ".join(write(db, tmp_path / "report.html", *flags).text.split())


def test_unknown_waits_are_left_out_of_the_waits(report, db, tmp_path):
    load(db, CASES / "unknown-wait.swf")
    figures = report(db, "--from", "2023-11")
    assert (figures["waits"]["submit_median_seconds"], figures["runs_started"]) == (600, 3)
    assert "Waits and the queue leave out 2 jobs whose wait is not known." in figures["left_out"]
    assert db.column("SELECT submit_wait_seconds FROM waits('2023-11-01') ORDER BY job_id") == [
        None,
        None,
        600,
    ]
    # The second job starts at 00:13 and the third waits from 02:13.
    waiting = "SELECT waiting_cpus FROM demand('2023-11-15', '2023-11-15 03:00', unit => 'hour')"
    assert db.column(waiting) == [None, 0, pytest.approx(8 * 600 / HOUR)]
    assert "the waits are not known" in sentences(
        db, tmp_path, "--from", "2023-11", "--to", "2023-11-15 01:00"
    )


def test_unknown_cpus_are_no_zero_and_make_a_total_a_lower_bound(report, db, tmp_path):
    (file := tmp_path / "sacct.txt").write_text(
        f"JobID|User|State|Submit|Start|End\n1|ann|COMPLETED|{TIMES}\n"
    )
    load(db, file)
    flags = "--from", "2026-05", "--cpu-rate", "2"
    assert db.column("SELECT cpu_hours FROM usage_hours('2026-05-01')") == [None]
    total = report(db, *flags)["usage"]["total"]
    assert (total["cpu_hours"], total["cost"]) == (None, None)
    assert "an unknown number of CPU-hours, at an unknown cost" in sentences(db, tmp_path, *flags)
    file.write_text(f"JobID|User|State|Submit|Start|End|AllocCPUS\n2|ann|COMPLETED|{TIMES}|4\n")
    load(db, file)
    assert "at least 8 CPU-hours, costing at least 16.00" in sentences(db, tmp_path, *flags)


def test_shards_are_charged_and_the_rest_of_their_cards_is_named(report, db, slurm, rig, tmp_path):
    lending = node("n1", gres="gpu:l40s:2,shard:8", gres_used="gpu:l40s:0,shard:1(1/4,0/4)")
    slurm.show(nodes=[lending], jobs=[job(1, start_time=T0, gres_detail=["shard:1(1/4,0/4)"])])
    rig.restart(interval=4 * HOUR)
    for hours in (0, 4, 8):
        rig.poll(T0 + hours * HOUR)
    assert report(db, "--gpu-rate", 3)["usage"]["total"]["cost"] == 8 / 4 * 3
    assert "The difference, about 6 GPU-hours, is the unlent part of those cards" in sentences(db, tmp_path)


def test_oversubscription_is_shown_and_explained(report, db, slurm, rig, tmp_path):
    full = node("n1", state=["ALLOCATED"], alloc_cpus=24)
    slurm.show(nodes=[full], jobs=[job(number, {"n1": 8}, start_time=T0) for number in (1, 2, 3)])
    rig.restart(interval=HOUR)
    for hours in range(3):
        rig.poll(T0 + hours * HOUR)
    text = sentences(db, tmp_path)
    assert "use came to 48 CPU-hours" in text
    assert "more than the 16 CPU-hours that were installed. Jobs held 32 CPU-hours on top" in text
    assert report(db)["hours"][0]["period"]["overallocated_hours"] == 32


@pytest.fixture
def copy_of_site(db, site):
    with contextlib.closing(Session(Database(db.url))) as session, reading(Database(site.url)) as source:
        copy_clusters(source, session, lambda *_: None)
        yield session


@pytest.mark.parametrize("flags", [(), ("--from", "2026-01-05", "--to", "2026-02")])
def test_after_retention_each_figure_is_the_same_or_named_as_left_out(report, db, copy_of_site, flags):
    before = report(db, *flags)
    prune(copy_of_site, "lab", math.inf, 5)
    after = report(db, *flags)
    assert after["reliability"] == before["reliability"]
    (note,) = set(after["left_out"]) - set(before["left_out"])
    assert "leaves out the queue in the demand charts, what jobs asked for and long queues" in note
    for piece in before["demand"]["pieces"]:
        piece["cpus"]["waiting"] = piece["gpus"]["waiting"] = None
    for outlook in before["plan"]["outlooks"]:
        outlook["asked"] = {"gib_per_cpu": None, "cpus_per_gpu": None}
    assert after == before | {name: after[name] for name in ("left_out", "detail_from")}


def test_only_runs_that_were_loaded_into_sealed_hours_are_named_as_left_out(report, db, copy_of_site):
    prune(copy_of_site, "lab", math.inf, 5)
    loading.load(copy_of_site, "lab", runs(2))
    assert not any("loaded" in note for note in report(db, "--from", "2026")["left_out"])
    db.rows("UPDATE monster_data.clusters SET sealed_until = pruned")
    assert any("2 jobs" in note and "loaded" in note for note in report(db, "--from", "2026")["left_out"])
    assert not any("loaded" in note for note in report(db)["left_out"])


def test_outages_that_an_earlier_release_pruned_are_named_as_left_out(report, db, copy_of_site, tmp_path):
    db.rows("UPDATE monster_data.clusters SET pruned = '2026-03-10Z', outages_from = '2026-03-10Z'")
    assert "From 10 Mar 2026 on, nodes were available" in report(db)["findings"]["Reliability"]
    text = sentences(db, tmp_path, "--from", "2026-02", "--to", "2026-03")
    assert "Left out: retention has deleted these outages." in text
