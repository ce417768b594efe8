"""docker-compose.yml, as Compose itself reads it. No container is started."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
REQUIRED = {
    "DB_ADMIN_PASSWORD": "for-the-administrator",
    "DB_PASSWORD": "p@ss:w/rd?#%41&' x",
    "MONSTER_SLURM__URL": "http://slurm.example:6820",
}


@pytest.fixture(scope="module")
def compose_config():
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]):
            usage = subprocess.run([*program, "config", "--help"], capture_output=True, text=True)
            if "--no-interpolate" in usage.stdout and "--format" in usage.stdout:
                break
    else:
        pytest.skip("needs Compose 2: `docker compose` or `docker-compose`")

    def run(variables):
        return subprocess.run(
            [*program, "--env-file", ".env.example", "config", "--format", "json"],
            cwd=ROOT,
            env={"PATH": os.environ["PATH"], "HOME": str(Path.home()), **variables},
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture(scope="module")
def services(compose_config):
    result = compose_config(REQUIRED)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("missing", REQUIRED)
def test_required_settings_have_no_default(compose_config, missing):
    result = compose_config({name: value for name, value in REQUIRED.items() if name != missing})
    assert result.returncode != 0
    assert missing in result.stderr


def test_collector_gets_its_own_password_outside_the_url(services):
    environment = services["collector"]["environment"]
    assert environment["MONSTER_DATABASE__URL"] == "postgresql://monster@db/monster"
    assert (
        environment["PGPASSWORD"] == services["db"]["environment"]["DB_PASSWORD"] == REQUIRED["DB_PASSWORD"]
    )
    assert REQUIRED["DB_ADMIN_PASSWORD"] not in environment.values()


def test_ports_are_on_loopback_only(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }


def test_database_is_a_pinned_community_edition_without_telemetry(services):
    assert re.fullmatch(r"timescale/timescaledb:\d+\.\d+\.\d+-pg\d+", services["db"]["image"])
    assert "timescaledb.telemetry_level=off" in services["db"]["command"]


@pytest.mark.parametrize("name", ["db", "collector"])
def test_service_is_checked_and_keeps_its_data(services, name):
    assert services[name]["healthcheck"]["test"][0] == "CMD"
    assert "volume" in {volume["type"] for volume in services[name]["volumes"]}


def test_example_lists_every_variable():
    used = re.findall(r"\$\{(\w+)", (ROOT / "docker-compose.yml").read_text())
    assert set(used) == set(re.findall(r"^(\w+)=", (ROOT / ".env.example").read_text(), re.MULTILINE))


def test_build_context_holds_what_the_dockerfile_copies():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    admitted = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(" ".join(copies).split()) == set(admitted)
    assert all((ROOT / name).exists() for name in admitted)
