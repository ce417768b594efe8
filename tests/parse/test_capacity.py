"""What is unallocatable, and why. Each node has 8 CPUs and 16,000 MiB."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monster.parse.apportion import apportion
from monster.parse.capacity import node_capacity
from monster.parse.totals import CapacityTotals
from monster.settings import CapacitySettings
from monster.sources.slurm.nodes import NodePayload
from tests.labs import on_both_servers
from tests.replay import T0, job, node, partition

GPUS_TAKEN = {"gres": "gpu:2", "gres_used": "gpu:2(IDX:0-1)"}


@pytest.mark.parametrize(
    ("fields", "settings", "expected"),
    [
        ({"alloc_memory": 14_000}, {}, ("idle", None)),
        ({"alloc_memory": 14_001}, {}, ("unallocatable", "memory")),
        ({"alloc_memory": 14_001}, {"memory_factor": 1}, ("idle", None)),
        ({"alloc_memory": 13_500, "specialized_memory": 1000}, {}, ("unallocatable", "memory")),
        ({"alloc_memory": 17_000}, {"memory_factor": 0}, ("unallocatable", "memory")),
        ({"alloc_memory": 15_900, "partitions": ["plain"]}, {}, ("idle", None)),
        (
            {"alloc_memory": 15_900, "partitions": ["plain"]},
            {"default_memory_per_cpu_mib": 500},
            ("unallocatable", "memory"),
        ),
        ({"real_memory": 1, "alloc_memory": 0}, {}, ("idle", None)),
        ({"alloc_cpus": 8, "state": ["ALLOCATED"]}, {}, ("unallocatable", "cpus")),
        ({"owner": "alice"}, {}, ("unallocatable", "exclusive")),
        (GPUS_TAKEN, {}, ("idle", None)),
        (GPUS_TAKEN, {"full_gpus_block_node": True}, ("unallocatable", "gpus")),
    ],
)
def test_spare_capacity(db, slurm, rig, fields, settings, expected):
    busy = {"state": ["MIXED"], "alloc_cpus": 2, "alloc_memory": 1000, "partitions": ["large", "small"]}
    partitions = [partition("large", "n1", 4000), partition("small", "n1", 1000), partition("plain", "")]
    slurm.show(nodes=[node("n1", **busy | fields)], partitions=partitions)
    rig.restart(capacity=settings)
    rig.poll(T0)
    assert db.row("SELECT spare_class, cause FROM node_capacity") == expected


def test_an_exclusive_job_is_the_cause_only_while_it_runs(db, slurm, rig):
    full = [node("n1", state=["ALLOCATED"], alloc_cpus=8, alloc_memory=4000)]
    for minute, jobs in enumerate(([job(1, {"n1": 8}, shared=["none"])], [job(2, {"n1": 8})])):
        slurm.show(nodes=full, jobs=jobs)
        rig.poll(T0 + 60 * minute)
    causes = (
        "SELECT held_exclusively, lacking_cpus FROM cluster_capacity WHERE resource = 'memory' ORDER BY time"
    )
    assert db.rows(causes) == [(12_000, 0), (0, 12_000)]


FLAGS = [
    "DRAIN",
    "RESERVED",
    "MAINTENANCE",
    "POWERED_DOWN",
    "NOT_RESPONDING",
    "PLANNED",
    "FAIL",
    "POWERING_UP",
]
NODES = st.fixed_dictionaries(
    {
        "name": st.just("n"),
        "state": st.sampled_from(["IDLE", "MIXED", "ALLOCATED", "DOWN", "FUTURE", "ODD"]),
        "state_flags": st.lists(st.sampled_from(FLAGS), max_size=3),
        "cpus": st.integers(1, 16),
        "effective_cpus": st.integers(1, 16),
        "alloc_cpus": st.integers(0, 20),
        "real_memory": st.integers(1, 100),
        "specialized_memory": st.integers(0, 20),
        "alloc_memory": st.integers(0, 120),
        "gres": st.sampled_from(["gpu:4", "gpu:a:1,gpu:b:3,shard:8"]),
        "gres_used": st.sampled_from(["", "gpu:a:1", "gpu:9", "gpu:b:1,shard:3(1/2,0/2,2/2,0/2)"]),
    }
)


@given(st.lists(NODES, min_size=1, max_size=6))
def test_the_classes_always_add_up_to_what_is_configured(nodes):
    totals = CapacityTotals()
    for fields in nodes:
        record = NodePayload.model_validate(fields).record()
        totals.add(record, node_capacity(record, [], CapacitySettings(default_memory_per_cpu_mib=5)))
    sums = dict.fromkeys(["node", "cpu", "memory", "gpu"], 0)
    for t in totals.rows():
        parts = (t.allocated, t.idle, t.unallocatable, t.reserved, t.maintenance, t.powered_down, t.down)
        assert min(parts) >= 0
        sums[t.resource] += sum(parts)
    cpus, memory = (sum(fields[key] for fields in nodes) for key in ("cpus", "real_memory"))
    assert sums == {"node": len(nodes), "cpu": cpus, "memory": memory, "gpu": 4 * len(nodes)}


@given(st.integers(0, 10**6), st.lists(st.integers(0, 200), min_size=1).filter(any))
def test_apportioning_loses_nothing(total, weights):
    parts = apportion(total, weights)
    assert sum(parts) == total
    assert all(
        abs(part - total * weight / sum(weights)) < 1 for part, weight in zip(parts, weights, strict=True)
    )


@pytest.mark.parametrize(
    "cores",
    [{"core_specializations": [{"node": "n1", "core": "0,2-3"}]}, {"core_spec_cnt": 1, "core_count": 3}],
)
def test_a_reservation_of_some_cores_reserves_only_those(db, slurm, rig, cores):
    nodes = [node("n1", state=["MIXED", "RESERVED"], alloc_cpus=3, alloc_memory=1500)]
    jobs = [job(1, {"n1": 1}, resv_name="r"), job(2)]
    slurm.show(
        nodes=nodes, jobs=jobs, reservations=[{"name": "r", "node_list": "n1", "start_time": T0, **cores}]
    )
    rig.poll(T0)
    classes = "SELECT allocated, reserved, idle, total FROM cluster_capacity WHERE resource = %s"
    assert db.row(classes, "cpu") == (3, 2, 3, 8)
    assert db.row(classes, "memory") == (1500, 0, 14_500, 16_000)


def test_used_memory_is_unknown_where_more_is_free_than_is_configured(db, slurm, rig):
    case = json.loads((Path(__file__).parents[1] / "data/cases/memory-not-configured.json").read_text())
    slurm.show(nodes=[*case["nodes"], node("n2", free_mem=16_001), node("n3", free_mem=15_000)])
    samples = rig.poll(T0).samples
    assert db.column("SELECT memory_used_mib FROM node_samples ORDER BY node") == [None, None, 1000]
    assert (samples["n1"].cpu_load_x100, samples["n1"].memory_used_mib) == (4800, None)


@on_both_servers
def test_a_stored_zero_of_used_memory_reads_as_unknown(db, slurm, rig):
    slurm.show(nodes=[node("n1", free_mem=15_000), node("n2", free_mem=14_000)])
    rig.poll(T0)
    db.rows("UPDATE monster_data.samples SET memory_used_mib = array_replace(memory_used_mib, 1000, 0)")
    assert db.column("SELECT memory_used_mib FROM node_samples ORDER BY node") == [None, 2000]


def test_a_node_without_a_count_of_cpus_is_not_a_node_of_none(db, slurm, rig):
    slurm.show(nodes=[node("n1", cpus=None, tres=""), node("n2"), node("n3")])
    rig.poll(T0)
    assert db.column("SELECT cpus FROM nodes") == [8, 8]
    assert db.column("SELECT identity FROM rejected_records") == ["n1"]


def test_a_full_node_whose_use_nothing_tells_is_not_idle(db, slurm, rig):
    slurm.show(nodes=[node("n1", state=["ALLOCATED"], alloc_cpus=None)])
    rig.poll(T0)
    assert db.row("SELECT allocated, idle FROM cluster_capacity WHERE resource = 'cpu'") == (8, 0)


def on_cores(job_id, cpus, cores, **fields):
    """A job on these of n1's eight cores, of which each socket has four."""
    record = job(job_id, {"n1": cpus}, **fields)
    record["job_resources"]["nodes"]["allocation"][0]["sockets"] = [
        {
            "index": socket,
            "cores": [{"index": c % 4, "status": ["ALLOCATED"]} for c in cores if c // 4 == socket],
        }
        for socket in (0, 1)
    ]
    return record


THREADED = {"threads": 2, "cpus": 16, "effective_cpus": 16}


@pytest.mark.parametrize(
    ("fields", "jobs", "overallocated"),
    [
        pytest.param({"alloc_cpus": 6}, [(6, range(6))] * 3, 12, id="three on the same cores"),
        pytest.param({"alloc_cpus": 8}, [(6, range(6)), (4, range(4, 8))], 2, id="partly shared"),
        pytest.param({"alloc_cpus": 4, **THREADED}, [(4, [0, 1])] * 2, 4, id="shared threads"),
        pytest.param({"alloc_cpus": 2, "threads": 2}, [(2, [0, 1])] * 2, 2, id="a CPU is a core"),
        pytest.param({"alloc_cpus": 4, **THREADED}, [(1, [0]), (1, [1])], 0, id="whole cores"),
        pytest.param({"alloc_cpus": 1}, [(4, range(4)), (1, [4])], 0, id="resumed, and not counted"),
    ],
)
def test_cpus_that_jobs_share_are_overallocated(db, slurm, rig, fields, jobs, overallocated):
    nodes = [node("n1", state=["MIXED"], alloc_memory=1000, **fields)]
    slurm.show(nodes=nodes, jobs=[on_cores(n, *each) for n, each in enumerate(jobs, 1)])
    rig.poll(T0)
    for view in ("cluster_capacity", "partition_capacity"):
        stored = db.row(f"SELECT allocated, overallocated FROM {view} WHERE resource = 'cpu'")
        assert stored == (fields["alloc_cpus"], overallocated)


def test_senseless_core_numbers_do_not_fail_the_poll(db, slurm, rig):
    odd = on_cores(1, 2, [0, 1])
    odd["job_resources"]["nodes"]["allocation"][0]["sockets"][0]["index"] = -7
    slurm.show(nodes=[node("n1", state=["MIXED"], alloc_cpus=4)], jobs=[odd, on_cores(2, 2, [0, 1])])
    assert rig.poll(T0).error is None
    assert db.value("SELECT overallocated FROM cluster_capacity WHERE resource = 'cpu'") == 0


def test_a_suspended_job_shares_no_cpu(db, slurm, rig):
    for minute, state in enumerate(("RUNNING", "SUSPENDED")):
        jobs = [on_cores(1, 2, [0, 1]), on_cores(2, 2, [0, 1], job_state=[state])]
        slurm.show(nodes=[node("n1", state=["MIXED"], alloc_cpus=2, alloc_memory=2000)], jobs=jobs)
        rig.poll(T0 + 60 * minute)
    assert db.column("SELECT overallocated FROM cluster_capacity WHERE resource = 'cpu' ORDER BY time") == [
        2,
        0,
    ]


@pytest.mark.parametrize(
    ("shares", "exclusive", "oversubscribe", "expected"),
    [
        (1, "NO", "NO", (False, 1)),
        (1, "USER", "NO", (False, 1)),
        (0, "TOPO", "NO", (True, 1)),
        (0, "NODE", "NO", (True, 1)),
        (32772, "NO", "FORCE:4", (False, 4)),
        (4, "NO", "YES:4", (False, 4)),
    ],
)
def test_a_partitions_sharing_is_the_same_in_every_version(
    db, slurm, rig, shares, exclusive, oversubscribe, expected
):
    """Each case is one partition of Slurm 26.05, as v0.0.44 and v0.0.45 give it."""
    older, newer = partition("older", "n1"), partition("newer", "n1")
    older["maximums"]["shares"], newer["maximums"]["shares"] = shares, 0
    newer["partition"] |= {"exclusive": exclusive, "oversubscribe": oversubscribe}
    slurm.show(partitions=[older, newer])
    rig.poll(T0)
    assert db.column("SELECT exclusive FROM partitions") == [expected[0]] * 2
    assert db.column("SELECT max_jobs_per_cpu FROM partitions") == [expected[1]] * 2
