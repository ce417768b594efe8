"""The usual mistakes, on every command: each gets one line that names it."""

import os

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from monster.cli.app import app
from tests.replay import T0

pytestmark = pytest.mark.empty_db

READERS = {
    "db status": [],
    "efficiency": [],
    "export": ["jobs"],
    "job": ["1"],
    "jobs": [],
    "node": ["n1"],
    "nodes": [],
    "partitions": [],
    "power": [],
    "report": [],
    "sql": ["SELECT 1"],
    "tasks": ["1"],
    "usage": [],
    "util": [],
}
OTHERS = {
    "backfill": ["--since", "1d"],
    "bmc check": [],
    "bmc discover": ["127.0.0.1:1"],
    "collect": ["--once"],
    "db copy": [],
    "db drop-cluster": ["old"],
    "db migrate": [],
    "db rates": [],
    "db reader": [],
    "demo": [],
    "import": [os.devnull],
    "metrics": [],
}
GROUPS = ("bmc", "db")
COMMANDS = {name: [*name.split(), *rest] for name, rest in (READERS | OTHERS).items()}
each_command = pytest.mark.parametrize("words", COMMANDS.values(), ids=COMMANDS)
each_reader = pytest.mark.parametrize("words", [COMMANDS[name] for name in READERS], ids=READERS)


def assert_refused(done, status, *phrases):
    (line,) = done.err.splitlines()
    assert (done.status, done.out) == (status, "")
    assert line.startswith("monster: ")
    assert [phrase for phrase in phrases if phrase not in line] == [], line


def test_no_command_is_left_out():
    names = {name for name in app if not name.startswith("-")} | {
        f"{group} {name}" for group in GROUPS for name in app[group]
    }
    # These two have tests of their own: one takes no settings, and the other lists what is wrong.
    assert {name for name in names if " -" not in name} - COMMANDS.keys() == {*GROUPS, "dashboards", "doctor"}


@each_command
def test_a_wrong_flag(command, words):
    name = " ".join(words[: 1 + (words[0] in GROUPS)])
    assert_refused(command(*words, "--databse-url", "x"), 2, "--databse-url", f"monster {name} --help")


@each_command
def test_a_misspelt_setting(command, words, tmp_path, monkeypatch):
    (tmp_path / "monster.toml").write_text("[database]\nretension_days = 30\n")
    assert_refused(command(*words, "--config", tmp_path / "monster.toml"), 2, "database.retention_days")
    monkeypatch.setenv("MONSTER_DATABASE_URL", "postgresql:///history")
    assert_refused(command(*words), 2, "MONSTER_DATABASE__URL")


@each_command
def test_a_missing_settings_file(command, words, tmp_path):
    assert_refused(command(*words, "--config", tmp_path / "absent.toml"), 2, "absent.toml", "No such file")


@each_reader
def test_no_database_yet(command, words, tmp_path):
    assert_refused(command(*words, "--data-dir", tmp_path / "data"), 1, "monster collect")
    assert_refused(command(*words, "--data-dir", tmp_path / "data", "--demo"), 1, "monster demo")
    assert not (tmp_path / "data").exists()


@each_reader
def test_an_empty_database(command, words, postgresql_url):
    assert_refused(command(*words, "--database-url", postgresql_url), 1, "monster collect")


def test_a_locked_table(command, db, slurm, rig):
    slurm.show()
    rig.poll(T0)
    with psycopg.connect(db.url) as forgotten:
        forgotten.execute("LOCK monster_data.polls")
        impatient = make_conninfo(db.url, options="-c lock_timeout=50")
        assert_refused(command("nodes", "--database-url", impatient), 1, "locked", "pg_stat_activity")


def test_a_backfill_names_what_slurmrestd_lacks(command, db, slurm, monkeypatch):
    slurm.show()
    backfill = ["backfill", "--since", "1d", "--slurm-url", slurm.url, "--database-url", db.url]
    assert "does not offer /slurmdb" in command(*backfill).err
    monkeypatch.setenv("MONSTER_SLURM__API_VERSION", "v0.0.41")
    assert "unset slurm.api_version" in command(*backfill, "--cluster", "lab").err
