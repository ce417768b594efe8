"""Reservations over days, which the live test cannot wait for. Times are seconds after T0, a whole hour."""

import math

import pytest

from monster.collect import loading
from monster.store.pruning import prune
from tests.harness import moment
from tests.usage.conftest import DAY, HOUR, T0, job, reservation, row


@pytest.fixture
def see(slurm, rig):
    rig.restart(interval=HOUR)

    def poll(at, *reservations, jobs=()):
        slurm.show(reservations=reservations, jobs=jobs)
        assert rig.poll(T0 + at).error is None

    return poll


def unused(db, since=-DAY, until=20 * DAY):
    query = "SELECT account, round(3600 * cpu_hours) FROM charges(%s, %s) WHERE kind = 'unused_reservation'"
    return dict(db.rows(query, moment(T0 + since), moment(T0 + until)))


def test_one_that_is_moved_before_it_begins_and_then_extended_counts_once(db, see):
    see(0, reservation(2000, 3000))
    see(1000, reservation(4000, 5000))
    see(4500, reservation(4000, 9000))
    assert unused(db) == {"bio": 8 * 500}
    see(7000, reservation(4000, 9000))
    see(10_000)
    assert unused(db) == {"bio": 8 * 5000}
    assert unused(db, until=4100) == {"bio": 8 * 100}


def test_a_daily_one_counts_only_while_it_holds(db, see):
    for hour in range(27):
        begins = HOUR if hour < 2 else DAY + HOUR
        see(hour * HOUR, reservation(begins, begins + 1800, flags=["DAILY"]))
    assert unused(db) == {"bio": 8 * 2 * 1800}


@pytest.mark.parametrize("fields", [{"flags": ["TIME_FLOAT"]}, {"accounts": "-bio"}])
def test_nobody_pays_for_one_that_floats_or_only_denies(db, see, fields):
    for time in (0, HOUR):
        see(time, reservation(0, DAY, **fields))
    assert unused(db) == {}


def test_one_of_groups_has_a_line_without_an_account(db, see):
    for time in (0, HOUR):
        see(time, reservation(0, DAY, accounts="", groups="staff"))
    assert unused(db) == {None: 8 * HOUR}


def test_nothing_is_charged_for_the_hours_before_the_first_poll_or_after_a_deletion_in_a_gap(db, see):
    for time in (0, HOUR, 2 * HOUR):
        see(time, reservation(-9 * HOUR, DAY))
    see(12 * HOUR)
    assert unused(db) == {"bio": 8 * 3 * HOUR}


def test_a_job_keeps_its_reservation_when_slurm_purges_that(db, see):
    see(0, reservation(0, 1000), jobs=[job(1, resv_name="class")])
    see(1100, jobs=[job(1, 600, resv_name="")])
    assert unused(db) == {"bio": 8 * 400}


def test_they_outlive_retention_and_follow_late_accounting(db, rig, slurm):
    rig.restart(interval=DAY)
    for day in range(8):
        slurm.show(reservations=[reservation(0, 2 * HOUR)] if day == 0 else [])
        rig.poll(T0 + day * DAY)
    session = rig.writer.session
    loading.load(session, "lab", [row(1, start=0, end=1000, reservation="class")])
    prune(session, "lab", math.inf, 2)
    assert db.value("SELECT count(*) FROM jobs") == 0
    assert unused(db) == {"bio": 8 * (2 * HOUR - 1000)}
    runs = [
        row(job_id, start=start, end=start + 1000, reservation="class")
        for job_id, start in [(1, 0), (2, 3000)]
    ]
    loading.load(session, "lab", runs)
    assert unused(db) == {"bio": 8 * (2 * HOUR - 2000)}


def test_one_that_is_handed_over_keeps_its_start_and_is_divided_at_the_poll(db, see):
    see(0, reservation(0, 3000))
    see(1000, reservation(0, 3000, accounts="chem,physics"))
    see(2000, reservation(0, 3500, accounts="chem,physics"))
    see(HOUR)
    assert unused(db) == {"bio": 8 * 1000, "chem": 4 * 2500, "physics": 4 * 2500}
