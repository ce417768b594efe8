"""docker-compose.yml, as Compose itself reads it. No container is started."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import new_database

ROOT = Path(__file__).parent.parent
REQUIRED = {
    "DB_ADMIN_PASSWORD": "for-the-administrator",
    "DB_PASSWORD": "p@ss:w/rd?#%41&' x",
    "DB_READER_PASSWORD": "for-the-reader",
    "GRAFANA_PASSWORD": "for-grafana",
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
            [*program, "--env-file", ".env.example", "--profile", "demo", "config", "--format", "json"],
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


@pytest.mark.parametrize("name", ["db", "collector", "grafana"])
def test_service_is_checked_and_keeps_its_data(services, name):
    assert services[name]["healthcheck"]["test"][0] == "CMD"
    assert "volume" in {volume["type"] for volume in services[name]["volumes"]}


@pytest.mark.parametrize(("name", "server"), [("grafana", "db"), ("demo-grafana", "demo-db")])
def test_grafana_is_provisioned_with_only_the_readers_password(services, name, server):
    environment = services[name]["environment"]
    mounts = {volume["target"]: Path(volume["source"]) for volume in services[name]["volumes"]}
    source = (mounts["/etc/grafana/provisioning/datasources"] / "monster.yaml").read_text()
    filled = re.sub(r"\$(\w+)", lambda found: environment[found[1]], source)
    for line in (f"url: {server}:5432", "user: monster_reader", "password: for-the-reader"):
        assert f" {line}\n" in filled
    assert not {REQUIRED["DB_ADMIN_PASSWORD"], REQUIRED["DB_PASSWORD"]} & set(environment.values())
    folder = "/etc/grafana/provisioning/dashboards"
    assert f"path: {folder}/monster\n" in (mounts[folder] / "monster.yaml").read_text()
    home = Path(environment["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (mounts[folder] / home.relative_to(folder)).is_file()


def test_demo_shares_no_service_or_volume_with_real_history(services):
    demo = {name for name, service in services.items() if service.get("profiles") == ["demo"]}
    assert demo == {"demo", "demo-db", "demo-grafana"}

    def volumes(names):
        return {
            v["source"] for name in names for v in services[name].get("volumes", ()) if v["type"] == "volume"
        }

    assert not volumes(demo) & volumes(services.keys() - demo)
    assert {other for name in demo for other in services[name].get("depends_on", ())} <= demo
    assert "@demo-db/" in services["demo"]["environment"]["MONSTER_DATABASE__URL"]


def test_demo_script_fills_its_server_and_can_run_again(services, postgresql_url, tmp_path):
    (script,) = services["demo"]["command"]
    script = script.replace("$$", "$").replace("monster demo", "monster demo --hours 1")
    with new_database(postgresql_url) as db:
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "MONSTER_DATA_DIR": str(tmp_path),
            "MONSTER_DATABASE__URL": db.url,
        }
        for attempt in (script, script.partition("\n")[2]):
            command = [*services["demo"]["entrypoint"], attempt]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        assert db.value("SELECT has_table_privilege('monster_reader', 'monster.jobs', 'SELECT')")
        assert db.value("SELECT sum(cpu_hours) FROM usage_hours('-infinity', 'infinity', 'demo')") > 0


def test_example_lists_every_variable():
    used = re.findall(r"\$\{(\w+)", (ROOT / "docker-compose.yml").read_text())
    assert set(used) == set(re.findall(r"^(\w+)=", (ROOT / ".env.example").read_text(), re.MULTILINE))


def test_build_context_holds_what_the_dockerfile_copies():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    admitted = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(" ".join(copies).split()) == set(admitted)
    assert all((ROOT / name).exists() for name in admitted)
