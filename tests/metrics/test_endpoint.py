"""`monster collect --metrics`."""

import contextlib
import json
import re
import socket
import subprocess

import pytest
import requests

from monster.metrics.exposition import Exporter
from monster.metrics.server import parse_address
from tests.faults.conftest import eventually
from tests.faults.driven import Driven
from tests.metrics.scraping import ALERTS, VPENSO, Metrics, documented, program, reserved_port
from tests.replay import T0, Replay, job, node


@pytest.fixture
def drive(slurm, tmp_path):
    """Makes collectors whose clock the test drives. Each has a `scrape`."""
    with contextlib.ExitStack() as stack:

        def make(database, name="one", **settings):
            driven = Driven(database.url, slurm.url, data_dir=tmp_path / name, **settings)
            stack.callback(driven.close)
            exporter = Exporter([driven.collector], labelled=False)
            driven.scrape = lambda: Metrics(exporter.text())
            return driven

        yield make


def get(url, **parameters):
    with requests.Session() as session, contextlib.suppress(requests.ConnectionError):
        session.trust_env = False
        return session.get(url, params=parameters, timeout=30)
    return None


def test_a_scrape_asks_nothing_and_stale_data_is_withheld(db, whole_slurm, drive):
    driven = drive(db)
    assert (driven.scrape().one("monster_up"), driven.scrape().of_slurm()) == (0, set())
    driven.tick(T0)
    driven.tick(T0, "shares")
    whole_slurm.requests.clear()
    # Any use of the connection would now fail.
    db.rows(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
        "WHERE application_name = 'monster' AND datname = current_database()"
    )
    driven.now = T0 + 119
    metrics = driven.scrape()
    assert metrics.keys() == documented() >= VPENSO.keys()
    assert set(re.findall(r"\b(?:slurm|monster)_\w+", ALERTS.read_text())) <= metrics.keys() | documented(
        of_hardware=True
    )
    assert (metrics.one("monster_up"), metrics.one("monster_database_up"), whole_slurm.requests) == (1, 1, [])
    # As while a poll hangs.
    driven.now = T0 + 180
    metrics = driven.scrape()
    assert (metrics.one("monster_up"), metrics.of_slurm()) == (0, set())
    assert metrics.one("monster_last_good_poll_timestamp_seconds") == T0


def test_an_expired_token_turns_the_signal_red_until_it_is_replaced(db, slurm, drive):
    slurm.show(jobs=[job(1)])
    driven = drive(db)
    names = ("up", "polls_total", "failed_polls_total", "last_good_poll_timestamp_seconds")

    def after(at):
        driven.tick(at)
        metrics = driven.scrape()
        return *(metrics.one(f"monster_{name}") for name in names), bool(metrics.of_slurm())

    assert after(T0) == (1, 1, 0, T0, True)
    slurm["nodes"] = slurm["jobs"] = (401, b"Authentication failure")
    assert after(T0 + 61) == (0, 2, 1, T0, False)
    slurm.show(jobs=[job(1), job(2), job(3, job_state=7)])
    assert after(T0 + 120) == (1, 3, 1, T0 + 120, True)
    assert [driven.scrape().one(name) for name in ("slurm_queue_running", "monster_rejected_records")] == [
        2,
        1,
    ]


def test_a_refused_poll_is_not_served(db, slurm, drive):
    driven = drive(db)
    slurm.show()
    driven.tick(T0)
    slurm.show(nodes=[node("stranger")])
    assert "other nodes" in driven.tick(T0 + 60)
    assert (driven.scrape().one("monster_up"), driven.scrape().of_slurm()) == (0, set())


def test_slurm_is_served_while_the_database_is_down(server, slurm, drive):
    slurm.show()
    driven = drive(server)

    def after(at):
        driven.tick(at)
        metrics = driven.scrape()
        assert (metrics.one("monster_up"), metrics.one("slurm_cpus_total")) == (1, 16)
        assert metrics.one("monster_spool_limit_bytes") == 2**31
        spool = metrics.one("monster_spooled_polls"), metrics.one("monster_spool_bytes") > 0
        return metrics.one("monster_database_up"), *spool

    assert after(T0) == (1, 0, False)
    server.crash()
    assert after(T0 + 60) == (0, 1, True)
    server.start()
    assert after(T0 + 120) == (1, 0, False)


