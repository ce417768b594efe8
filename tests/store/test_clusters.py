"""Which cluster a poll belongs to, where it falls in its history, and the names of its nodes."""

import contextlib

import pytest

from tests.faults.driven import NO_DATABASE, Driven
from tests.harness import Rig, epoch, moment, monster
from tests.replay import T0, Replay, job, node, pending


def test_a_cluster_that_nobody_names_needs_the_flag(db, slurm):
    slurm.show(cluster="")
    command = ["collect", "--slurm-url", slurm.url, "--database-url", db.url]
    done = monster(*command)
    assert (done.returncode, "--cluster" in done.stderr) == (2, True)
    assert monster(*command, "--once", "--cluster", "quanah").returncode == 0
    # The address is remembered.
    assert monster(*command, "--once").returncode == 0
    assert db.rows("SELECT cluster, ok FROM polls ORDER BY ok") == [(None, False)] + [("quanah", True)] * 2


def test_a_known_name_with_other_nodes_is_refused(db, slurm, rig):
    slurm.show(jobs=[job(1)])
    rig.poll(T0)
    slurm.show(nodes=[node("x1")])
    assert "--cluster" in rig.poll(T0 + 60).error
    assert db.column("SELECT node FROM nodes ORDER BY 1") == ["n1", "n2"]
    assert db.value("SELECT state FROM jobs") == "RUNNING"
    rig.restart(accept_new_nodes=True)
    assert rig.poll(T0 + 120).error is None
    assert db.column("SELECT node FROM nodes") == ["x1"]


def test_clusters_do_not_mix(db, slurm, rig):
    for name, cpus in (("one", 1), ("two", 2), ("one", 1)):
        slurm.show(cluster=name, jobs=[job(1, {"n1": cpus})], nodes=[node("n1", cpu_load=100 * cpus)])
        rig.poll(rig.now + 60 if rig.now else T0)
    assert db.rows("SELECT cluster, cpus, end_time FROM allocations ORDER BY 1") == [
        ("one", 1, None),
        ("two", 2, None),
    ]
    assert db.rows("SELECT cluster, cpu_load FROM node_samples ORDER BY time") == [
        ("one", 1),
        ("two", 2),
        ("one", 1),
    ]


def test_a_late_poll_only_fills_a_gap(db, slurm, rig):
    slurm.show(jobs=[job(1)])
    rig.poll(T0)
    rig.poll(T0 + 180)
    slurm.show(nodes=[node("n1", state=["DOWN"])])
    for late in (T0, T0 + 5, T0 + 60, T0 + 60):
        rig.poll_late(late)
    assert [epoch(time) - T0 for time in db.column("SELECT time FROM polls ORDER BY 1")] == [0, 60, 180]
    assert db.value("SELECT count(*) FROM node_samples") == 2 + 1 + 2
    assert db.value("SELECT state FROM jobs") == "RUNNING"
    assert db.column("SELECT state FROM node_states") == ["IDLE", "IDLE"]


def test_a_writer_reloads_after_another_one_wrote(db, slurm, rig):
    other = Rig(db, slurm.url)
    for minute, (writer, job_id) in enumerate([(rig, 1), (other, 2), (rig, 2), (other, 3)]):
        slurm.show(jobs=[job(job_id)])
        writer.poll(T0 + 60 * minute)
    other.close()
    ends = db.rows("SELECT job_id, extract(epoch FROM end_time) - %s FROM allocations ORDER BY 1", T0)
    assert ends == [(1, 0), (2, 120), (3, None)]


def test_samples_of_many_nodes_keep_their_places(db, slurm, rig):
    for minute, numbers in enumerate((range(1, 200), range(1, 200, 3))):
        slurm.show(nodes=[node(f"n{number}", cpu_load=100 * number) for number in numbers])
        rig.poll(T0 + 60 * minute)
        stored = db.rows("SELECT node, cpu_load FROM node_samples WHERE time = to_timestamp(%s)", rig.now)
        assert sorted(stored) == sorted((f"n{number}", number) for number in numbers)
    assert db.value("SELECT count(*) FROM nodes") == len(numbers)


def test_a_swapped_board_does_not_rewrite_the_past(db, slurm, rig, tmp_path):
    hosts = tmp_path / "hosts.csv"
    edits = ["", "n1,old-bmc,AAA", "n1,one,BBB\nn1,two,CCC", "n1,new-bmc,BBB"]
    for minute, rows in enumerate(edits):
        hosts.write_text(f"hostname,bmc,service_tag\n{rows}\n")
        if minute == 0:
            rig.restart(hosts=hosts)
        at = T0 + 60 * minute
        ended = job(minute + 1, job_state=["COMPLETED"], start_time=at - 20, end_time=at - 10)
        slurm.show(jobs=[ended, job(9, start_time=at - 5)] if minute == 3 else [ended])
        rig.poll(at)
    # The first mapping also names what came before it, and the broken edit changed nothing.
    assert db.column("SELECT bmc FROM allocations ORDER BY job_id") == ["old-bmc"] * 4 + ["new-bmc"]
    dated = db.rows("SELECT service_tag, start_time, end_time FROM node_aliases ORDER BY start_time")
    assert [(tag, epoch(start), epoch(end)) for tag, start, end in dated] == [
        ("AAA", T0 + 60, T0 + 180),
        ("BBB", T0 + 180, None),
    ]
    rig.restart()
    rig.poll(T0 + 240)
    assert db.value("SELECT bmc FROM nodes WHERE node = 'n1'") == "new-bmc"


