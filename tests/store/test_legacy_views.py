"""The queries that MonSter's users and Omnia's dashboards run."""

import pytest

from tests.labs import on_both_servers
from tests.replay import T0, job, node, pending

pytestmark = [pytest.mark.empty_db, on_both_servers]


@pytest.fixture(autouse=True)
def polled(slurm, rig, tmp_path):
    (tmp_path / "hosts.csv").write_text("hostname,bmc,service_tag\nn1,192.0.2.1,TAG1\n")
    rig.restart(hosts=tmp_path / "hosts.csv")
    nodes = [
        node("n1", state=["MIXED"], cpu_load=412, free_mem=10_667),
        node("n2", state=["ALLOCATED", "DRAIN"]),
        node("n3"),
        node("n4", state=["IDLE", "DRAIN"]),
        node("n5", state=["DOWN", "NOT_RESPONDING"]),
    ]
    slurm.show(nodes=nodes, jobs=[job(7, {"n1": 2, "n2": 8}), job(5, {"n1": 1}), pending(9)])
    rig.poll(T0)
    rig.poll(T0 + 60)


def series(db, view, columns="value"):
    rows = db.rows(
        f"SELECT hostname, {columns} FROM slurm.{view} JOIN public.nodes USING (nodeid) ORDER BY 1"
    )
    assert rows[::2] == rows[1::2]
    return [tuple(row) for row in rows[::2]]


def test_series(db):
    assert series(db, "cpu_load")[::4] == [("n1", 412), ("n5", None)]
    assert series(db, "memory_used")[0] == ("n1", 5333)
    assert series(db, "memoryusage")[0] == ("n1", 33.33)
    assert series(db, "state") == [("n1", 1), ("n2", 1), ("n3", 0), ("n4", -1), ("n5", -1)]
    assert series(db, "node_jobs", "jobs, cpus") == [("n1", [5, 7], [1, 2]), ("n2", [7], [8])]


def test_jobs_join_nodes_on_the_mapped_name(db):
    joined = "SELECT job_id, servicetag FROM slurm.jobs j JOIN public.nodes n ON n.os_ip_addr = ANY(j.nodes)"
    assert db.rows(f"{joined} ORDER BY 1, 2") == [(5, "TAG1"), (7, "TAG1"), (7, None)]
    row = db.row("SELECT * FROM slurm.jobs WHERE job_id = 7")
    assert (row.nodes, row.submit_time, row.start_time, row.end_time) == (
        ["192.0.2.1", "n2"],
        T0 - 100,
        T0 - 50,
        None,
    )
    assert (row.job_state, row.cpus, row.current_working_directory, len(row)) == ("RUNNING", 10, "/tmp", 35)
