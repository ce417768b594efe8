"""Real Slurm and real TimescaleDB, started by the scripts in lab/."""

import contextlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parent / "lab"
SLURM_RELEASES = os.environ.get("MONSTER_TEST_SLURM", "24.11").split()

on_both_servers = pytest.mark.parametrize(
    "db", ["postgresql", pytest.param("timescaledb", marks=pytest.mark.lab)], indirect=True
)


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def script(name, *arguments, stdin=None):
    if os.geteuid() != 0:
        unavailable("the labs need root")
    if not (shutil.which("mmdebstrap") and shutil.which("curl")):
        unavailable("the labs need mmdebstrap and curl: apt-get install mmdebstrap curl")
    done = subprocess.run(["bash", SCRIPTS / name, *arguments], input=stdin or b"", capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-3000:]
    return done.stdout.decode(errors="replace")


def _exports(text):
    return dict(word.split("=", 1) for word in shlex.split(text) if "=" in word)


@contextlib.contextmanager
def timescale():
    script("timescale-lab", "down")
    try:
        yield _exports(script("timescale-lab", "up"))["TIMESCALE_URL"]
    finally:
        script("timescale-lab", "down")


class SlurmLab:
    def __init__(self, release):
        self.release = release

    def __enter__(self):
        self.do("down")
        exports = _exports(self.do("up"))
        self.url, self.token = exports["SLURM_URL"], exports["SLURM_JWT"]
        self.key, self.socket = exports["SLURM_JWT_KEY"], exports["SLURM_SOCKET"]
        return self

    def __exit__(self, *_):
        self.do("down")

    def do(self, verb, *arguments, stdin=None):
        return script("slurm-lab", verb, self.release, *arguments, stdin=stdin)

    def run(self, command):
        return self.do("run", "bash", "-ec", command)

    def change(self, moment):
        self.do("run", "bash", "-s", moment, stdin=(SCRIPTS / "changes.sh").read_bytes())
