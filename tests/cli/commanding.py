"""Runs the operator's commands, and compares them with Slurm's own."""

import json
import re

from tests.scontrol import _records

FORMATS = ("table", "csv", "json")


def as_json(command, *arguments, zone="UTC"):
    done = command(*arguments, "--format", "json", "--timezone", zone)
    assert done.status == 0, done.err
    return json.loads(done.out)


def keyed(rows, key):
    return {row[key]: row for row in rows}


def assert_partitions_agree(rows, sinfo, squeue):
    """From `sinfo -a -h -o%R,%C` and `squeue -a -r -h -o%P --states=PENDING`."""
    spelt = "{partition},{cpus_allocated}/{cpus_idle}/{cpus_other}/{cpus_total}"
    assert sorted(spelt.format(**row) for row in rows) == sorted(sinfo.split())
    waiting = [name for line in squeue.split() for name in line.split(",")]
    assert waiting
    assert {row["partition"]: row["jobs_pending"] for row in rows} == {
        row["partition"]: waiting.count(row["partition"]) for row in rows
    }


def assert_nodes_agree(rows, show_nodes, *, flags=True):
    """`show_nodes` is the output of `scontrol -a show nodes`."""
    shown = keyed(rows, "node")
    expected = {node["NodeName"]: node for _, node in _records(show_nodes, "NodeName")}
    assert shown.keys() == expected.keys()
    for name, node in expected.items():
        row = shown[name]
        figures = ("cpus_total", "cpus_allocated", "memory_mib_total", "memory_mib_allocated")
        assert [row[key] for key in figures] == [
            int(node[key]) for key in ("CPUTot", "CPUAlloc", "RealMemory", "AllocMem")
        ], name
        assert row["gpus_total"] == sum(map(int, re.findall(r"gpu:[^:]+:(\d+)", node["Gres"])))
        # A card that lends a shard is in use too, which AllocTRES does not count.
        if "shard" not in node["Gres"]:
            assert row["gpus_allocated"] == sum(map(int, re.findall(r"gres/gpu=(\d+)", node["AllocTRES"])))
        if flags:
            # The backfill scheduler sets and clears PLANNED between any two looks.
            assert set(row["state"].split("+")) - {"PLANNED"} == set(node["State"].split("+")) - {"PLANNED"}
