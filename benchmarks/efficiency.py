"""`monster efficiency` on a month of 1,000,000 jobs, beside a plain sum over those jobs."""

import time
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.report import END
from monster.demo.cluster import Cluster
from tests.harness import monster, new_database
from tests.simulated import collecting

PLAIN_SUM = "SELECT user_name, sum(cpus * elapsed_seconds - cpu_seconds) FROM jobs GROUP BY 1"
WORK = {
    "The list of users": (),
    "The advice for a user with 4,500 jobs": ("-u", "user7"),
    "The advice for a user with 100,000 jobs": ("-u", "sweeper"),
}


def fill_month(db):
    with collecting(db, Cluster(start=END, nodes=12, jobs=10, record=False)) as rig:
        rig.poll(END)
    db.rows((Path(__file__).parent / "efficiency.sql").read_text())
    db.rows("VACUUM ANALYZE")


def seconds(db, *arguments):
    began = time.perf_counter()
    done = monster(*arguments, "--database-url", db.url)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - began


def measure(server_url, folder):
    with new_database(server_url) as db:
        fill_month(db)
        for work, flags in WORK.items():
            commands = ("efficiency", "--from", "2025-12", *flags), ("sql", PLAIN_SUM)
            rounds = [[seconds(db, *each) for each in commands] for _ in range(3)]
            yield Figure(f"{work} : a plain sum", *map(min, zip(*rounds, strict=True)))
