"""monster as users install it, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.empty_db

CHECKOUT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git URL"])
def test_an_installed_monster_collects(way, db, slurm, tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(
        CHECKOUT, source, symlinks=True, ignore=shutil.ignore_patterns(".*", "tests", "__pycache__")
    )
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        (requirement,) = tmp_path.glob("monster_hpc-*.whl")
    else:
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=t@example", "commit", "-m", "."],
        ):
            run("git", *step, cwd=source)
        requirement = f"git+file://{source}"
    run(*pip, "install", "--no-deps", "--target", target, requirement)
    shutil.rmtree(source)
    slurm.play("24.11.5", "a", 42)
    # -S leaves out the checkout's own editable install; its dependencies come by PYTHONPATH.
    environment = os.environ | {"PYTHONPATH": f"{target}{os.pathsep}{sysconfig.get_path('purelib')}"}
    arguments = ["collect", "--once", "--slurm-url", slurm.url, "--database-url", db.url]
    run(sys.executable, "-S", target / "bin" / "monster", *arguments, cwd=tmp_path, env=environment)
    assert db.value("SELECT count(*) FROM nodes") == 15
    assert (target / "monster" / "config" / "monster.example.toml").is_file()
