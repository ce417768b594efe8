"""A collector whose clock the test drives: in the test's process, or in one that can be killed."""

import contextlib
import copy
import json
import subprocess
import sys
from dataclasses import replace

from monster.cli.logs import log_to_stderr
from monster.demo.cluster import Cluster
from monster.sources.slurm.client import Client
from tests.demo.scenarios import EVENTFUL, START
from tests.harness import Db, Rig

NO_DATABASE = "host=/nowhere"
# Otherwise the load on the machine would decide whether jobs are fetched by id.
FULL_REPLIES = {"max_staleness": 0}


def small_cluster(seed):
    return Cluster(seed, start=START, nodes=16, jobs=70, rates=replace(EVENTFUL, max_job_id=10**6))


def hurry(poller, endpoint):
    """Gives one endpoint, or none, a short deadline. On a busy machine the others need their long one."""
    patient = poller._slurmctld._client
    # The copy would keep the last replacement alive, and that the copy before it.
    vars(patient).pop("get", None)
    hasty = copy.copy(patient)
    hasty._timeout = 0.2
    patient.get = lambda path: Client.get(hasty if path.endswith(f"/{endpoint}") else patient, path)


class Driven(Rig):
    """Takes full replies, and a database that may be down."""

    def __init__(self, database_url, url, slurm=None, **settings):
        super().__init__(Db(database_url), url, slurm=FULL_REPLIES | (slurm or {}), **settings)


class DrivenProcess:
    def __init__(self, **arguments):
        self.hurried = None
        command = [sys.executable, "-m", __name__, json.dumps(arguments, default=str)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout.readline() == "ready\n"

    def begin(self, at):
        print(at, self.hurried, file=self.process.stdin, flush=True)

    def tick(self, at):
        self.begin(at)
        return json.loads(self.process.stdout.readline())

    def kill(self):
        self.process.kill()
        with contextlib.suppress(BrokenPipeError):
            self.process.communicate()


if __name__ == "__main__":
    log_to_stderr(errors_only=True)
    driven = Driven(**json.loads(sys.argv[1]))
    print("ready", flush=True)  # noqa: T201
    for line in sys.stdin:
        at, hurried = line.split()
        hurry(driven.poller, hurried)
        print(json.dumps(driven.tick(int(at))), flush=True)  # noqa: T201
