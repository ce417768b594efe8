"""This machine's clock, Slurm's or both are wrong. Collection goes on in full."""

import contextlib

import pytest

from tests.faults.conftest import minutes
from tests.faults.driven import NO_DATABASE, Driven
from tests.faults.test_accounting_gaps import Slurmdbd
from tests.harness import epoch
from tests.labs import on_both_servers
from tests.replay import T0, diag, job, node

DAY, YEAR = 86_400, 365 * 86_400


def collect(db, slurm, folder, errors, *, restarting=False, spooled=()):
    """Polls each minute, with a new job and drain reason. `errors` are those of our clock and Slurm's."""
    with contextlib.ExitStack() as stack:
        for minute, (ours, slurms) in enumerate(errors):
            if restarting or not minute:
                stack.close()
                url = NO_DATABASE if minute in spooled else db.url
                driven = stack.enter_context(contextlib.closing(Driven(url, slurm.url, data_dir=folder)))
            now = T0 + 60 * minute
            drained = node("n2", state=["IDLE", "DRAIN"], reason=f"minute {minute}")
            slurm.show(jobs=[job(each + 1) for each in range(minute + 1)], nodes=[node("n1"), drained])
            if slurms is not None:
                slurm["diag"] = diag(now + slurms)
            assert (driven.tick(now + ours) is None) == (minute not in spooled)
    assert db.value("SELECT count(*) FROM jobs WHERE state = 'RUNNING'") == len(errors)
    reasons = db.column("SELECT reason FROM node_states WHERE node = 'n2' ORDER BY start_time")
    assert reasons == [f"minute {minute}" for minute in range(len(errors))]


@pytest.mark.parametrize("restarting", [False, True])
@pytest.mark.parametrize(
    "ours",
    [
        pytest.param([DAY, 0, 0], id="ahead at first"),
        pytest.param([0, 3 * YEAR, 0], id="jumps ahead"),
        pytest.param([0, -3600, -3600, 0], id="steps back"),
        pytest.param([-T0 + 60, 0, 100, -100], id="starts in 1970"),
    ],
)
def test_a_wrong_clock_here_gives_way_to_slurms(db, slurm, tmp_path, ours, restarting):
    collect(db, slurm, tmp_path, [(error, 0) for error in ours], restarting=restarting)
    assert minutes(db, "ok") == list(range(len(ours)))
    assert db.rows("SELECT * FROM gaps") == []
    assert epoch(db.value("SELECT min(details_time) FROM jobs")) == T0 + 60 * (len(ours) - 1)


def test_polls_from_the_spool_are_dated_by_slurms_clock_too(db, slurm, tmp_path):
    collect(db, slurm, tmp_path, [(0, 0), (DAY, 0), (-DAY, 0), (0, 0)], restarting=True, spooled=(1, 2))
    assert minutes(db, "ok") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "slurms",
    [
        pytest.param([0, YEAR, YEAR, 0], id="jumps ahead"),
        pytest.param([0, -3600, -3600, 0], id="steps back"),
        pytest.param([0, -60, -120, -180], id="stops"),
    ],
)
def test_a_clock_of_slurms_that_goes_wrong_is_not_followed(db, slurm, tmp_path, slurms):
    collect(db, slurm, tmp_path, [(0, error) for error in slurms])
    assert minutes(db, "ok") == [0, 1, 2, 3]


@pytest.mark.parametrize("slurms", [-200, None], ids=["both clocks", "no clock of Slurm's"])
def test_after_a_step_back_polls_follow_the_last_one_by_a_second(db, slurm, tmp_path, slurms):
    collect(db, slurm, tmp_path, [(0, 0)] + [(-200, slurms)] * 4)
    times = [epoch(time) - T0 for time in db.column("SELECT time FROM polls ORDER BY 1")]
    assert times == [0, 1, 2, 3, 40]


@pytest.mark.parametrize("restarting", [False, True])
@pytest.mark.parametrize(
    "errors",
    [
        pytest.param([(0, DAY), (0, DAY), (0, 0), (0, 0)], id="Slurm's at first"),
        pytest.param([(DAY, DAY), (0, 0), (0, 0)], id="both at first"),
        pytest.param([(0, 0), (0, 600), (0, 0), (0, 0)], id="Slurm's by ten minutes"),
        pytest.param([(0, 0), (YEAR, YEAR), (YEAR, YEAR), (0, 0)], id="both by a year"),
        pytest.param([(0, None), (DAY, None), (0, None)], id="ours, and Slurm's is unknown"),
    ],
)
def test_polls_that_were_dated_ahead_move_back_once_the_clocks_are_right(
    db, slurm, tmp_path, errors, restarting
):
    collect(db, slurm, tmp_path, errors, restarting=restarting)
    every_minute = [T0 + 60 * minute for minute in range(len(errors))]
    assert list(map(epoch, db.column("SELECT time FROM polls ORDER BY 1"))) == every_minute
    assert list(map(epoch, db.column("SELECT DISTINCT time FROM node_samples ORDER BY 1"))) == every_minute
    drains = db.column("SELECT start_time FROM node_states WHERE node = 'n2' ORDER BY 1")
    assert list(map(epoch, drains)) == every_minute
    assert db.rows("SELECT * FROM gaps") == []
    assert db.value("SELECT sum(observed_hours) * 60 FROM hourly_coverage") == pytest.approx(len(errors) - 1)


@on_both_servers
def test_a_clock_that_ran_ahead_costs_no_accounting_and_bills_no_false_hours(db, slurm, rig):
    slurmdbd = Slurmdbd(slurm)
    for minute, error in enumerate([0, DAY, DAY, 0, 0]):
        now = T0 + 60 * minute + error
        if minute == 4:
            slurmdbd.add(77, T0 + 200)
        # The job is lost from sight while the clocks are ahead.
        slurmdbd.serve([job(1, {"n1": 2}, start_time=T0)] if minute < 2 else [], now)
        assert rig.tick(now) is None
        assert rig.tick(now, "accounting") is None
    assert db.column("SELECT source FROM jobs WHERE job_id = 77") == ["accounting"]
    assert epoch(db.value("SELECT end_time FROM jobs WHERE job_id = 1")) == T0 + 60
    held = "SELECT sum(cpus * hours) * 3600 FROM allocations_during('-infinity', 'infinity') WHERE job_id = 1"
    assert db.value(held) == pytest.approx(2 * 60)
    assert epoch(db.value("SELECT max(hour) FROM hourly_usage")) == T0
    assert epoch(db.value("SELECT max(time) FROM source_polls")) == T0 + 240


def test_a_history_stays_where_it_is_when_both_clocks_step_back(db, slurm, tmp_path):
    collect(db, slurm, tmp_path, [(0, 0)] * 6 + [(-270, -270)])
    times = [epoch(time) - T0 for time in db.column("SELECT time FROM polls ORDER BY 1")]
    assert times == [0, 60, 120, 180, 240, 300, 301]
