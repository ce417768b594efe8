"""Real Slurm and real TimescaleDB, started by the scripts in lab/."""

import contextlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPTS = Path(__file__).parent / "lab"
SLOT = os.environ.get("MONSTER_TEST_SLOT", "")
TIMESCALE_ROOT = Path(os.environ.get("LAB_DIR", f"/var/tmp/monster-test-lab{SLOT}")) / "timescale" / "root"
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


def in_timescale_lab(program, *arguments):
    chroot = ["chroot", "--userspec=postgres:postgres", TIMESCALE_ROOT, "env", "-i", "LANG=C.UTF-8"]
    subprocess.run([*chroot, f"/usr/lib/postgresql/17/bin/{program}", *arguments], check=True)


@contextlib.contextmanager
def primary_and_replica():
    """Two more servers in the TimescaleDB lab, which must be built."""
    primary = 17791 + 200 * int(SLOT or 0)
    ports = {"primary": primary, "replica": primary + 1}

    def start(name):
        options = f"-p {ports[name]} -k /tmp -h 127.0.0.1 -c shared_preload_libraries=timescaledb"
        options += " -c timescaledb.telemetry_level=off"
        in_timescale_lab("pg_ctl", "start", "-D", f"/tmp/{name}", "-l", f"/tmp/{name}.log", "-o", options)

    def stop(name):
        if (TIMESCALE_ROOT / "tmp" / name / "postmaster.pid").exists():
            in_timescale_lab("pg_ctl", "stop", "-D", f"/tmp/{name}", "-m", "immediate")

    for name in ports:
        shutil.rmtree(TIMESCALE_ROOT / "tmp" / name, ignore_errors=True)
    try:
        in_timescale_lab("initdb", "-D", "/tmp/primary", "--auth=trust", "--no-sync")
        start("primary")
        in_timescale_lab(
            "pg_basebackup", "-D", "/tmp/replica", "-h", "127.0.0.1", "-p", str(primary), "-R", "-c", "fast"
        )
        start("replica")
        yield SimpleNamespace(
            both_url=f"postgresql://postgres@127.0.0.1:{primary + 1},127.0.0.1:{primary}/postgres",
            replica_url=f"postgresql://postgres@127.0.0.1:{primary + 1}/postgres",
            crash_primary=lambda: stop("primary"),
        )
    finally:
        for name in ports:
            stop(name)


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

    def look(self):
        """Jobs, nodes, partitions and the pending, without the figures that change by themselves."""
        quiet = r"sed -E 's/(RunTime|LastSchedEval|Priority|CPULoad|FreeMem)=\S+//g; s/\+PLANNED//'"
        return [
            self.run(f"scontrol -a -d show job | {quiet}"),
            self.run(f"scontrol -a show nodes | {quiet}"),
            self.run("sinfo -a -h -o%R,%C"),
            self.run("squeue -a -r -h -o%P --states=PENDING"),
        ]
