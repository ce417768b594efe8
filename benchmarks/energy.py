"""Energy on 1,000 nodes, 30 days and 1,000,000 jobs. One day is rolled up, and then repeated."""

import contextlib
import math
import time
from pathlib import Path

import psycopg

from benchmarks.figures import Figure
from benchmarks.queries import timed
from benchmarks.readings import MONSTER_LAYOUT, compare
from monster.store.database import Database
from monster.store.energy import keep_energy_rolled
from monster.store.rollups import roll_up
from monster.store.series import SLURM
from monster.store.session import Session
from monster.store.statements import read_statements
from tests.harness import moment, new_database

SQL = read_statements(Path(__file__).parent / "energy.sql")
HOUR, DAY = 3600, 86_400
# The last poll in energy.sql, which is within an hour.
NOW = 1_800_000_000 + 1500


@contextlib.contextmanager
def filled(server_url, nodes, days):
    """A connection with the settings of the read-only role, and the seconds that rolling up an hour took."""
    with new_database(server_url) as db:
        with contextlib.closing(Session(Database(db.url))) as session:
            session.open()
            db.rows(f"SET past.nodes = {nodes};" + SQL["last_day"])
            db.rows(SQL["reopen_usage"])
            roll_up(session, "demo", math.inf, SLURM)
            began = time.perf_counter()
            keep_energy_rolled(session, "demo", math.inf)
            hours = db.value("SELECT count(*) FROM monster_data.hourly_cluster_energy")
            seconds = (time.perf_counter() - began) / hours
        db.rows(f"SET past.days = {days};" + SQL["earlier_days"])
        db.rows("VACUUM ANALYZE")
        options = "-c jit=off -c search_path=monster"
        with psycopg.connect(db.url, autocommit=True, options=options, prepare_threshold=None) as connection:
            yield connection, seconds


def seconds_of(connection, name, since, until):
    return timed(connection, SQL[name], (moment(since), moment(until)))[0]


def month(server_url, nodes):
    with filled(server_url, nodes, 30) as (connection, rolling):
        yield Figure(f"Rolling up an hour of {nodes:,} nodes : the hour", rolling, HOUR)
        ends = {"whole hours": NOW // HOUR * HOUR, "up to now": NOW}
        for label, end in ends.items():
            ours, baseline = (
                seconds_of(connection, name, end - 30 * DAY, end)
                for name in ("energy_by_account", "hours_by_account")
            )
            yield Figure(f"Energy by account, 30 days, {label} : usage_hours", ours, baseline, "s", 2, 1)
        connection.execute(MONSTER_LAYOUT["create"])
        connection.execute(MONSTER_LAYOUT["fill_watts"], [29])
        connection.execute("VACUUM ANALYZE old_idrac.powercontrol")
        for label, end in ends.items():
            ours, baseline = compare(connection, "fleet_watts", end - 30 * DAY, end)
            work = f"The fleet's watts, 30 days, {label} : MonSter's layout"
            yield Figure(work, ours, baseline, "s", 1 / 50, 1 / 200)
        yield Figure(
            "A week's jobs by energy", seconds_of(connection, "largest_jobs", NOW - 7 * DAY, NOW + 1)
        )


def one_job(server_url, nodes):
    with filled(server_url, nodes, 7) as (week, _), filled(server_url, nodes, 365) as (year, _):
        for label, end in {"of yesterday": NOW - DAY // 2, "that has just ended": NOW}.items():
            job = week.execute(SQL["last_job_by"], [moment(end)]).fetchone()
            # In turn, so that the machine's moods hit both alike.
            rounds = [[timed(each, SQL["one_job"], job)[0] for each in (year, week)] for _ in range(100)]
            ours, baseline = map(min, zip(*rounds, strict=True))
            yield Figure(f"A job {label}, with a year stored : a week", ours, baseline, "s", 1.2, 1.05)


def measure(server_url, _, nodes=1000):
    yield from month(server_url, nodes)
    yield from one_job(server_url, nodes // 50)
