"""Nodes beside their peers, in a fleet whose readings follow its load but for planted faults."""

import math
import statistics

import pytest
from msgspec.structs import replace

from monster.store.rollups import roll_up
from tests.replay import T0, job, node
from tests.sql.test_corners import HOUR, ask, db, shared  # noqa: F401
from tests.sql.test_hardware import R750, bmc_poll, write

# ruff: noqa: F811

HEALTHY = [f"ok{n}" for n in range(5)]
GPU_NODES = [f"gpu{n}" for n in range(4)] + ["gpu-hot", "gpu-busy"]
NODES = [*HEALTHY, "hot", "hungry", "busy", "aisle", "off", "late", "rare", "unread", *GPU_NODES]
HOURS = 12


def cpu_share(name, hour):
    return 0 if name in GPU_NODES else 1 if name == "busy" else (0, 0.5, 1)[(hour + NODES.index(name)) % 3]


def holds_gpus(name, hour):
    return name == "gpu-busy" or (name in GPU_NODES and hour >= HOURS // 2)


def readings(name, hour):
    load, gpus = cpu_share(name, hour), holds_gpus(name, hour)
    inlet = 27 if name == "aisle" else 20
    return (
        10 if name == "off" else 200 + 400 * load + 600 * gpus + 80 * (name == "hungry"),
        inlet,
        inlet + 15 + 40 * load + 12 * (name == "hot"),
        inlet + 10 + 45 * gpus + 9 * (name == "gpu-hot") if name in GPU_NODES else None,
    )


def slurm_node(name, hour):
    gres = "gpu:a100:2" if name in GPU_NODES else ""
    return node(name, cpu_load=int(800 * cpu_share(name, hour)), gres=gres)


def gpu_job(name):
    start = T0 + (0 if name == "gpu-busy" else HOURS // 2 * HOUR)
    return job(NODES.index(name), {name: 1}, start_time=start, gres_detail=["gpu:a100:2(IDX:0-1)"])


def test_planted_faults_stand_out_and_a_busy_node_does_not(db, slurm, rig):
    rig.restart(interval=HOUR)
    hardware = dict.fromkeys(set(NODES) - {"unread"}, R750)
    hardware |= {"rare": replace(R750, model="R940"), "off": replace(R750, power_state="Off")}
    for hour in range(HOURS + 1):
        jobs = [gpu_job(name) for name in NODES if holds_gpus(name, hour)]
        slurm.show(nodes=[slurm_node(name, hour) for name in NODES], jobs=jobs)
        rig.poll(T0 + hour * HOUR)
        answering = {name: readings(name, hour) for name in hardware if name != "late" or hour >= 9}
        write(rig, bmc_poll(hour * HOUR, hardware, readings=answering))
    expected = dict.fromkeys([*HEALTHY, "busy"], (10, 12, 0, 0, None, 0, "normal"))
    expected |= dict.fromkeys(GPU_NODES, (5, 12, 0, 0, 0, 0, "normal"))
    expected |= {
        "hot": (10, 12, 0, 12, None, 0, "hot CPUs"),
        "hungry": (10, 12, 80, 0, None, 0, "high power"),
        "aisle": (10, 12, 0, 0, None, 7, "warm inlet"),
        "gpu-hot": (5, 12, 0, 0, 9, 0, "hot GPUs"),
        "off": (10, 0, *[None] * 5),
        "late": (10, 3, *[None] * 5),
        "rare": (0, 0, *[None] * 5),
        "unread": (None, 0, *[None] * 5),
    }
    for _ in ("from the readings", "from the rollup"):
        assert {row.node: row[4:] for row in ask(db, "*", "node_peers", 0, HOURS * HOUR)} == expected
        roll_up(rig.writer.session, "lab", math.inf)
    assert set(ask(db, "verdict", "node_peers", 60, 120)) == {(None,)}


def test_a_model_whose_nodes_differ_widely_needs_a_larger_excess(db, slurm, rig):
    rig.restart(interval=HOUR)
    watts = {f"n{each}": each for each in (240, 260, 280, 300, 320, 340, 360, 600)}
    slurm.show(nodes=[node(name, cpu_load=0) for name in watts])
    for time in range(0, 7 * HOUR, HOUR):
        rig.poll(T0 + time)
        values = {name: (each, None, None, None) for name, each in watts.items()}
        write(rig, bmc_poll(time, dict.fromkeys(watts, R750), readings=values))
    rows = ask(db, "node, excess_watts, verdict", "node_peers", 0, 7 * HOUR)
    assert [row.node for row in rows if row.verdict != "normal"] == ["n600"]
    for row in rows:
        others = [each for name, each in watts.items() if name != row.node]
        assert row.excess_watts == pytest.approx(watts[row.node] - statistics.median(others))


@pytest.mark.parametrize("values", [[1, 2, 4, 8], [1, 2, 4, 8, 16], [1, 3, 3, 3, 9, 9], [2, 2, 5, 7, 7]])
def test_the_peers_median_leaves_the_node_out(db, rig, slurm, values):
    slurm.show()
    rig.poll(T0)
    medians = db.column("SELECT monster_data.median_of_others(%s, v) FROM unnest(%s) v", values, values)
    assert medians == [statistics.median(values[:i] + values[i + 1 :]) for i in range(len(values))]
