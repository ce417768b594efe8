"""A wrong clock must neither delete history nor spoil the rollups."""

import math
import time

import pytest

from monster.store.pruning import prune
from monster.store.rollups import roll_up
from tests.harness import epoch
from tests.replay import diag, job
from tests.report.site import DAY, MONDAY

HOUR, YEAR = 3600, 365 * DAY
FIRST_SAMPLE = "SELECT min(time) FROM node_samples"


@pytest.fixture
def poll(rig, slurm):
    """Polls at the given times, six hours apart by the settings, and then keeps 10 days."""
    rig.restart(interval=6 * HOUR)

    def poll_and_prune(times):
        for each in times:
            rig.poll(each)
        prune(rig.writer.session, "lab", math.inf, 10)

    slurm.show(jobs=[])
    return poll_and_prune


@pytest.fixture
def one_machine(rig, monkeypatch):
    """The server's clock is the collector's, right or wrong."""
    monkeypatch.setattr("monster.store.retention.server_time", lambda bulk: rig.now)


def days_of_polls(start, days):
    return range(start, start + days * DAY + 1, 6 * HOUR)


def test_polls_ahead_of_the_servers_clock_delete_nothing(db, poll):
    start = int(time.time()) - 2 * DAY
    poll([*days_of_polls(start, 2), *days_of_polls(start + YEAR, 2)])
    assert epoch(db.value(FIRST_SAMPLE)) == start
    assert db.value("SELECT pruned_until FROM clusters") is None


@pytest.mark.usefixtures("one_machine")
@pytest.mark.parametrize(
    "after",
    [[YEAR], [YEAR, 2 * YEAR, 3 * YEAR], range(YEAR, YEAR + 30), range(YEAR, YEAR + DAY, 6 * HOUR)],
    ids=["one poll", "several jumps", "polls a second apart", "less than a day"],
)
def test_a_jump_that_is_not_confirmed_deletes_nothing(db, poll, after):
    poll(days_of_polls(MONDAY, 2))
    poll(MONDAY + each for each in after)
    assert epoch(db.value(FIRST_SAMPLE)) == MONDAY
    assert db.value("SELECT pruned_until FROM clusters") is None


@pytest.mark.usefixtures("one_machine")
def test_a_first_poll_alone_deletes_no_old_runs(db, slurm, poll):
    times = {"submit_time": MONDAY, "start_time": MONDAY, "end_time": MONDAY + HOUR}
    slurm.show(jobs=[job(1, job_state=["COMPLETED"], **times)])
    poll([MONDAY + YEAR])
    assert db.value("SELECT pruned_until FROM clusters") is None


@pytest.mark.usefixtures("one_machine")
def test_retention_resumes_a_day_after_a_long_outage(db, poll):
    poll([*days_of_polls(MONDAY, 2), *days_of_polls(MONDAY + 30 * DAY, 1)])
    assert epoch(db.value(FIRST_SAMPLE)) == MONDAY + 30 * DAY


@pytest.mark.usefixtures("one_machine")
def test_retention_works_when_every_poll_follows_a_gap(db, poll):
    poll(range(MONDAY, MONDAY + 40 * DAY + 1, DAY))
    # Each gap confirms an hour, so the ten days are counted back from 24 polls before the last.
    assert epoch(db.value(FIRST_SAMPLE)) == MONDAY + 6 * DAY


def test_hours_stored_for_a_wrong_poll_go_when_the_clock_is_right_again(db, slurm, rig):
    rig.restart(interval=HOUR, database={"retention_days": 10})
    slurm.show(jobs=[job(1, submit_time=MONDAY, start_time=MONDAY)])
    for hour in (0, 1, 2, 40 * 24, 4, 5):
        slurm["diag"] = diag(MONDAY + hour * HOUR)
        rig.poll(MONDAY + hour * HOUR)
    # The job holds two CPUs.
    assert db.value("SELECT sum(cpu_hours) FROM hourly_usage") == 2 * 5
    roll_up(rig.writer.session, "lab", math.inf)
    assert db.value("SELECT sum(cpus) FROM monster_data.hourly_usage") == 2 * 5 * HOUR
