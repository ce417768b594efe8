import re
from pathlib import Path

import pytest

from generate.reference import reference_page
from monster.settings import load_settings, setting_names

EXAMPLE = Path(__file__).parents[2] / "config" / "monster.example.toml"


def test_flags_come_before_the_environment_before_the_file(tmp_path, monkeypatch):
    file = tmp_path / "monster.toml"
    text = 'cluster = "file"\ninterval = 5\nhosts = "h.csv"\n'
    text += '[slurm]\nurl = "http://file"\nuser = "file"\ntimeout = 9'
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("MONSTER_CLUSTER", "environment")
    monkeypatch.setenv("MONSTER_SLURM__URL", "http://environment")
    monkeypatch.setenv("MONSTER_SLURM__USER", "environment")
    monkeypatch.setenv("MONSTER_INTERVAL", "")
    settings = load_settings(file, slurm__url="http://flag:6820/slurm/v0.0.42/jobs", cluster=None)
    assert (settings.slurm.url, settings.slurm.user, settings.slurm.timeout) == (
        "http://flag:6820",
        "environment",
        9,
    )
    assert (settings.cluster, settings.interval, settings.hosts) == ("environment", 5, tmp_path / "h.csv")


def test_the_example_shows_every_setting_and_loads(tmp_path):
    text = EXAMPLE.read_text()
    assert [
        name for name in setting_names() if not re.search(rf"^#?(\[\[)?{name.split('.')[-1]}\b", text, re.M)
    ] == []
    uncommented = re.sub(r"^#(?=\S)(?!token_command|jwt_key|password =)", "", text, flags=re.M)
    (tmp_path / "all.toml").write_text(uncommented)
    assert load_settings(tmp_path / "all.toml").host_rules


@pytest.mark.parametrize(
    ("file", "complaint"),
    [
        ("intervall = 5", "did you mean interval?"),
        ('[slurm]\ntokenfile = "x"', "did you mean slurm.token_file?"),
        ('[slurm]\nhosts = "x"', "did you mean hosts?"),
        ("interval = 0", "interval is wrong"),
        ("cluster = quanah", "not valid TOML"),
        ('hosts = "missing.csv"', "cannot read the mapping file"),
        ('[slurm]\nca_file = "missing.pem"', "does not exist"),
        ('[slurm]\ntoken_file = "a"\njwt_key = "b"', "only one of"),
        ('[[host_rules]]\nmatch = "("\nbmc = "x"', "host_rules.0.match"),
        ('[database]\nurl = "postgresql://u:hunter2%@127.0.0.1:1/db"', "malformed"),
        ('[database]\nurl = "postgresql://u:hunter2/x@127.0.0.1:1/db"', "malformed"),
        ('[database]\nurl = "postgresql://u:x@hunter2@127.0.0.1:1/db"', "malformed"),
    ],
)
def test_a_wrong_file_gets_one_clear_line(command, slurm, tmp_path, file, complaint):
    (tmp_path / "monster.toml").write_text(file)
    status, out, err = command(
        "collect", "--once", "--slurm-url", slurm.url, "--config", tmp_path / "monster.toml"
    )
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert complaint in err
    assert "hunter2" not in err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["collect"], "--slurm-url"),
        (["collect", "--slurm-url", "127.0.0.1:1"], "http://HOST:PORT"),
        (["collect", "--slurm-url", "http://u:hunter2@127.0.0.1:1"], "SLURM_JWT"),
        (["collect", "--config", "missing.toml"], "cannot read the settings file"),
        (["collect", "--onse"], "--onse"),
        (["collect", "--interval", "soon"], "soon"),
        (["sql", "--format", "xml", "SELECT 1"], "xml"),
        (["colect"], "collect"),
    ],
)
def test_wrong_usage_exits_with_2(command, arguments, complaint):
    status, _, err = command(*arguments)
    assert (status, complaint in err, "hunter2" in err) == (2, True, False)


def test_a_misspelt_variable_is_not_ignored(command, monkeypatch):
    monkeypatch.setenv("MONSTER_DATABASE_URL", "postgresql://127.0.0.1:1/db")
    assert "did you mean MONSTER_DATABASE__URL?" in command("sql", "SELECT 1").err


def test_the_reference_page_is_current():
    assert (EXAMPLE.parents[1] / "docs" / "reference.md").read_text() == reference_page(), (
        "run: python -m generate"
    )
