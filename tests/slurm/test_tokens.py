import time

import jwt
import pytest

from monster.errors import SlurmError
from monster.settings import SlurmSettings
from monster.sources.slurm.tokens import Tokens

KEY = bytes(range(32))


def token(lifespan=600, user="alice"):
    return jwt.encode({"exp": int(time.time()) + lifespan, "sun": user}, KEY)


@pytest.mark.parametrize("saved", ["{}", "{}\n", "SLURM_JWT={}\n", "\ufeffexport SLURM_JWT='{}'\r\n\r\n"])
def test_a_token_file_as_people_save_it(tmp_path, saved):
    given = token()
    (tmp_path / "token").write_text(saved.format(given), encoding="utf-8")
    headers = Tokens(SlurmSettings(token_file=tmp_path / "token")).headers()
    assert headers == {"X-SLURM-USER-TOKEN": given, "X-SLURM-USER-NAME": "alice"}


def test_a_minted_token_is_signed_with_the_key(tmp_path):
    (tmp_path / "key").write_bytes(KEY)
    headers = Tokens(SlurmSettings(jwt_key=tmp_path / "key", user="slurm")).headers()
    claims = jwt.decode(headers["X-SLURM-USER-TOKEN"], KEY, ["HS256"], options={"require": ["exp", "iat"]})
    assert claims["sun"] == headers["X-SLURM-USER-NAME"] == "slurm"


def test_a_command_runs_again_only_when_its_token_is_half_spent(tmp_path, monkeypatch):
    tokens = Tokens(
        SlurmSettings(token_command=f"echo >>{tmp_path}/runs; echo Welcome; echo SLURM_JWT={token()}")
    )
    began = time.time()
    runs = []
    for elapsed in (0, 290, 310):
        monkeypatch.setattr(time, "time", lambda now=began + elapsed: now)
        assert tokens.headers()["X-SLURM-USER-NAME"] == "alice"
        runs.append(len((tmp_path / "runs").read_text()))
    assert runs == [1, 1, 2]


@pytest.mark.parametrize("command", ["echo hunter2; exit 3", "echo hunter2 is no token"])
def test_a_failing_command_is_reported_without_its_output(command):
    with pytest.raises(SlurmError, match="token_command") as failure:
        Tokens(SlurmSettings(token_command=command)).headers()
    assert "hunter2" not in str(failure.value)


def test_no_user_name_is_guessed(monkeypatch):
    given = jwt.encode({"iss": "https://id.example", "preferred_username": "alice"}, KEY)
    monkeypatch.setenv("SLURM_JWT", given)
    assert Tokens(SlurmSettings()).headers() == {"X-SLURM-USER-TOKEN": given}
    assert Tokens(SlurmSettings(user="bob")).headers()["X-SLURM-USER-NAME"] == "bob"
    monkeypatch.setenv("SLURM_JWT", jwt.encode({"username": "carol"}, KEY))
    assert Tokens(SlurmSettings()).headers()["X-SLURM-USER-NAME"] == "carol"


def test_a_bearer_token_is_sent_once_and_stays_out_of_messages(slurm, command, monkeypatch):
    given = jwt.encode({"iss": "https://id.example"}, KEY)
    monkeypatch.setenv("SLURM_JWT", given)
    monkeypatch.setenv("MONSTER_SLURM__BEARER", "true")
    slurm.show()
    slurm["nodes"] = lambda request: (401, f"refused {request.headers['Authorization']}".encode())
    done = command("nodes", "--slurm-url", slurm.url)
    assert "refused Bearer (token)" in done.err
    sent = {(each.get("Authorization"), each.get("X-SLURM-USER-TOKEN")) for _, each in slurm.requests}
    assert sent == {(f"Bearer {given}", None)}
