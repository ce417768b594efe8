"""A collector whose clock the test drives: in the test's process, or in one that can be killed."""

import contextlib
import copy
import json
import subprocess
import sys
from dataclasses import replace

from monster.cli.logs import log_to_stderr
from monster.collect.collector import Collector
from monster.demo.cluster import Cluster
from monster.errors import MonsterError
from monster.settings import Settings
from monster.slurm.client import Client
from monster.store.database import Database
from tests.demo.scenarios import EVENTFUL, START

NO_DATABASE = "host=/nowhere"
# Otherwise the load on the machine would decide whether jobs are fetched by id.
FULL_REPLIES = {"max_staleness": 0}


def small_cluster(seed):
    return Cluster(seed, start=START, nodes=16, jobs=70, rates=replace(EVENTFUL, max_job_id=10**6))


def hurry(poller, endpoint):
    """Gives one endpoint, or none, a short deadline. On a busy machine the others need their long one."""
    patient = poller._source._client
    # The copy would keep the last replacement alive, and that the copy before it.
    vars(patient).pop("get", None)
    hasty = copy.copy(patient)
    hasty._timeout = 0.2
    patient.get = lambda path: Client.get(hasty if path.endswith(f"/{endpoint}") else patient, path)


class Driven:
    def __init__(self, database_url, url, slurm=None, **settings):
        self.now = 0
        self.collector = Collector(
            Settings(slurm={"url": url, **FULL_REPLIES, **(slurm or {})}, **settings), lambda: self.now
        )
        self.collector.attach(Database(database_url))

    def tick(self, at):
        """Gives the error, if any."""
        self.now = at
        try:
            self.collector.tick()
        except MonsterError as error:
            return str(error)
        return None

    def close(self):
        self.collector.close()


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
        hurry(driven.collector.poller, hurried)
        print(json.dumps(driven.tick(int(at))), flush=True)  # noqa: T201