@pytest.mark.parametrize("nodes", [["n1", "x2"], ["n1", "x2", "x3", "x4"]])
def test_a_namesake_that_shares_a_node_name_is_refused(db, slurm, rig, nodes):
    slurm.show(jobs=[job(1)])
    rig.poll(T0)
    slurm.show(nodes=list(map(node, nodes)), jobs=[job(7, submit_time=T0 + 5)])
    assert "--cluster" in rig.poll(T0 + 60).error
    assert db.rows("SELECT job_id, state FROM jobs") == [(1, "RUNNING")]


def test_a_namesake_with_the_same_node_names_is_known_by_its_jobs(db, slurm, rig):
    slurm.show(jobs=[job(1)])
    rig.poll(T0)
    with Replay() as elsewhere, contextlib.closing(Rig(db, elsewhere.url)) as other:
        elsewhere.show(jobs=[job(1, submit_time=T0 - 9000)])
        assert "another address" in other.poll(T0 + 60).error
        assert db.rows("SELECT job_id, state FROM jobs") == [(1, "RUNNING")]
        # The cluster itself may move to another address.
        elsewhere.show(jobs=[job(2, submit_time=T0 + 70)])
        assert other.poll(T0 + 120).error is None


@pytest.mark.parametrize(
    ("nodes", "jobs"),
    [(["n1"], []), (["n1", "n2", *(f"x{n}" for n in range(9))], []), (["x1", "x2"], [pending(1)])],
    ids=["shrunk", "grown", "replaced while a job waits"],
)
def test_a_cluster_stays_itself_through_large_changes(db, slurm, rig, nodes, jobs):
    slurm.show(jobs=[pending(1)])
    rig.poll(T0)
    slurm.show(nodes=list(map(node, nodes)), jobs=jobs)
    assert rig.poll(T0 + 60).error is None
    assert sorted(db.column("SELECT node FROM nodes")) == sorted(nodes)


def test_a_cluster_whose_cloud_nodes_get_new_names_stays_itself(db, slurm, rig):
    slurm.show(nodes=list(map(node, ["head", "a1", "a2"])), jobs=[job(1, {"a1": 2})])
    rig.poll(T0)
    later = job(9, {"b1": 2}, submit_time=T0 + 500, start_time=T0 + 550)
    slurm.show(nodes=list(map(node, ["head", "b1", "b2"])), jobs=[later])
    assert rig.poll(T0 + 600).error is None
    assert db.column("SELECT node FROM allocations ORDER BY job_id") == ["a1", "b1"]


def test_a_spool_is_replayed_after_a_collector_at_another_address_has_gone_on(db, slurm, tmp_path):
    slurm.show(jobs=[job(1)])
    with contextlib.closing(Driven(db.url, slurm.url, data_dir=tmp_path)) as first:
        first.tick(T0)
    with contextlib.closing(Driven(NO_DATABASE, slurm.url, data_dir=tmp_path)) as first:
        first.tick(T0 + 60)
        slurm.show(jobs=[job(1, job_state=["COMPLETED"], end_time=T0 + 100), job(2, submit_time=T0 + 10)])
        first.tick(T0 + 120)
    later = [job(5, submit_time=T0 + 3000, start_time=T0 + 3000)]
    with Replay() as elsewhere, contextlib.closing(Rig(db, elsewhere.url)) as second:
        elsewhere.show(jobs=later)
        second.poll(T0 + 3600)
    slurm.show(jobs=later)
    with contextlib.closing(Driven(db.url, slurm.url, data_dir=tmp_path)) as first:
        assert first.tick(T0 + 3660) is None
    assert db.rows("SELECT state, end_time FROM jobs WHERE job_id = 1") == [("COMPLETED", moment(T0 + 100))]
    assert db.column("SELECT ok FROM polls") == [True] * 5


def test_spooled_polls_that_are_refused_wait_for_the_setting_that_accepts_them(db, slurm, tmp_path):
    def tick(url, at, **settings):
        with contextlib.closing(Driven(url, slurm.url, data_dir=tmp_path, **settings)) as collector:
            collector.tick(at)

    slurm.show(jobs=[job(1)])
    tick(db.url, T0)
    slurm.show(nodes=[node("x1")])
    tick(NO_DATABASE, T0 + 60)
    tick(db.url, T0 + 120)
    tick(db.url, T0 + 180, accept_new_nodes=True)
    assert [epoch(time) - T0 for time in db.column("SELECT time FROM polls WHERE ok ORDER BY 1")] == [
        0,
        60,
        180,
    ]
