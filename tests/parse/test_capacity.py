"""What is unallocatable, and why. Each node has 8 CPUs and 16,000 MiB."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monster.parse.capacity import node_capacity
from monster.parse.correlate import apportion
from monster.parse.totals import CapacityTotals
from monster.settings import CapacitySettings
from monster.slurm.nodes import NodePayload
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
