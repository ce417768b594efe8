"""Whether the report stays quick on a large cluster's year."""

import math
import time
from pathlib import Path

from benchmarks.figures import Figure
from monster.cli.commands.demo import fill
from monster.demo.cluster import Cluster
from monster.store.database import Database
from monster.store.rollups import roll_up
from tests.harness import monster, new_database
from tests.simulated import collecting

# 2026-01-01 00:30 UTC.
END = 1_767_227_400


def fill_year(db):
    with collecting(db, Cluster(start=END, nodes=1000, jobs=5000, record=False)) as rig:
        rig.poll(END)
        db.rows((Path(__file__).parent / "report.sql").read_text())
        db.rows("ANALYZE")
        roll_up(rig.writer.session, "demo", math.inf)


def seconds_to_report(db, folder, *period):
    began = time.perf_counter()
    done = monster(
        "report", "--database-url", db.url, "--timezone", "UTC", "-o", folder / "report.html", *period
    )
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - began


def measure(server_url, folder):
    with new_database(server_url) as demo, new_database(server_url) as year:
        fill(Database(demo.url), folder, END, 26 * 7 * 24)
        fill_year(year)
        for db in (demo, year):
            db.rows("VACUUM ANALYZE")
        for name, period in (("last month", ()), ("all history", ("--from", "2025"))):
            # In turn, so that the machine's moods hit both alike.
            rounds = [[seconds_to_report(db, folder, *period) for db in (year, demo)] for _ in range(3)]
            large, small = map(min, zip(*rounds, strict=True))
            yield Figure(f"Report on {name}, 1,000,000 jobs in a year : the demo", large, small, "s", 3, 2)
