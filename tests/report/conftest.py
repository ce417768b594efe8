import contextlib
import io
import json
import math

import pytest

from monster.cli.app import run
from monster.store.rollups import roll_up
from tests.harness import Rig, new_database
from tests.replay import Replay, job, node, partition
from tests.report import kth
from tests.report.site import DAY, MONDAY, NASTY, WEEKS


@pytest.fixture
def report():
    def figures(db, *more):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            arguments = ["report", "--database-url", db.url, "--format", "json", *map(str, more)]
            assert run(arguments + ["--timezone", "UTC"] * ("--timezone" not in more)) == 0
        return json.loads(out.getvalue())

    return figures


@pytest.fixture(scope="session")
def imported(postgresql_url, public):
    with new_database(postgresql_url) as db:
        assert run(["import", str(public / kth.FILE), "--cluster", "kth", "--database-url", db.url]) == 0
        yield db


@pytest.fixture(scope="session")
def site(postgresql_url):
    """The cluster that site.py describes."""
    with new_database(postgresql_url) as db, Replay() as slurm:
        with contextlib.closing(Rig(db, slurm.url, interval=DAY)) as rig:
            polls = []
            for day in range(7 * WEEKS + 1):
                slurm.show(**_state(day))
                rig.now = MONDAY + day * DAY
                polls.append(rig.poller.poll())
            rig.writer.write(*polls)
            roll_up(rig.writer.session, "lab", math.inf)
        yield db


def _state(day):
    week = day // 7
    jobs = []
    for number in range(max(week - 1, 0), week + 1):
        start = MONDAY + number * 7 * DAY
        times = {"submit_time": start - 600, "eligible_time": start - 60, "start_time": start}
        ended = {"job_state": ["COMPLETED"], "end_time": start + 7 * DAY} if number < week else {}
        names = dict.fromkeys(("name", "user_name", "account", "partition"), NASTY)
        held = 20 + 2 * number
        names["tres_req_str"] = f"cpu={held},mem={500 * held}M,node=1"
        jobs.append(job(number + 1, {"n1": held}, **names, **times, **ended))
    cpus, size = 20 + 2 * week, {"cpus": 64, "effective_cpus": 64, "real_memory": 64_000}
    fault = {"state": ["DOWN"], "reason": NASTY} if day in (10, 60, 61) else {}
    nodes = [
        node("n1", **size, partitions=[NASTY], state=["MIXED"], alloc_cpus=cpus, alloc_memory=500 * cpus),
        node("n2", **size, partitions=["spare"], **fault),
    ]
    return {"jobs": jobs, "nodes": nodes, "partitions": [partition(NASTY, "n1"), partition("spare", "n2")]}
