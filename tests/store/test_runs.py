"""A job's life, as the polls show it and as it must be stored. Times are seconds after T0."""

import pytest

from tests.harness import epoch
from tests.replay import T0, job, node, pending

GPU_NODES = [node(name, gres="gpu:a100:4") for name in ("n1", "n2")]


def since(time):
    return None if time is None else epoch(time) - T0


@pytest.fixture(params=[False, True], ids=["one process", "restarted"])
def see(request, slurm, rig):
    def poll(at, *jobs, nodes=None):
        if request.param:
            rig.restart()
        slurm.show(jobs=jobs, nodes=nodes)
        assert rig.poll(T0 + at).error is None

    return poll


def held(db, columns="node, cpus"):
    rows = db.rows(
        f"SELECT {columns}, estimated, start_time, end_time FROM allocations ORDER BY start_time, node"
    )
    return [(*row[:-2], since(row.start_time), since(row.end_time)) for row in rows]


def runs(db):
    rows = db.rows("SELECT * FROM jobs ORDER BY job_id, submit_time")
    return [(row.state, since(row.start_time), since(row.end_time), row.estimated) for row in rows]


def done(job_id, at, on=None, state="COMPLETED", **fields):
    return job(job_id, on, job_state=state.split("+"), end_time=T0 + at, **fields)


def test_forecasts_are_not_stored(db, see):
    see(0, pending(1, start_time=T0 + 500, end_time=T0 + 900), job(2))
    assert runs(db) == [("PENDING", None, None, False), ("RUNNING", -50, None, False)]
    assert db.column("SELECT exit_code FROM jobs") == [None, None]


def test_a_job_cancelled_while_pending_never_started(db, see):
    see(0, pending(1))
    see(60, pending(1, job_state=["CANCELLED"], start_time=T0 + 30, end_time=T0 + 30))
    assert runs(db) == [("CANCELLED", None, 30, False)]
    assert held(db) == []


def test_pending_reasons_are_intervals(db, see):
    see(0)
    see(60, pending(1, submit_time=T0 + 20, state_reason="Priority"))
    see(120, pending(1, submit_time=T0 + 20, state_reason="Resources", priority=7))
    see(180, job(1, submit_time=T0 + 20, start_time=T0 + 150, priority=9))
    rows = db.rows("SELECT * FROM pending_reasons ORDER BY start_time")
    waits = [(row.reason, since(row.start_time), since(row.end_time)) for row in rows]
    assert waits == [("Priority", 20, 120), ("Resources", 120, 150)]


def test_the_last_priority_outlives_the_queue(db, see):
    see(0, pending(1, priority=5))
    see(60, pending(1, priority=4_000_000_000))
    assert db.value("SELECT priority FROM jobs") == 4_000_000_000
    see(120)
    assert db.value("SELECT priority FROM jobs") == 4_000_000_000


def test_a_job_between_two_polls_is_stored_with_its_gpus(db, see):
    see(0, nodes=GPU_NODES)
    one_node = done(1, 10, start_time=T0 + 10, tres_alloc_str="cpu=2,gres/gpu=3")
    both = {"n1": 1, "n2": 3}
    per_node = done(2, 25, both, start_time=T0 + 20, tres_per_node="gres/gpu:2")
    per_job = done(3, 35, both, start_time=T0 + 30, tres_per_job="gres/gpu:3")
    see(60, one_node, per_node, per_job, nodes=GPU_NODES)
    assert held(db, "node, cpus, gpus, gpu_model") == [
        ("n1", 2, 3, "a100", False, 10, 10),
        ("n1", 1, 2, "a100", False, 20, 25),
        ("n2", 3, 2, "a100", False, 20, 25),
        ("n1", 1, 2, "a100", True, 30, 35),
        ("n2", 3, 1, "a100", True, 30, 35),
    ]


def test_a_finished_job_keeps_the_gpus_it_was_seen_with(db, see):
    on = {"n1": 1, "n2": 1}
    see(0, job(1, on, gres_detail=["gpu:a100:3(IDX:0-2)", "gpu:a100:1(IDX:3)"]), nodes=GPU_NODES)
    see(60, done(1, 40, on, "CANCELLED+COMPLETING", nodes="n2", cpus=1), nodes=GPU_NODES)
    assert db.row("SELECT state, flags, cpus, node_list FROM jobs") == (
        "CANCELLED",
        ["COMPLETING"],
        2,
        "n1,n2",
    )
    see(120, done(1, 40, on, "CANCELLED"), nodes=GPU_NODES)
    assert held(db, "node, gpu_indexes") == [("n1", [0, 1, 2], False, -50, 40), ("n2", [3], False, -50, 40)]
    assert db.row("SELECT gpus, flags FROM jobs") == (4, [])


@pytest.mark.parametrize("finished", [False, True])
def test_a_resize_ends_only_the_nodes_given_up(db, see, finished):
    see(0, job(1, {"n1": 2, "n2": 4}))
    see(60, done(1, 50, resize_time=T0 + 20) if finished else job(1, resize_time=T0 + 20))
    assert held(db) == [("n1", 2, False, -50, 50 if finished else None), ("n2", 4, False, -50, 20)]
    assert db.row("SELECT count(*), sum(cpus) FROM jobs") == (1, 2)
    assert db.value("SELECT nodes FROM slurm.jobs") == ["n1"]


