"""An upgrade mends the rows that release 0.1 stored differently from Slurm's accounting."""

from pathlib import Path

import psycopg
import pytest

from tests.harness import monster
from tests.labs import on_both_servers
from tests.released.contents import kept

pytestmark = pytest.mark.empty_db

ROWS = (Path(__file__).parent / "stored_by_0.1.sql").read_text()
# CPU-hours and billing-hours. Retention has frozen the last one's.
HOURS = {
    "weights": (2, 1),
    "cheap": (1, 0),
    "one node": (8, 8),
    "sockets": (12, 12),
    "whole nodes": (16, 16),
    "neither": (9, 9),
    "running": (8, 4),
    "right": (6, 6),
    "imported": (1, 0),
    "frozen": (2, 1.9),
}


def hours(db, function):
    query = f"""SELECT account, sum(cpu_hours), sum(billing_hours)
                FROM {function}('2026-01-01', '2026-01-03', 'old') WHERE account IS NOT NULL GROUP BY 1"""
    return {
        account: (round(cpu, 6), billing and round(billing, 6)) for account, cpu, billing in db.rows(query)
    }


@on_both_servers
def test_stored_billing_and_cpus_become_those_that_slurm_charged(db):
    for script in (kept("0.1", "database.sql"), ROWS):
        with psycopg.connect(db.url) as connection:
            connection.execute(script)
    for command in (["db", "migrate"], ["import", "--undo", "--cluster", "old"]):
        done = monster(*command, "--database-url", db.url)
        assert done.returncode == 0, done.stderr
        assert hours(db, "usage_hours") == HOURS
        assert hours(db, "outcomes") == {name: each for name, each in HOURS.items() if name != "running"}
        shares = """SELECT array_agg(cpus ORDER BY node), bool_or(estimated) FROM allocations
                    WHERE cluster = 'old' AND job_id BETWEEN 3 AND 8 GROUP BY job_id ORDER BY job_id"""
        assert db.rows(shares) == [
            ([8], False),
            ([8, 4], False),
            ([8, 8], False),
            ([6, 3], True),
            ([8], False),
            ([5, 1], False),
        ]
        runs = db.rows("SELECT * FROM jobs WHERE cluster = 'old' ORDER BY job_id")
        assert [run.cancelled_by_name for run in runs[:4]] == ["root", "ann", None, None]
        assert runs[8].billing == pytest.approx(1)
        assert (runs[9].state, runs[9].flags, runs[9].exit_code) == ("REVOKED", [], None)
