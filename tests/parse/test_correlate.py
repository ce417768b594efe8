"""Per-node shares where an API version does not simply give them."""

import pytest

from tests.replay import T0, job, node

SMT = {"cpus": 16, "effective_cpus": 16, "threads": 2}


def shares(db):
    return db.rows("SELECT node, cpus, estimated FROM allocations ORDER BY node")


@pytest.mark.parametrize(
    ("cpus", "expected"),
    [
        (8, [("n1", 6, False), ("n2", 2, False)]),
        (4, [("n1", 3, False), ("n2", 1, False)]),
        (7, [("n1", 6, True), ("n2", 1, True)]),
    ],
    ids=["whole cores", "one thread a core", "some of each"],
)
def test_cores_without_a_cpu_count(db, slurm, rig, cpus, expected):
    listed = [
        {
            "nodename": name,
            "sockets": {"0": {"cores": dict.fromkeys(cores, "allocated")}},
            "memory_allocated": 1,
        }
        for name, cores in (("n1", "012"), ("n2", "0"))
    ]
    record = job(1, tres_alloc_str=f"cpu={cpus},node=2", job_resources={"allocated_nodes": listed})
    slurm.show(version=40, nodes=[node("n1", **SMT), node("n2", **SMT)], jobs=[record])
    rig.poll(T0)
    assert shares(db) == expected


@pytest.mark.parametrize(
    ("release", "expected"), [("20.11.3", {"z1": 1, "a1": 5}), ("22.05.8", {"a1": 1, "z1": 5})]
)
def test_shares_by_position(db, slurm, rig, release, expected):
    listed = {"1": {"cpus": 5, "memory": 1}, "0": {"cpus": 1, "memory": 1}}
    record = job(1, {"a1": 3, "z1": 3}, job_resources={"nodes": "a1,z1", "allocated_nodes": listed})
    slurm.show(version=36, nodes=[node("z1"), node("a1")], jobs=[record])
    slurm["nodes"]["meta"] = {"Slurm": {"release": release}}
    rig.poll(T0)
    assert dict(db.rows("SELECT node, cpus FROM allocations")) == expected


def test_an_even_split_is_marked(db, slurm, rig):
    slurm.show(jobs=[job(1, {"n1": 4, "n2": 1}, job_resources=None)])
    rig.poll(T0)
    assert shares(db) == [("n1", 3, True), ("n2", 2, True)]
    assert db.value("SELECT sum(memory_mib) FROM allocations") == 2500
