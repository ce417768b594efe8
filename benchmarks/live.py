"""Real slurmrestd with 2,015 nodes and 20,000 jobs, of which 300 change between polls."""

import os
import statistics
import time

import pytest
import requests

from benchmarks.figures import Figure
from tests.harness import Rig, new_database
from tests.labs import SlurmLab

POLLS = 60


def cpu_seconds(lab):
    fields = lab.run("cat /proc/$(pgrep -x slurmrestd)/stat").split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def spend(lab, work):
    """Wall time, and slurmrestd's CPU time."""
    before, began = cpu_seconds(lab), time.perf_counter()
    work()
    return time.perf_counter() - began, cpu_seconds(lab) - before


def measure_on(lab, db):
    def get_jobs():
        requests.get(
            f"{lab.url}/slurm/v0.0.42/jobs", headers={"X-SLURM-USER-TOKEN": lab.token}
        ).raise_for_status()

    def poll():
        snapshot = rig.poller.poll()
        rig.writer.write(snapshot)
        assert snapshot.error is None, snapshot.error

    plain_wall, plain_cpu = spend(lab, get_jobs)
    rig = Rig(db, lab.url)
    rig.now = int(time.time())
    polls, refreshes = [spend(lab, poll)], []
    for _ in range(POLLS):
        lab.do("churn")
        rig.now += 60
        polls.append(spend(lab, poll))
        refreshes.append(spend(lab, rig.poller.refresh))
    rig.close()
    median = statistics.median(wall for wall, _ in polls)
    polling, refreshing = (sum(cpu for _, cpu in spent) for spent in (polls[1:], refreshes))
    hour = POLLS * plain_cpu
    yield Figure("Median poll, request to commit : GET /jobs", median, plain_wall, "s", 1 / 10, 1 / 16)
    yield Figure("slurmrestd's CPU in an hour : 60 GET /jobs", polling + refreshing, hour, "s", 1 / 8, 1 / 12)
    yield Figure("The same with the full reply of a start", polling + refreshing + polls[0][1], hour)
    yield Figure("Its refreshes by id : two full replies instead", refreshing, 2 * plain_cpu)


def measure(server_url, _):
    if os.geteuid() != 0:
        yield Figure("The live lab needs root", None)
        return
    with SlurmLab("24.11") as lab, new_database(server_url) as db, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_JWT", lab.token)
        lab.do("grow")
        yield from measure_on(lab, db)
