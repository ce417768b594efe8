"""The operator's commands against real Slurm."""

import pytest

from tests.cli.commanding import as_json, assert_nodes_agree, assert_partitions_agree, keyed

pytestmark = pytest.mark.lab


def test_live_and_stored_agree_with_slurms_commands(command, db, lab, monkeypatch):
    def steady(source):
        """Without what changes by itself between two polls."""
        rows = {name: as_json(command, name, *source) for name in ("nodes", "util", "partitions")}
        for row in rows["nodes"]:
            row |= {"cpu_load": None, "state": row["state"].replace("+PLANNED", "")}
        return rows

    monkeypatch.setenv("SLURM_JWT", lab.token)
    live, stored = ("--slurm-url", lab.url), ("--database-url", db.url)
    for _ in range(40):
        before = lab.look()
        assert command("collect", "--once", *live, *stored).status == 0
        rows = steady(live)
        exact = as_json(command, "util", "--exact", *live)
        if lab.look() == before and rows == steady(stored):
            break
    else:
        pytest.fail("the live commands never printed what the stored ones did")
    _, nodes, sinfo, squeue = before
    assert_nodes_agree(rows["nodes"], nodes)
    assert_partitions_agree(rows["partitions"], sinfo, squeue)
    assert exact == rows["util"]
    # One job has spec1 to itself, and only the jobs tell.
    held = db.value(
        "SELECT held_exclusively FROM cluster_capacity WHERE resource = 'memory' ORDER BY time DESC LIMIT 1"
    )
    assert keyed(rows["util"], "resource")["memory_mib"]["held_exclusively"] == held
    assert (
        db.value("SELECT cause FROM node_capacity WHERE node = 'spec1' AND end_time IS NULL") == "exclusive"
    )
    # The workload has a suspended job and threads, and shares no core.
    assert keyed(rows["util"], "resource")["cpus"]["overallocated"] == 0
