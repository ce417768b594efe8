"""The operator's commands: how they grow with the cluster, and what they cost beside GET /jobs."""

import contextlib
import io
import os
import subprocess
import time

import pytest
import requests

from benchmarks.figures import Figure
from benchmarks.replayed import START
from monster.cli.app import run
from monster.demo.cluster import Cluster
from monster.demo.replies import reply
from tests.harness import MONSTER, Rig, new_database
from tests.labs import SlurmLab
from tests.replay import Replay

SIZES = (100, 1000, 10_000)
FORMATS = ("table", "csv", "json")
OF_THE_CLUSTER = ("nodes", "util", "partitions")


def fastest(work, repeats):
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def in_process(*arguments):
    """Without Python's start, which would hide how the work grows."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        assert run([str(each) for each in arguments]) == 0, errors.getvalue()


def time_commands(server_url, nodes):
    cluster = Cluster(11, start=START, nodes=nodes, jobs=nodes, record=False)
    with Replay() as slurm, new_database(server_url) as db, contextlib.closing(Rig(db, slurm.url)) as rig:
        for now in (START, START + 60):
            cluster.advance(now)
            for endpoint in ("ping", "nodes", "partitions", "reservations", "jobs"):
                slurm[endpoint] = reply(cluster, endpoint, slurm.version, False)
            rig.poll(now)
        db.rows("ANALYZE")
        job, node = db.row(
            "SELECT job_id, node FROM allocations WHERE end_time IS NULL ORDER BY 1, 2 LIMIT 1"
        )
        stored = ("--database-url", db.url)
        commands = {f"{name}, live": (name, "--slurm-url", slurm.url) for name in OF_THE_CLUSTER}
        commands |= {f"{name} --at": (name, "--at", START, *stored) for name in OF_THE_CLUSTER}
        commands |= {"node": ("node", node, *stored), "job": ("job", job, *stored), "jobs": ("jobs", *stored)}
        return {
            f"{name}, {format}": fastest(lambda a=arguments, f=format: in_process(*a, "--format", f), 2)
            for name, arguments in commands.items()
            for format in FORMATS
        }


def growth(server_url):
    """A command's time for each node, on a cluster ten times as large. Linear is 1, and quadratic 10."""
    small, medium, large = (time_commands(server_url, nodes) for nodes in SIZES)
    for name in large:
        yield Figure(f"{name}: 1,000 nodes : 10 x 100", medium[name], 10 * small[name], "s", 2, 1.3)
        yield Figure(f"{name}: 10,000 nodes : 10 x 1,000", large[name], 10 * medium[name], "s", 2, 1.3)


def on_the_grown_lab():
    if os.geteuid() != 0:
        yield Figure("The live lab needs root", None)
        return
    with SlurmLab("24.11") as lab, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_JWT", lab.token)
        lab.do("grow")
        headers = {"X-SLURM-USER-TOKEN": lab.token}
        plain = fastest(
            lambda: requests.get(f"{lab.url}/slurm/v0.0.42/jobs", headers=headers).raise_for_status(), 1
        )
        for name in ("nodes", "util"):
            arguments = [*MONSTER, name, "--slurm-url", lab.url]
            ours = fastest(lambda a=arguments: subprocess.run(a, capture_output=True, check=True), 3)
            yield Figure(f"monster {name}, with Python's start : GET /jobs", ours, plain, "s", 1 / 10, 1 / 15)


def measure(server_url, _):
    yield from growth(server_url)
    yield from on_the_grown_lab()
