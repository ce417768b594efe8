"""What `monster demo` stores, against the simulator's own record of the same past."""

import itertools
from collections import Counter

import pytest

from monster.cli.commands.demo import fill
from monster.demo import past
from monster.demo.bmc_polls import UNREACHABLE_ERROR
from monster.demo.rates import DAY, HOUR
from monster.store.database import Database
from tests.harness import epoch, moment, new_database

END = 1_800_000_000
HOURS = 9 * 24


@pytest.fixture(scope="module")
def demo(postgresql_url, tmp_path_factory):
    with new_database(postgresql_url) as db:
        fill(Database(db.url), tmp_path_factory.mktemp("demo"), END, HOURS)
        yield db


@pytest.fixture(scope="module")
def truth():
    cluster = past.cluster_at(past.planned_polls(END, HOURS)[0].time, record=True)
    cluster.advance(END)
    return cluster.history


def test_each_poll_stands_for_the_time_until_the_next():
    plan = past.planned_polls(END, 26 * 7 * 24)
    assert all(one.time + one.interval == later.time for one, later in itertools.pairwise(plan))
    assert (plan[0].time, plan[-1].time, len(plan) < 1000) == (END - 182 * DAY, END, True)


def test_every_run_is_there_however_rare_the_polls(demo, truth):
    # Ids are left out, since how long finished jobs stay listed decides which ones are free.
    stored = Counter(
        (job.user_name, epoch(job.submit_time), job.state, epoch(job.start_time), epoch(job.end_time))
        for job in demo.rows("SELECT * FROM jobs")
    )
    assert stored == Counter(
        (r.user_name, r.submit_time, r.accounted_state, r.start_time, r.end_time) for r in truth.runs
    )


def test_the_hours_are_those_that_jobs_held(demo, truth):
    held = sum(each.cpus * ((each.end_time or END) - each.start_time) for each in truth.holdings) / HOUR
    # A node that a job gave up before any poll saw it is unknown.
    assert demo.value("SELECT sum(cpu_hours) FROM hourly_usage") == pytest.approx(held, rel=0.005)


def test_there_is_one_gap_and_measured_usage(demo):
    assert [(epoch(gap.end_time) - epoch(gap.start_time), gap.error) for gap in demo.rows("TABLE gaps")] == [
        (6 * HOUR, past.GAP_ERROR)
    ]
    efficiency = """CASE WHEN resize_time IS NULL THEN cpu_efficiency BETWEEN 0 AND 1.001
                         ELSE cpu_efficiency IS NULL END"""
    measured = f"{efficiency} AND max_rss_mib > 0 AND energy_joules IS NOT NULL"
    assert demo.rows(f"SELECT * FROM jobs WHERE end_time > start_time AND ({measured}) IS NOT TRUE") == []
    assert demo.value("SELECT count(gpu_efficiency) FROM jobs") > 50


def test_the_scheduler_has_counters_and_shares(demo):
    assert demo.value("SELECT count(DISTINCT account) FROM monster_data.fair_shares") == 10
    assert demo.value("SELECT min(mean_backfill_microseconds) FROM monster_data.diagnostics") > 0


def test_every_mapped_bmc_is_read_in_every_poll_but_for_one_silence(demo):
    polls = len(past.planned_polls(END, HOURS))
    counts = demo.rows("SELECT node, count(DISTINCT time) AS polls FROM bmc_readings GROUP BY 1")
    assert Counter(each.polls for each in counts) == {polls: 42, polls - 7: 1}
    gaps = demo.rows("TABLE bmc_gaps")
    assert [(epoch(gap.end_time) - epoch(gap.start_time), gap.error) for gap in gaps] == [
        (7 * HOUR, UNREACHABLE_ERROR)
    ]
    assert demo.rows("SELECT * FROM bmc_status WHERE error IS NOT NULL") == []
    assert demo.value("SELECT count(warning) FROM bmc_status") == 1


def test_the_last_poll_of_the_bmcs_is_a_real_one_that_finds_what_the_others_stored(demo):
    sensors = "SELECT node, sensor, kind, unit, component FROM bmc_readings WHERE time = to_timestamp(%s)"
    assert set(demo.rows(sensors, END)) == set(demo.rows(sensors, END - 60))
    assert demo.column(
        "SELECT time FROM monster_data.source_polls WHERE source = 'bmc' AND duration_seconds > 0"
    ) == [moment(END)]
    for view in ("bmc_states", "node_hardware"):
        assert demo.rows(f"SELECT * FROM {view} WHERE start_time = to_timestamp(%s)", END) == []
    events = demo.rows("SELECT node, time, message FROM bmc_events")
    assert len(events) == len(set(events)) > 5
