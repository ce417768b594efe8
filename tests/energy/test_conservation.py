"""Random clusters, against what is worked out second by second."""

import itertools
import math
import os
from collections import Counter

import pytest

from monster.store.rollups import roll_up
from tests.energy.site import HOUR, LENGTH, Site, account
from tests.harness import epoch, moment
from tests.labs import on_both_servers
from tests.replay import T0


def close(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-10)


def ask(db, function, since, until, *more):
    marks = ", %s" * len(more)
    return db.rows(f"SELECT * FROM {function}(%s, %s{marks})", moment(T0 + since), moment(T0 + until), *more)


def kind(taker):
    return taker if isinstance(taker, str) else "job"


def group(taker):
    return (taker, None) if isinstance(taker, str) else ("job", account(taker))


def check_nodes(db, site, since, until):
    due = site.kwh(since, until, lambda node, taker, source: (node, kind(taker)))
    by_source = site.kwh(since, until, lambda node, taker, source: (node, source))
    rows = {row.node: row for row in ask(db, "energy", since, until)}
    for node in site.nodes:
        row, covered = rows[node.name], len(node.curve.keys() & range(since, until))
        parts = [row.job_kwh, row.idle_kwh, row.unknown_kwh]
        assert row.uncovered_seconds == until - since - covered
        if not covered:
            assert [row.measured_kwh, *parts] == [None] * 4
            continue
        assert parts == close([due[node.name, each] for each in ("job", "idle", "unknown")])
        assert min(parts) >= 0
        assert row.measured_kwh == close(by_source[node.name, "bmc"] + by_source[node.name, "slurm"])
        assert row.slurm_kwh == close(by_source[node.name, "slurm"])
    return sum(row.measured_kwh or 0 for row in rows.values())


def check_accounts(db, site, since, until):
    due = site.kwh(since, until, lambda node, taker, source: group(taker))
    assert {(row.kind, row.account): row.kwh for row in ask(db, "energy_usage", since, until)} == close(due)
    assert {(row.kind, row.name): row.kwh for row in ask(db, "power_by", since, until, "account")} == close(
        due
    )


def check_jobs(db, site):
    due = site.kwh(0, LENGTH, lambda node, taker, source: taker)
    covered = Counter(taker for _, _, taker, _, _ in site.joules)
    rows = db.rows("SELECT * FROM job_energy")
    assert {row.job_id for row in rows} == {hold.job for hold in site.holds}
    known = {row.job_id: row.kwh for row in rows if row.kwh is not None}
    assert known == close({job: kwh for job, kwh in due.items() if kind(job) == "job"})
    for row in rows:
        held = sum(h.end - h.start for h in site.holds if h.job == row.job_id and not h.suspended)
        assert row.coverage == close(covered[row.job_id] / held)
    # The last of many rows is worked out in another way than a single one.
    last = [*known][-1]
    assert db.value("SELECT kwh FROM job_energy WHERE job_id = %s", last) == close(due[last])


def check_peaks(db, site):
    joules, seconds = Counter(), Counter()
    for node in site.nodes:
        for second, (first, last, _) in node.curve.items():
            joules[second // 300, node.name] += (first + last) / 2
            seconds[second // 300, node.name] += 1
    watts = Counter()
    for (slot, name), own in joules.items():
        watts[slot * 300] += own / seconds[slot, name]
    series = ask(db, "power_series", 0, LENGTH, "5 minutes")
    assert {epoch(row.time) - T0: row.watts for row in series} == close(watts)
    for grouping in ("cluster", "rack"):
        assert [row.peak_kw for row in ask(db, "power_by", 0, LENGTH, grouping)] == close(
            [max(watts.values()) / 1000]
        )


@on_both_servers
@pytest.mark.parametrize("seed", range(1, 21) if os.environ.get("MONSTER_TEST_LONG") else [7])
def test_every_joule_goes_where_it_is_due_from_the_detail_and_from_the_rollups(db, session, seed):
    site = Site(seed)
    site.store(session)
    for stored_hours in (0, 3):
        assert db.value("SELECT count(*) FROM monster_data.hourly_cluster_energy") == stored_hours
        cuts = [0, site.random.randrange(1, HOUR), site.random.randrange(2 * HOUR, LENGTH), LENGTH]
        parts = [check_nodes(db, site, *period) for period in itertools.pairwise(cuts)]
        assert sum(parts) == close(check_nodes(db, site, 0, LENGTH))
        check_nodes(db, site, cuts[2], cuts[2] + 1)
        check_accounts(db, site, *cuts[1:3])
        check_jobs(db, site)
        check_peaks(db, site)
        roll_up(session, "lab", math.inf)
