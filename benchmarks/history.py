"""Whether a poll slows as the history grows."""

import contextlib
import math
import statistics
import time
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.replayed import POLLS, START, Shape, served
from monster.store.database import Database
from monster.store.rollups import roll_up
from monster.store.session import Session
from tests.harness import Rig, new_database


def add_past(db, days=30):
    """Made from what the first poll stored, with a million jobs in thirty days."""
    db.rows(f"SET past.days = {days};" + (Path(__file__).parent / "past.sql").read_text())
    db.rows("ANALYZE")
    with contextlib.closing(Session(Database(db.url))) as session:
        roll_up(session, db.value("SELECT cluster FROM clusters"), math.inf)
    db.rows("VACUUM ANALYZE")
    db.rows("CHECKPOINT")


def measure(server_url, parent):
    with (
        served(Shape(1000, 5000), parent) as (url, folder),
        new_database(server_url) as empty,
        new_database(server_url) as full,
    ):
        rigs = {Rig(db, url, slurm={"max_staleness": 0}): [] for db in (empty, full)}
        for number in range(POLLS):
            (folder / "poll").write_text(str(number))
            # In turn, so that the machine's moods hit both alike.
            for rig, seconds in rigs.items():
                began = time.perf_counter()
                rig.poll(START + 60 * number)
                seconds.append(time.perf_counter() - began)
            if number == 0:
                add_past(full)
                empty.rows("VACUUM ANALYZE")
        without, with_past = (statistics.median(seconds[2:]) for seconds in rigs.values())
        for rig in rigs:
            rig.close()
    yield Figure(
        "A poll with 1,000,000 jobs and 30 days stored : with none", with_past, without, "s", 1.2, 1.05
    )
