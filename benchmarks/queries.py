"""The dashboards and documented queries on 1,000 nodes, 30 days and 1,000,000 jobs."""

import contextlib
import time
from pathlib import Path

import psycopg

from benchmarks.figures import Figure
from benchmarks.history import add_past
from benchmarks.replayed import START, Shape
from monster.demo.cluster import Cluster
from monster.store.statements import read_statements
from tests.grafana import DASHBOARDS, requests
from tests.harness import moment, new_database
from tests.simulated import collecting
from tests.sql.questions import questions

HOUR, DAY = 3600, 86_400
# Within an hour, so that no range is served by the rollups alone.
NOW = START + 1500
# 36 hours is the longest range that is read poll by poll.
RANGES = {"1 h": HOUR, "6 h": 6 * HOUR, "24 h": DAY, "36 h": 36 * HOUR, "7 d": 7 * DAY, "30 d": 30 * DAY}
LEGACY = read_statements(Path(__file__).parent / "legacy.sql")


@contextlib.contextmanager
def filled(server_url, days):
    """A connection with the settings of the read-only role, and values for the dashboards' variables."""
    with new_database(server_url) as db:
        shape = Shape(1000, 5000)
        cluster = Cluster(11, start=NOW, nodes=shape.nodes, jobs=shape.jobs, rates=shape.rates, record=False)
        with collecting(db, cluster) as rig:
            rig.poll(NOW)
        add_past(db, days)
        job = db.value("SELECT job_id FROM jobs WHERE state = 'RUNNING' ORDER BY node_count DESC, 1 LIMIT 1")
        variables = {"cluster": "demo", "partition": ["(all)"], "node": "cpu001", "user": "", "job": str(job)}
        with psycopg.connect(
            db.url, autocommit=True, options="-c jit=off -c search_path=monster", prepare_threshold=None
        ) as connection:
            yield connection, variables


def timed(connection, query, parameters=None, repeats=3):
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        rows = connection.execute(query, parameters).fetchall()
        seconds.append(time.perf_counter() - began)
    return min(seconds), rows


def opening(database, since, until):
    """The seconds of each query of each dashboard."""
    connection, variables = database
    return {
        (name, request.title): timed(connection, request.sql)[0]
        for name, dashboard in DASHBOARDS.items()
        for request in requests(dashboard, since, until, variables)
    }


def asking(database, since, until):
    """The seconds of each question of docs/queries.md."""
    connection, variables = database
    times = {"since": moment(since), "until": moment(until), "moment": moment((since + until) // 2)}
    page = questions(**times, node=variables["node"], name=variables["node"], job=variables["job"])
    return {
        number: sum(timed(connection, query, repeats=2)[0] for query in queries)
        for number, queries in page.items()
    }


def against_monster(database):
    connection, variables = database
    month = NOW - 30 * DAY, NOW
    connection.execute(LEGACY["fill"])
    connection.execute("VACUUM ANALYZE public.node_jobs")
    baseline, theirs = timed(connection, LEGACY["allocated_cpus"], month, repeats=2)
    connection.execute("DROP TABLE public.node_jobs")
    (panel,) = (r for r in requests(DASHBOARDS["overview"], *month, variables) if r.title == "CPUs: (all)")
    seconds, ours = timed(connection, panel.sql)
    assert [(row[0], round(row[1])) for row in ours] == [(hour, round(cpus)) for hour, cpus in theirs]
    yield Figure(
        "CPUs over 30 days : the same from MonSter's layout", seconds, baseline, "s", 1 / 100, 1 / 1000
    )
    opened = {label: opening(database, NOW - length, NOW) for label, length in RANGES.items()}
    for name in DASHBOARDS:
        seconds, label = max(
            (sum(each for (board, _), each in queries.items() if board == name), label)
            for label, queries in opened.items()
        )
        work = f"Dashboard {name} at its slowest range ({label}) : that query"
        yield Figure(work, seconds, baseline, "s", 1 / 10, 1 / 30)
    asked = asking(database, *month)
    for number in sorted(asked, key=asked.get, reverse=True)[:3]:
        yield Figure(
            f"Question {number} over 30 days : that query", asked[number], baseline, "s", 1 / 2, 1 / 10
        )
    yield Figure(
        f"All {len(asked)} questions over 30 days : that query", sum(asked.values()), baseline, "s", 2, 1
    )


def growth(short, long):
    for work, ranges in {
        "the last hour": lambda days: (NOW - HOUR, NOW),
        "the last 2 days": lambda days: (NOW - 2 * DAY, NOW),
        "the oldest 6 hours": lambda days: (NOW - days * DAY + 600, NOW - days * DAY + 600 + 6 * HOUR),
    }.items():
        # In turn, so that the machine's moods hit both alike.
        rounds = [(opening(short, *ranges(3)), opening(long, *ranges(30))) for _ in range(5)]
        before, after = (
            {query: min(each[query] for each in side) for query in side[0]}
            for side in zip(*rounds, strict=True)
        )
        worst = max(after, key=lambda query: after[query] / before[query])
        yield Figure(
            f"30 days : 3, {work}, worst ({worst[1][:20]})", after[worst], before[worst], "s", 2, 1.5
        )


def measure(server_url, _):
    with filled(server_url, 30) as month:
        with filled(server_url, 3) as days:
            yield from growth(days, month)
        yield from against_monster(month)