@pytest.mark.parametrize("seen_suspended", [True, False])
def test_a_suspended_job_holds_memory_but_no_cpus(db, see, seen_suspended):
    see(0, job(1))
    if seen_suspended:
        see(60, job(1, job_state=["SUSPENDED"], suspend_time=T0 + 30, pre_sus_time=80))
    see(120, job(1, suspend_time=T0 + 100, pre_sus_time=80))
    see(180, done(1, 170, suspend_time=T0 + 100, pre_sus_time=80))
    assert held(db, "cpus, memory_mib") == [
        (2, 1000, False, -50, 30),
        (0, 1000, False, 30, 100),
        (2, 1000, False, 100, 170),
    ]


def test_an_unseen_resumption_between_two_suspensions(db, see):
    see(0, job(1, job_state=["SUSPENDED"], suspend_time=T0 - 20, pre_sus_time=30))
    see(60, job(1, job_state=["SUSPENDED"], suspend_time=T0 + 40, pre_sus_time=45))
    assert held(db, "cpus") == [
        (2, False, -50, -20),
        (0, False, -20, 25),
        (2, False, 25, 40),
        (0, False, 40, None),
    ]


def test_a_job_cancelled_while_suspended_held_its_memory_while_it_was_seen(db, see):
    paused = {"suspend_time": T0 - 20, "pre_sus_time": 30}
    see(0, job(1, job_state=["SUSPENDED"], **paused))
    see(60, done(1, -20, state="CANCELLED", **paused))
    assert held(db, "cpus") == [(2, False, -50, -20), (0, True, -20, 0)]


def test_the_start_moves_when_the_nodes_have_booted(db, see):
    see(0, job(1, job_state=["RUNNING", "CONFIGURING"]))
    see(60, job(1, start_time=T0 + 45))
    assert held(db) == [("n1", 2, False, 45, None)]


def test_a_requeue_is_a_new_run(db, see):
    see(0, job(1))
    see(60, job(1, {"n2": 4}, submit_time=T0 + 30, start_time=T0 + 40, restart_cnt=1))
    assert runs(db) == [("REQUEUED", -50, 30, True), ("RUNNING", 40, None, False)]
    assert held(db) == [("n1", 2, True, -50, 30), ("n2", 4, False, 40, None)]
    assert db.rows("SELECT job_id, restart_cnt, nodes FROM slurm.jobs") == [(1, 1, ["n2"])]


@pytest.mark.parametrize("seen_running", [True, False])
@pytest.mark.parametrize("state", [["PENDING", "COMPLETING"], "COMPLETING"])
def test_the_times_of_a_job_that_is_being_requeued_are_forecasts(db, see, state, seen_running):
    see(0, *[job(1)] * seen_running)
    for at in (60, 120):
        see(at, job(1, job_state=state, start_time=T0 + at, end_time=T0 + at + 8 * 3600, restart_cnt=1))
    see(180, pending(1, submit_time=T0 + 130, restart_cnt=1))
    assert runs(db) == [("REQUEUED", -50 if seen_running else None, 60, True), ("PENDING", None, None, False)]
    assert held(db) == [("n1", 2, True, -50, 60)] * seen_running


def test_a_vanished_job_ends_at_its_last_sighting(db, see):
    see(0, job(1), pending(2))
    see(60, job(1), pending(2))
    see(5000)
    assert runs(db) == [("UNKNOWN", -50, 60, True), ("UNKNOWN", None, 60, True)]
    assert held(db) == [("n1", 2, True, -50, 60)]
    assert db.value("SELECT count(*) FROM pending_reasons WHERE end_time IS NULL") == 0


def test_a_job_that_was_only_hidden_goes_on_without_overlap(db, see):
    see(0, job(1))
    see(60)
    see(120, job(1))
    assert runs(db) == [("RUNNING", -50, None, False)]
    assert held(db) == [("n1", 2, True, -50, 0), ("n1", 2, False, 0, None)]


@pytest.mark.parametrize("purged", [False, True])
def test_a_final_state_never_goes_back(db, see, purged):
    see(0, done(1, -10))
    if purged:
        see(60)
    see(120, job(1))
    see(180)
    assert runs(db) == [("COMPLETED", -50, -10, False)]
    assert held(db) == [("n1", 2, False, -50, -10)]


def test_an_unreadable_record_does_not_end_its_job_or_node(db, see):
    see(0, job(1), job(2))
    see(60, job(1, cpus="many"), job(2), nodes=[node("n1", cpus=[]), node("n2")])
    see(120, job(1), job(2))
    assert runs(db) == [("RUNNING", -50, None, False)] * 2
    assert held(db) == [("n1", 2, False, -50, None)] * 2
    assert db.value("SELECT count(*) FROM node_states") == 2


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (768, (3, None)),
        (9, (0, 9)),
        ({"set": True, "infinite": False, "number": 256}, (1, None)),
        ({"status": ["ERROR"], "return_code": {"set": True, "number": 2}}, (2, None)),
        (
            {"return_code": {"set": False, "number": 0}, "signal": {"id": {"set": True, "number": 125}}},
            (0, 125),
        ),
        (4294967294, (None, None)),
    ],
)
def test_exit_codes(db, slurm, rig, given, expected):
    slurm.show(jobs=[done(1, -10) | {"exit_code": given}])
    rig.poll(T0)
    assert db.row("SELECT exit_code, exit_signal FROM jobs") == expected
