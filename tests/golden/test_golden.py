"""Pins what users see on a fixed history. Other tests say whether it is right; these show that it changed.

After a change that is meant, run `pytest tests/golden --update-golden` and read the difference.
"""

import json
import re
import shlex
from pathlib import Path

import pytest

from monster.demo.bmc_polls import BmcPolls
from monster.demo.cluster import Cluster, Rates
from monster.store.bmc_writer import write_bmc_poll
from monster.store.poll_log import LoggedWriter
from monster.store.series import BMC
from tests.cli.test_efficiency import fill
from tests.harness import new_database
from tests.metrics import scraping
from tests.recordings import recorded
from tests.simulated import collecting

EXPECTED = Path(__file__).parent / "expected"
RATES = Path(__file__).parent / "rates.toml"
START, INTERVAL = 1_740_960_000, 1800  # Monday, 2025-03-03 00:00 UTC
AT = "--at '2025-03-04 15:00'"
DAY = "--from 2025-03-04 --to 2025-03-05"
ALL = "--from 2025-03-03 --to 2025-03-06"
USAGE = "SELECT account, round(sum(cpu_hours)) AS cpu_hours FROM hourly_usage GROUP BY 1 ORDER BY 1"
SENSORS = (
    "SELECT node, count(DISTINCT sensor) AS sensors, count(DISTINCT time) AS polls, "
    "max(value) FILTER (WHERE (kind, component) = ('power', 'node')) AS peak_watts, "
    "max(value) FILTER (WHERE kind = 'temperature') AS peak_celsius FROM bmc_readings GROUP BY 1 ORDER BY 1"
)
EVENTS = "SELECT node, time, severity, message FROM bmc_events ORDER BY time, node LIMIT 12"
STORED = {
    "nodes.txt": f"nodes {AT}",
    "nodes.csv": f"nodes {AT} --format csv",
    "nodes_out_of_service.txt": f"nodes -R {AT}",
    "nodes_reasons.txt": f"nodes -R {AT} --from 2025-03-03",
    "util.txt": f"util {AT}",
    "util.json": f"util {AT} --format json",
    "partitions.txt": f"partitions {AT}",
    "node.txt": f"node cpu01 {DAY}",
    "node_at.txt": f"node cpu01 {AT}",
    "job.txt": "job 264",
    "job.json": "job 264 --format json",
    "node_sensors.txt": f"node gpu01 {AT} --section sensors",
    "power.txt": f"power {AT} --by node",
    "power_accounts.txt": f"power {ALL} --by account",
    "power_racks.csv": f"power {DAY} --by rack --format csv",
    "usage_tree.txt": f"usage {ALL} --tree --config {RATES}",
    "usage_days.csv": f"usage {ALL} --by day,qos --format csv --config {RATES}",
    "jobs.txt": f"jobs {DAY} --state COMPLETED,FAILED,TIMEOUT --limit 25",
    "export.csv": "export hourly_usage --from '2025-03-04 15:00' --to '2025-03-04 16:00'",
    "report.json": f"report {ALL} --format json --cpu-rate 0.02 --gpu-rate 1.5",
}


@pytest.fixture(scope="module")
def history(postgresql_url, tmp_path_factory):
    """Three simulated days, with a gap of three hours in which only the BMCs were polled."""
    rates = Rates(job_seconds=4 * 3600, node_failures=2)
    cluster = Cluster(7, start=START, nodes=12, jobs=40, rates=rates)
    times = range(START, START + 146 * INTERVAL, INTERVAL)
    bmcs, readings = BmcPolls(cluster, times[-1]), []
    hosts = tmp_path_factory.mktemp("golden") / "hosts.csv"
    hosts.write_text(cluster.hosts_csv())
    with new_database(postgresql_url) as db:
        with collecting(db, cluster, interval=INTERVAL, hosts=hosts) as rig:
            for now in times:
                if now not in times[30:36]:
                    rig.poll(now)
                cluster.advance(now)
                readings.append(bmcs.poll(INTERVAL))
            LoggedWriter(rig.writer.session, BMC, write_bmc_poll).write(*readings)
        db.rows("ANALYZE")
        yield db


@pytest.fixture
def check(request, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")

    def compare(name, done):
        assert done.status == 0, done.err
        text = steady(name, done.out)
        if request.config.getoption("--update-golden"):
            (EXPECTED / name).write_text(text)
        assert text == (EXPECTED / name).read_text()

    return compare


def steady(name, text):
    """Leaves out what differs between two runs: timings, an order that is not promised, the last digits."""
    if name.endswith(".prom"):
        return "".join(sorted(re.sub(r"(?m)^(monster_\S+) .*", r"\1", text).splitlines(keepends=True)))
    if name == "export.csv":
        header, *rows = text.splitlines(keepends=True)
        text = header + "".join(sorted(rows))
    if name.endswith(".json"):
        rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.9g}"))
        return json.dumps(rounded, indent=1) + "\n"
    return re.sub(r"\d+\.\d{9,}", lambda number: f"{float(number[0]):.9g}", text.replace("\r\n", "\n"))


@pytest.mark.parametrize("name", STORED)
def test_commands_on_the_history(command, history, check, name):
    check(name, command(*shlex.split(STORED[name]), "--timezone", "UTC", "--database-url", history.url))


@pytest.mark.parametrize(
    ("name", "query"),
    [("sql.txt", USAGE), ("sql_sensors.txt", SENSORS), ("sql_events.txt", EVENTS)],
    ids=["usage", "sensors", "events"],
)
def test_sql(command, history, check, name, query):
    check(name, command("sql", query, "--format", "table", "--database-url", history.url))


@pytest.mark.parametrize(("name", "options"), [("tasks.txt", ()), ("tasks_summary.txt", ("--summary",))])
def test_tasks(command, check, tmp_path, name, options):
    (tmp_path / "sacct.txt").write_bytes(recorded("24.11.5/c/truth/sacct_full.txt"))
    check(name, command("tasks", "--file", tmp_path / "sacct.txt", "--timezone", "UTC", *options))


def test_efficiency(command, check, db, tmp_path):
    fill(db, tmp_path)
    flags = ("--month", "2026-03", "--timezone", "UTC", "--database-url", db.url)
    check("efficiency.txt", command("efficiency", "--limit", "5", *flags))
    check("efficiency_advice.txt", command("efficiency", "-u", "oom", *flags))
    check("efficiency_advice.json", command("efficiency", "-u", "mpi", "--format", "json", *flags))


def test_metrics(command, slurm, check):
    slurm.play("24.11.5", "a", 42)
    slurm["diag"] = scraping.kept("diag/diag-42.json")
    slurm["shares"] = scraping.kept("fair_tree/shares-42.json")
    check("metrics.prom", command("metrics", "--slurm-url", slurm.url))
