"""A collector whose clock the test drives: in the test's process, or in one that can be killed."""

import contextlib
import json
import subprocess
import sys

from monster.cli.logs import log_to_stderr
from monster.collect.collector import Collector
from monster.errors import MonsterError
from monster.settings import Settings
from monster.store.database import Database


class Driven:
    def __init__(self, database_url, url, slurm=None, **settings):
        self.now = 0
        self.collector = Collector(
            Settings(slurm={"url": url, **(slurm or {})}, **settings), lambda: self.now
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
        command = [sys.executable, "-m", __name__, json.dumps(arguments, default=str)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout.readline() == "ready\n"

    def begin(self, at):
        print(at, file=self.process.stdin, flush=True)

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
        print(json.dumps(driven.tick(int(line))), flush=True)  # noqa: T201
