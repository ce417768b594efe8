"""Commands with a full or closed stream, in an ASCII locale, or run by a user who has no name."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import MONSTER
from tests.replay import T0, job

ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
NAME = "größe-模拟"
# Another uid could read neither this Python nor the test's database, so only the look-up fails.
NAMELESS = """
import os, pwd
def unknown(uid): raise KeyError(uid)
pwd.getpwuid = unknown
for name in ("HOME", "USER", "LOGNAME", "LNAME", "USERNAME", "XDG_DATA_HOME"): os.environ.pop(name, None)
from monster.cli.app import main
main()
"""


@pytest.fixture(autouse=True)
def history(db, slurm, rig, monkeypatch):
    slurm.show(jobs=[job(1, name=NAME)])
    rig.poll(T0)
    monkeypatch.setenv("MONSTER_DATABASE__URL", db.url)


def shell(words, program=MONSTER, **variables):
    line = f"exec {shlex.join(program)} {words}"
    return subprocess.run(line, shell=True, env=os.environ | variables, capture_output=True, timeout=120)


def assert_one_line(done, status, phrase):
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, line.startswith("monster: "), phrase in line) == (status, True, True), line


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("db status >/dev/full", "No space left"),
        ("--help >/dev/full", "No space left"),
        ("sql 'SELECT generate_series(1, 100000)' >/dev/full", "No space left"),
        ("export jobs -o /dev/full", "No space left"),
        ("db status >&-", "standard output"),
    ],
)
def test_output_that_cannot_be_written(words, cause):
    assert_one_line(shell(words), 1, cause)


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", "<&- >&- 2>&-"])
def test_a_log_that_cannot_be_written_does_not_stop_a_poll(redirection, db, slurm):
    done = shell(f"collect --once --cluster other --slurm-url {slurm.url} {redirection}")
    assert (done.returncode, done.stdout) == (0, b"")
    assert db.column("SELECT ok FROM polls WHERE cluster = 'other'") == [True]


def test_no_reader_is_made_whose_password_cannot_be_shown(db):
    assert_one_line(shell("db reader unseen >/dev/full"), 1, "No space left")
    assert db.value("SELECT to_regrole('unseen')") is None


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("sql --format csv 'SELECT name FROM jobs'", NAME.encode()),
        (f"sql --format csv \"SELECT count(*) FROM jobs WHERE name = '{NAME}'\"", b"count\n1\n"),
        ("sql 'SELECT name FROM jobs'", NAME.encode("ascii", "backslashreplace")),
        ("job 1 --format csv", NAME.encode()),
        ("export jobs", NAME.encode()),
    ],
)
def test_an_ascii_locale_loses_no_character(words, expected):
    done = shell(words, **ASCII)
    assert (done.returncode, expected in done.stdout) == (0, True), done.stderr


def test_a_user_without_a_name_or_a_home(slurm, tmp_path):
    nameless = [sys.executable, "-c", NAMELESS]
    assert_one_line(shell(f"tasks --data-dir {tmp_path}", nameless), 2, "--user")
    assert shell("tasks 1", nameless).returncode == 0
    assert shell(f"nodes --slurm-url {slurm.url}", nameless, SLURM_JWT="opaque").returncode == 0
    assert_one_line(shell("db status", nameless, MONSTER_DATABASE__URL=""), 2, "no home directory")
    assert_one_line(shell("db status", nameless, MONSTER_HOSTS="~/hosts.csv"), 2, "full path")
    assert not Path("~").exists()