def test_a_standby_serves_only_its_health_until_it_takes_over(db, slurm, drive):
    slurm.show()
    first, second = drive(db), drive(db, "two")
    first.tick(T0)
    second.tick(T0 + 1)
    metrics = second.scrape()
    assert (metrics.one("monster_standing_by"), metrics.one("monster_up"), metrics.of_slurm()) == (
        1,
        1,
        set(),
    )
    first.close()
    eventually(lambda: second.tick(second.now + 60) or not second.collector.slurm.health.standing_by)
    assert [second.scrape().one(name) for name in ("monster_standing_by", "slurm_cpus_total")] == [0, 16]


def test_only_a_named_host_leaves_the_loopback():
    assert parse_address("9341") == parse_address(":9341") == ("127.0.0.1", 9341)
    assert parse_address("[::1]:9341") == ("::1", 9341)
    assert parse_address("0.0.0.0:80") == ("0.0.0.0", 80)


def test_a_wrong_address_is_refused_before_a_database_is_made(slurm, command, tmp_path):
    def refusal(*arguments):
        done = command("collect", "--slurm-url", slurm.url, "--data-dir", tmp_path / "data", *arguments)
        assert (done.status, (tmp_path / "data").exists()) == (2, False)
        return done.err

    for address in ("", "0", "65536", "localhost", "::1:80", "http://127.0.0.1:80", "[\0]:80"):
        assert "HOST:PORT" in refusal(f"--metrics={address}")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("--metrics", taken.getsockname()[1])
    assert "monster metrics" in refusal("--once", "--metrics", "9341")


@pytest.fixture
def ports():
    with reserved_port() as one, reserved_port() as two:
        yield one, two


def test_real_prometheus_scrapes_two_clusters(db, whole_slurm, start_collector, tmp_path, ports):
    prometheus, port, web = program("prometheus"), ports[0], f"127.0.0.1:{ports[1]}"
    scraping = {"job_name": "monster", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    settings = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": [str(ALERTS)]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings | {"scrape_configs": [scraping]}))

    def query(expression, label):
        reply = get(f"http://{web}/api/v1/query", query=expression)
        results = reply.json()["data"]["result"] if reply else []
        return {each["metric"].get(label): float(each["value"][1]) for each in results}

    with Replay() as small, contextlib.ExitStack() as stack:
        small.show(jobs=[job(1, account='"é\\\n')])
        (tmp_path / "both.toml").write_text(
            f'[[clusters]]\nname = "big"\nslurm.url = "{whole_slurm.url}"\n'
            f'[[clusters]]\nname = "small"\nslurm.url = "{small.url}"\n'
        )
        collector = start_collector(db.url, "--config", tmp_path / "both.toml", "--metrics", str(port))
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address={web}"]
        options.append("--scrape.discovery-reload-interval=100ms")
        running = stack.enter_context(subprocess.Popen([prometheus, *options], cwd=tmp_path))
        stack.callback(running.kill)
        eventually(lambda: query("slurm_cpus_total", "cluster") == {"big": 168, "small": 16})
        eventually(lambda: query('{cluster="big"}', "__name__").keys() >= documented())
        eventually(lambda: query('slurm_account_jobs_running{cluster="small"}', "account") == {'"é\\\n': 1})
        assert get(f"http://127.0.0.1:{port}/other").status_code == 404
        small["nodes"] = (401, b"Authentication failure")
        eventually(lambda: query('ALERTS{alertname="MonsterPollsFailing"}', "cluster") == {"small": 1})
        eventually(lambda: query("slurm_cpus_total", "cluster") == {"big": 168})
        # A client that says nothing does not hold up the end.
        stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        collector.terminate()
        assert (collector.wait(20), "Traceback" in collector.log()) == (0, False)
    # Once at the start, and once more if the clock passes a multiple of five minutes meanwhile.
    assert sum(path.endswith("/shares") for path, _ in whole_slurm.requests) in (1, 2)
