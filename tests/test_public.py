"""Replies from other sites. They are not ours to ship, so MONSTER_TEST_PUBLIC says where they are."""

import gzip
import json
import re

from tests.harness import Rig
from tests.replay import T0, node


def read(path):
    return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())


def test_texas_tech(db, slurm, rig, public):
    folder = public / "nsfcac-MonSter" / "20.11-v0.0.36"
    slurm.show(version=36)
    slurm["jobs"], slurm["nodes"] = read(folder / "jobs.json.gz"), read(folder / "nodes.json.gz")
    rig.poll(T0)
    held = "SELECT sum(cpus), sum(gpus), count(DISTINCT node), count(DISTINCT job_id) FROM allocations"
    assert db.row(f"{held} WHERE end_time IS NULL") == (43_540, 38, 657, 300)
    totals = dict(db.rows("SELECT resource, sum(allocated) FROM cluster_capacity GROUP BY 1"))
    assert (totals["cpu"], totals["gpu"], totals["node"]) == (43_540, 38, 657)
    assert db.row("SELECT cluster, ok, rejected, clamped FROM polls") == ("redraider", True, 0, 0)
    assert db.value("SELECT max(cpu_load) FROM node_samples") < 10_000
    assert db.value("SELECT count(*) FROM nodes") == 728
    slurm["nodes"] = read(folder / "nodes-later.json.gz")
    rig.poll(T0 + 60)
    assert db.value("SELECT count(*) FROM nodes") == 746


def test_every_reply_loads_whole(db, slurm, public):
    loaded = 0
    for number, path in enumerate(sorted(public.glob("**/*.json*"))):
        if not re.match(r"slurm-(job|node|partition)(?!.*unfound)|jobs|nodes|V0040", path.name):
            continue
        body = read(path)
        reply = json.loads(body)
        (kind,) = reply.keys() & {"jobs", "nodes", "partitions"}
        slurm.show(nodes=[node("n1")])
        slurm[kind] = body
        rig = Rig(db, slurm.url, cluster=f"c{number}")
        snapshot = rig.poll(T0)
        rig.close()
        assert (snapshot.error, snapshot.rejections, snapshot.clamped) == (None, (), 0), path
        assert db.value(f"SELECT count(*) FROM {kind} WHERE cluster = %s", f"c{number}") == len(
            reply[kind]
        ), path
        loaded += 1
    assert loaded >= 45


def test_gpus_that_no_tres_string_has(db, slurm, rig, public):
    compared = 0
    for number, path in enumerate(sorted(public.glob("rackslab-Slurm-web/*/slurm-job-gpus-*.json"))):
        (job,) = json.loads(read(path))["jobs"]
        if counts := re.findall(r"gpu(?::\w+)?:(\d+)\(IDX", ",".join(job["gres_detail"])):
            slurm.show(jobs=[job])
            rig.restart(cluster=f"c{number}")
            rig.poll(T0)
            for view in ("jobs", "allocations"):
                stored = db.value(f"SELECT sum(gpus) FROM {view} WHERE cluster = %s", f"c{number}")
                assert stored == sum(map(int, counts)), path
            compared += 1
    assert compared >= 8
