"""Random runs, against charges that are worked out run by run."""

import itertools
import math
import os
import random
from collections import Counter
from decimal import Decimal

import pytest

from monster.collect import loading
from monster.store.accounting import imports
from monster.store.pruning import prune
from monster.store.retention import RETENTION
from monster.store.rollups import roll_up
from tests.energy.conftest import session  # noqa: F401
from tests.energy.site import HOUR, LENGTH, Site
from tests.harness import epoch, moment
from tests.labs import on_both_servers
from tests.replay import T0
from tests.store.test_rollups import compress
from tests.usage.conftest import store_tree
from tests.usage.site import DAY, END, MOVE, RATES, START, TREE, ZONE, due, labels, random_rows

AMOUNTS = ("cpu_hours", "memory_gib_hours", "gpu_hours", "billing_hours")
GROUPINGS = [
    ("account",),
    ("tree", "user"),
    ("qos", "partition", "week"),
    ("comment", "wckey"),
    ("gpu_model", "day"),
    ("month",),
]


def charges(db, since, until, by):
    query = "SELECT * FROM charges(%s, %s, %s, time_zone => %s)"
    return db.rows(query, moment(since), moment(until), list(by), str(ZONE))


def key(line, by, any_run):
    given = line._asdict() | {"user": line.user_name, "tree": tuple(line.path or ())}
    calendar = labels(any_run, epoch(line.start_time))
    return *(given[name] if name in given else calendar[name] for name in by), line.kind


def check(db, rows, since, until, groupings):
    """Each line is right, each account's cost is rounded once, and so every grouping has the same total."""
    by_account = Counter()
    for (account, _, name), amount in due(rows, since, until, ["account"]).items():
        by_account[account] += amount * (name == "cost")
    total = sum(Decimal(math.floor(100 * cost + 0.5)) / 100 for cost in by_account.values())
    for by in groupings:
        expected, lines = due(rows, since, until, by), charges(db, since, until, by)
        found = {
            (*key(line, by, rows[0].run), name): getattr(line, name)
            for line in lines
            for name in (*AMOUNTS, "cost")
        }
        assert len(found) == 5 * len(lines)
        for place in found.keys() | expected.keys():
            # A line may have a rounded part of each account.
            cents = 1 if {"account", "tree"} & set(by) else len(by_account)
            tolerance = 0.02 * cents if place[-1] == "cost" else 1e-7
            assert float(found.get(place, 0)) == pytest.approx(float(expected[place]), abs=tolerance), place
        assert sum(line.cost for line in lines) == total
        assert [line.incomplete for line in lines if line.incomplete] == []


@on_both_servers
@pytest.mark.parametrize("seed", range(1, 21) if os.environ.get("MONSTER_TEST_LONG") else [3])
def test_charges_are_what_is_due_before_and_after_retention(db, slurm, rig, command, rates, seed):
    rows, rng = random_rows(seed), random.Random(seed)
    rig.restart(interval=DAY)
    slurm.show()
    for time in range(START, END + DAY, DAY):
        rig.poll(time)
    writer = rig.writer.session
    places = [(*place, START + DAY, MOVE if place[0] == "physics" else None) for place in TREE]
    store_tree(db, [*places, ("root", None, START + DAY, None), ("physics", "energy", MOVE, None)])
    assert command("db", "rates", *rates(RATES), "--database-url", db.url).status == 0
    early, late = rows[:45], rows[45:]
    loading.load(writer, "lab", early)
    check(db, early, START, END, GROUPINGS[:2])
    roll_up(writer, "lab", math.inf)
    cuts = [START, *sorted(rng.sample(range(START, END - 3 * DAY), 2)), END]
    for period in itertools.pairwise(cuts):
        check(db, early, *period, rng.sample(GROUPINGS, 2))
    check(db, early, START, END, GROUPINGS)

    # Until the clocks change, every midnight is a whole hour of UTC, and so is every edge but the move.
    prune(writer, "lab", math.inf, 5)
    compress(db)
    assert START + 5 * DAY <= epoch(db.value("SELECT detail_from FROM retention()")) <= START + 7 * DAY
    lasting = [by for by in GROUPINGS if "tree" not in by]
    check(db, early, START, END, lasting)
    loading.load(writer, "lab", rows, file="all")
    check(db, early + late, START, END, lasting)
    parts = [charges(db, *period, ["tree", "comment"]) for period in itertools.pairwise(cuts)]
    whole = sum(amount for (_, name), amount in due(rows, START, END, []).items() if name == "cpu_hours")
    assert sum(line.cpu_hours for lines in parts for line in lines) == pytest.approx(float(whole))
    with writer.transaction() as bulk:
        imports.undo(bulk, "lab")
    check(db, early, START, END, [("comment", "qos")])


def test_kwh_are_those_of_the_jobs_for_every_grouping(db, session):  # noqa: F811
    site = Site(7)
    site.store(session)
    since, until = 1000, LENGTH - 700
    of_jobs = site.kwh(since, until, lambda node, taker, source: taker)

    def check_kwh(label, by, column):
        expected, found = Counter(), Counter()
        for job, kwh in of_jobs.items():
            if isinstance(job, int):
                expected[label(job)] += kwh
        for line in charges(db, T0 + since, T0 + until, by):
            found[getattr(line, column)] += line.kwh or 0
        assert +found == pytest.approx(+expected)

    def check_all(lost):
        check_kwh(lambda job: f"q{job % 2}", ["qos", "day"], "qos")
        check_kwh(lambda job: f"c{job}" if job % 4 else None, ["comment"], "comment")
        check_kwh(lambda job: "preemption" if job in lost else "use", ["user"], "kind")
        power = "SELECT name, kwh FROM power_by(%s, %s, 'account') WHERE kind = 'job'"
        by_account = dict(db.rows(power, moment(T0 + since), moment(T0 + until)))
        check_kwh(lambda job: f"a{job % 3}", ["account"], "account")
        assert sum(by_account.values()) == pytest.approx(
            sum(k for j, k in of_jobs.items() if isinstance(j, int))
        )

    db.rows("UPDATE monster_data.jobs SET qos = 'q' || mod(job_id, 2)")
    db.rows("UPDATE monster_data.jobs SET comment = 'c' || job_id WHERE mod(job_id, 4) > 0")
    check_all(lost=())
    roll_up(session, "lab", math.inf)
    assert db.value("SELECT count(DISTINCT hour) FROM monster_data.hourly_booked_energy") == 3
    db.rows("UPDATE monster_data.jobs SET state = 'PREEMPTED' WHERE job_id <= 9")
    db.rows("UPDATE monster_data.clusters SET usage_rolled = %s", moment(T0))
    roll_up(session, "lab", math.inf)
    check_all(lost=range(10))

    # As retention does.
    frozen = {"cluster_id": 1, "frozen": T0 + 2 * HOUR}
    with session.transaction() as bulk:
        for step in ("keep_comments", "freeze_cluster"):
            bulk.connection.execute(RETENTION[step], frozen)
    db.rows("DELETE FROM monster_data.hourly_job_energy WHERE hour < %s", moment(T0 + 2 * HOUR))
    since = 0
    of_jobs = site.kwh(since, until, lambda node, taker, source: taker)
    check_all(lost=range(10))
