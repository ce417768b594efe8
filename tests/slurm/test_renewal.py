"""Renewing SLURM_JWT, with a stand-in for scontrol and with the real one."""

import os
import sys
import time

import jwt
import pytest

from monster.settings import SlurmSettings, load_settings
from monster.sources.slurm.tokens import Tokens
from tests import labs

KEY, OTHER_KEY = bytes(range(32)), bytes(range(1, 33))
REMOTE = "https://slurm.example"
# As the real one, it logs in with SLURM_JWT if that is set.
SCONTROL = f"""#!{sys.executable}
import os, sys, time, jwt
if os.path.exists(sys.argv[0] + ".down"):
    sys.exit(1)
user = "alice"
if "SLURM_JWT" in os.environ:
    user = jwt.decode(os.environ["SLURM_JWT"], {KEY!r}, ["HS256"])["sun"]
now = int(time.time())
print("SLURM_JWT=" + jwt.encode(dict(iat=now, exp=now + 1800, sun=user), {KEY!r}))
"""


@pytest.fixture(autouse=True)
def scontrol(tmp_path, monkeypatch):
    path = tmp_path / "scontrol"
    path.write_text(SCONTROL)
    path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return path


@pytest.fixture
def export(monkeypatch):
    def set_token(age=1000, key=KEY, **claims):
        issued = int(time.time()) - age
        token = jwt.encode({"iat": issued, "exp": issued + 1800, "sun": "alice", **claims}, key)
        monkeypatch.setenv("SLURM_JWT", token)
        return token

    return set_token


def sent(**settings):
    return Tokens(SlurmSettings(**{"url": REMOTE, **settings})).headers().get("X-SLURM-USER-TOKEN")


def is_fresh(token):
    return jwt.decode(token, KEY, ["HS256"])["exp"] > time.time() + 1700


def test_a_collector_renews_a_half_spent_token_and_says_so_once(export, slurm, db, command):
    export()
    slurm.show()
    done = command("collect", "--once", "--slurm-url", slurm.url, "--database-url", db.url)
    assert all(is_fresh(headers["X-SLURM-USER-TOKEN"]) for _, headers in slurm.requests)
    assert (done.status, done.err.count("scontrol")) == (0, 1)


def test_a_young_token_is_kept(export):
    assert export(age=10) == sent()


@pytest.mark.parametrize(
    "token",
    [{"key": OTHER_KEY}, {"sun": "bob"}, {"iss": "https://id.example"}, {"age": 2000}],
    ids=["another cluster's", "another user's", "an identity provider's", "too old to tell"],
)
def test_a_token_that_may_not_be_from_this_scontrol_is_not_replaced(export, token):
    assert export(**token) == sent()


def test_an_expired_token_is_replaced_for_a_server_on_this_machine(export):
    export(age=2000)
    assert is_fresh(sent(url="unix:///run/slurmrestd.sock"))


def test_no_token_is_made_where_none_was_given():
    assert sent(url="http://127.0.0.1:1") is None


def test_no_token_is_made_for_one_of_several_clusters(export, tmp_path):
    given = export()
    (tmp_path / "two.toml").write_text(
        f'[[clusters]]\nname = "a"\nslurm = {{ url = "{REMOTE}" }}\n'
        f'[[clusters]]\nname = "b"\nslurm = {{ url = "{REMOTE}", token_variable = "SLURM_JWT" }}\n'
    )
    clusters = load_settings(tmp_path / "two.toml").each_cluster()
    assert [Tokens(each.slurm).headers().get("X-SLURM-USER-TOKEN") for each in clusters] == [None, given]


def test_a_failing_scontrol_leaves_the_old_token_and_is_tried_again(export, scontrol, monkeypatch):
    given, down = export(), scontrol.with_suffix(".down")
    down.touch()
    assert sent() == given
    down.unlink()
    later = time.time() + 31
    monkeypatch.setattr(time, "time", lambda: later)
    assert is_fresh(sent())


@pytest.mark.parametrize(
    ("key", "expected"), [(KEY, "renews it"), (OTHER_KEY, "another cluster's")], ids=["own", "foreign"]
)
def test_doctor_tries_the_renewal(export, slurm, command, key, expected):
    export(age=10, key=key)
    slurm.show()
    (line,) = (
        each for each in command("doctor", "--slurm-url", slurm.url).out.splitlines() if " token " in each
    )
    assert (line.startswith("ok"), expected in line) == (key == KEY, True)


@pytest.mark.lab
def test_with_real_slurm(scontrol, monkeypatch, export, command):
    with labs.SlurmLab(labs.SLURM_RELEASES[0]) as lab:
        run = f"bash {labs.SCRIPTS}/slurm-lab run {lab.release} runuser -u alice --"
        scontrol.write_text(f'#!/bin/sh\nexec {run} env ${{SLURM_JWT:+SLURM_JWT=$SLURM_JWT}} scontrol "$@"\n')
        assert export(key=OTHER_KEY) == sent(url=lab.url)
        given = lab.run("scontrol token username=alice lifespan=8").strip().removeprefix("SLURM_JWT=")
        monkeypatch.setenv("SLURM_JWT", given)
        tokens = Tokens(SlurmSettings(url=lab.url))
        time.sleep(9)
        assert tokens.headers()["X-SLURM-USER-TOKEN"] != given
        for url, bearer in ((lab.url, "false"), (lab.url, "true"), (f"unix://{lab.socket}", "false")):
            monkeypatch.setenv("MONSTER_SLURM__BEARER", bearer)
            done = command("nodes", "--slurm-url", url)
            assert (done.status, "cpu-8" in done.out) == (0, True), done.err
