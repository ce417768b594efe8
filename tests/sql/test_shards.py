"""A shard counts as its part of a card. Times are hours after T0."""

import math

import pytest

from monster.store.rollups import roll_up
from tests.harness import moment
from tests.replay import T0, job, node, pending

HOUR = 3600
PERIOD = moment(T0 - 24 * HOUR), moment(T0 + 24 * HOUR)
MIXED = "gpu:a100:2(S:0),gpu:t4:2(S:1)"


def gpu_hours(db, function, columns="gpu_model, gpu_hours"):
    return db.rows(f"SELECT {columns} FROM {function}(%s, %s) ORDER BY 1", *PERIOD)


def poll_a_job_of_two_hours(slurm, rig, gres, detail):
    """It has two shards, and waited for an hour."""
    rig.restart(interval=HOUR)
    fields = {
        "submit_time": T0,
        "eligible_time": T0,
        "start_time": T0 + HOUR,
        "tres_alloc_str": "cpu=2,mem=1000M,node=1,gres/shard=2",
        "gres_detail": [detail],
    }
    ended = job(1, **fields, job_state=["COMPLETED"], end_time=T0 + 3 * HOUR)
    for hour, jobs in enumerate([[], [job(1, **fields)], [job(1, **fields)], [ended], []]):
        slurm.show(nodes=[node("n1", gres=gres)], jobs=jobs)
        rig.poll(T0 + hour * HOUR)


@pytest.mark.parametrize(
    ("gres", "detail", "model", "cards"),
    [
        ("gpu:l40s:4(S:0-1),shard:16(S:0-1)", "shard:2(2/4,0/4,0/4,0/4)", "l40s", 2 / 4),
        ("gpu:2,shard:16", "shard:2(2/8,0/8)", None, 2 / 8),
        (f"{MIXED},shard:t4:10(S:1)", "shard:t4:2(0/0,0/0,2/5,0/5)", "t4", 2 / 5),
        (f"{MIXED},shard:a100:16,shard:t4:4", "shard:a100:2(0/8,2/8,0/2,0/2)", "a100", 2 / 8),
        (f"{MIXED},shard:16", "shard:2(0/4,0/4,0/4,2/4)", "t4", 2 / 4),
    ],
)
def test_a_shard_is_its_part_of_a_card(db, slurm, rig, gres, detail, model, cards):
    poll_a_job_of_two_hours(slurm, rig, gres, detail)
    for function in ("usage_hours", "allocations_during"):
        assert gpu_hours(db, function) == [(model, pytest.approx(2 * cards))]
    assert gpu_hours(db, "outcomes", "gpu_hours, shard_hours") == [(pytest.approx(2 * cards), 4)]
    demand = """SELECT gpu_model, sum(running_gpus), sum(waiting_gpus)
        FROM demand(%s, %s, unit => 'hour') GROUP BY 1"""
    assert db.rows(demand, *PERIOD) == [(model, pytest.approx(2 * cards), pytest.approx(cards))]


def test_only_the_cards_that_lend_shards_are_divided(db, slurm, rig):
    poll_a_job_of_two_hours(slurm, rig, "gpu:t4:4,shard:8", "shard:2(2/8,0/0,0/0,0/0)")
    db.rows("UPDATE monster_data.node_configs SET shard_gpus = 1")
    assert gpu_hours(db, "allocations_during") == [("t4", 2 * 2 / 8)]


def test_a_pending_job_waits_for_a_part_of_its_partitions_cards(db, slurm, rig):
    rig.restart(interval=HOUR)
    nodes = [node("n1", gres="gpu:t4:1,shard:4"), node("n2", gres="gpu:a100:1,shard:8", partitions=["big"])]
    asked = {"partition": "big", "eligible_time": T0, "tres_req_str": "cpu=1,node=1,gres/shard=2"}
    slurm.show(nodes=nodes, jobs=[pending(1, **asked)])
    for hour in range(2):
        rig.poll(T0 + hour * HOUR)
    assert gpu_hours(db, "demand", "gpu_model, waiting_gpus") == [("a100", 2 / 8)]


@pytest.mark.parametrize("node_list", ["n1", ""])
def test_imported_shards_are_unknown_until_a_poll_sizes_them(db, slurm, rig, command, tmp_path, node_list):
    times = "2026-05-01T10:00:00|2026-05-01T10:00:00|2026-05-01T12:00:00"
    (file := tmp_path / "sacct.txt").write_text(
        "JobID|State|Submit|Start|End|NodeList|AllocTRES\n"
        f"1|COMPLETED|{times}|{node_list}|cpu=1,node=1,gres/shard=3\n"
        f"2|COMPLETED|{times}|n1|cpu=4,node=1\n"
    )
    assert (
        command("import", file, "--cluster", "lab", "--timezone", "UTC", "--database-url", db.url).status == 0
    )
    usage = "SELECT cpu_hours, gpu_model, gpu_hours FROM usage_hours('2026-05-01', '2026-05-02') ORDER BY 1"
    outcomes = "SELECT gpu_hours, shard_hours FROM outcomes('2026-05-01', '2026-05-02') WHERE shard_hours > 0"
    assert db.rows(usage) == [(2, None, None), (8, None, 0)]
    assert db.row(outcomes) == (None, 6)
    slurm.show(nodes=[node("n1", gres="gpu:t4:2,shard:8")])
    rig.now = T0
    rig.writer.write(rig.poller.poll())
    for _ in ("from the detail", "from the rollups"):
        assert db.rows(usage) == [(2, "t4", 2 * 3 / 4), (8, None, 0)]
        assert db.row(outcomes) == (2 * 3 / 4, 6)
        roll_up(rig.writer.session, "lab", math.inf)
