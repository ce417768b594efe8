"""The rules of docs/energy.md, each on a case that can be worked out by hand."""

import math

import psycopg
import pytest

from monster.settings import EnergySettings
from monster.store.energy import keep_energy_rolled
from monster.store.rollups import roll_up
from tests.energy.meters import Reading, kwh, steady, store_readings
from tests.energy.site import HOUR, Hold, store_slurm
from tests.harness import epoch, moment
from tests.labs import on_both_servers
from tests.replay import T0

POLLS = range(0, 3 * HOUR + 1, 60)
BUSY = moment(T0 + HOUR), moment(T0 + 2 * HOUR)


def hold(job, cpus, gpus=0, node="n1"):
    return Hold(job, node, HOUR, 2 * HOUR, cpus, gpus)


def store_busy_hour(session, *holds, gpus=0):
    """n1 draws 200 W while it is empty, and 500 W in the second hour. n2 has no readings."""
    store_slurm(session, {"n1": gpus, "n2": 0}, POLLS, holds)
    store_readings(session, [*steady(0, HOUR - 60, 200), *steady(HOUR, 2 * HOUR, 500)])


def watt_hours(db):
    rows = db.rows("SELECT job_id, round((1000 * kwh)::numeric, 6)::float8 FROM job_energy")
    return dict(rows)


@on_both_servers
def test_two_jobs_share_a_node_and_every_function_agrees(db, session):
    store_busy_hour(session, hold(1, 16), hold(2, 32))
    for _ in range(2):
        assert watt_hours(db) == {1: 150, 2: 300}
        assert kwh(db, HOUR, 2 * HOUR) == pytest.approx((0.5, 0.45, 0.05, 0, 0))
        assert kwh(db, HOUR, 2 * HOUR, "n2") == (None, None, None, None, HOUR)
        due = {"a1": 150, "a2": 300, None: 50}
        for query in (
            "SELECT name, watts FROM power_at(least(%s, %s), 'account')",
            "SELECT name, 1000 * mean_kw FROM power_by(%s, %s, 'account')",
            "SELECT name, 1000 * peak_kw FROM power_by(%s, %s, 'account')",
            "SELECT name, watts FROM power_series(%s, %s, '1 hour', 'account')",
            "SELECT account, 1000 * kwh FROM energy_usage(%s, %s)",
        ):
            assert dict(db.rows(query, *BUSY)) == pytest.approx(due), query
        for step, count in {"10 minutes": 6, "1 hour": 1, None: 120}.items():
            assert db.column("SELECT watts FROM job_power(1, step => %s)", step) == pytest.approx(
                [150] * count
            )
        figures = db.row(
            "SELECT coverage, mean_watts, peak_watts, estimated, source FROM job_energy WHERE job_id = 2"
        )
        assert figures == (1, pytest.approx(300), pytest.approx(300), True, "bmc")
        roll_up(session, "lab", math.inf)


def test_a_job_that_has_the_node_to_itself_gets_all_and_is_no_estimate(db, session):
    store_busy_hour(session, hold(1, 16), gpus=4)
    db.rows("UPDATE monster_data.jobs SET exclusive = true, energy_joules = 7")
    assert db.row("SELECT kwh, estimated, accounted_joules FROM job_energy") == (0.5, False, 7)


def test_a_card_weighs_as_much_as_all_cpus_and_slices_and_shards_are_parts_of_one(db, session):
    store_busy_hour(session, hold(1, 16, 1), hold(2, 16, 1), hold(3, 16))
    db.rows("""
        UPDATE monster_data.node_configs
        SET gpus = 5, gpu_models = '{a100,a100_3g.40gb,a100_4g.40gb}', gpu_counts = '{3,1,1}',
            shards = 8, shard_gpus = 2;
        UPDATE monster_data.allocations_closed SET gpu_models = '{a100_3g.40gb}', gpu_counts = '{1}'
        WHERE job_id = 2;
        UPDATE monster_data.allocations_closed SET shards = 2 WHERE job_id = 3""")
    weights = {1: 0.25 + 1, 2: 0.25 + 3 / 7, 3: 0.25 + 0.5}
    due = {job: 200 * own / 5 + 300 * own / sum(weights.values()) for job, own in weights.items()}
    assert watt_hours(db) == pytest.approx(due)


def test_a_run_without_nodes_has_no_energy(db, session):
    store_busy_hour(session, hold(1, 16, node=None))
    assert db.row("SELECT kwh, coverage, estimated FROM job_energy") == (None, 0, None)


def test_a_node_that_was_never_empty_is_split_by_its_lowest_power_of_the_hour(db, session):
    store_slurm(session, {"n1": 0}, POLLS, [hold(1, 16)])
    store_readings(session, [*steady(HOUR, HOUR + 1740, 400), *steady(HOUR + 1800, 2 * HOUR, 520)])
    above = 120 * 30.5 / 60
    assert watt_hours(db) == pytest.approx({1: 400 / 4 + above})


def test_standby_power_is_not_taken_for_idle_power(db, session):
    store_slurm(session, {"n1": 0}, POLLS, [hold(1, 32)])
    off = [each._replace(power_state="Off") for each in steady(600, HOUR - 60, 10)]
    store_readings(session, [*steady(0, 540, 200), *off, *steady(HOUR, 2 * HOUR, 500)])
    assert watt_hours(db) == {1: 100 + 300}


def test_a_node_that_slurm_does_not_have_is_unknown(db, session):
    store_slurm(session, {"n2": 0}, POLLS, [])
    store_readings(session, steady(0, HOUR, 300))
    assert kwh(db, 0, HOUR) == pytest.approx((0.3, 0, 0, 0.3, 0))


def test_a_counter_alone_gives_energy(db, session):
    # Each node's counter at a time, and the kWh and uncovered seconds that follow.
    cases = {
        "fine": (lambda t: 600 * t, 0.6, 0),
        "reset-twice": (lambda t: 600 * (t % 1800), 0.58, 120),
        "in-kwh": (lambda t: 3.6e6 * (t // 1500), 2, 0),
        "stuck": (lambda t: 5e8, None, HOUR),
        "absurd": (lambda t: (-1) ** (t // 60) * 1.7e308, None, HOUR),
    }
    times = range(0, HOUR + 1, 60)
    store_readings(
        session, [Reading(node, T0 + t, None, case[0](t)) for node, case in cases.items() for t in times]
    )
    for node, (_, due, seconds) in cases.items():
        measured, *_, uncovered = kwh(db, 0, HOUR, node)
        assert (measured, uncovered) == (due and pytest.approx(due), seconds), node
    assert set(db.rows("SELECT node, watts FROM node_power")) == {("fine", 600), ("reset-twice", 600)}


def test_a_coarse_counters_step_is_not_put_where_one_reading_lacks_watts(db, session):
    readings = [
        Reading("n1", T0 + t, None if t == 1800 else 300, 3.6e6 * (5 + (t >= 1800)))
        for t in range(0, HOUR + 1, 60)
    ]
    store_readings(session, readings)
    assert kwh(db, 0, HOUR) == pytest.approx((0.29, 0, 0, 0.29, 120))


def test_hours_without_readings_do_not_lower_the_mean_power_of_a_run_on_several_nodes(db, session):
    nodes = {"n1": 0, "n2": 0}
    store_slurm(session, nodes, POLLS, [Hold(1, node, 0, 3 * HOUR, 64) for node in nodes])
    store_readings(session, [each for node in nodes for each in steady(HOUR, 2 * HOUR, 500, node)])
    for _ in range(2):
        assert db.row("SELECT kwh, coverage, mean_watts FROM job_energy") == pytest.approx((1, 1 / 3, 1000))
        roll_up(session, "lab", math.inf)


def test_impossible_watts_are_no_reading(db, session):
    odd = [Reading("n1", T0 + 60, -5), Reading("n1", T0 + 120, 1e300), Reading("n1", T0 + 600, 1e-300)]
    store_readings(session, [*steady(0, 0, 300), *steady(180, 180, 300), *odd, *steady(660, 2 * HOUR, 0)])
    keep_energy_rolled(session, "lab", math.inf)
    assert kwh(db, 0, HOUR) == pytest.approx((0.015, 0, 0, 0.015, 420))


def test_the_peak_of_a_rack_is_that_of_its_sum(db, session):
    ids = store_slurm(session, {"n1": 0, "n2": 0, "n3": 0}, POLLS, [])
    for name in ("n1", "n2"):
        columns = "start_time, cluster_id, end_estimated, node_id, rack"
        db.rows(
            f"INSERT INTO monster_data.node_aliases ({columns}) VALUES (now(), 1, false, {ids[name]}, 'r1')"
        )
    first = [*steady(0, 1200, 900), *steady(1260, 2 * HOUR, 100)]
    store_readings(session, [*first, *steady(0, 2340, 100, "n2"), *steady(2400, 2 * HOUR, 700, "n2")])
    query = "SELECT name, peak_kw, nodes, coverage FROM power_by(%s, %s, 'rack') ORDER BY name"
    for _ in range(2):
        assert db.rows(query, moment(T0), moment(T0 + HOUR)) == [("r1", 1, 2, 1), (None, None, 1, 0)]
        roll_up(session, "lab", math.inf)


def test_a_stale_reading_is_no_reading(db, session):
    store_busy_hour(session)
    query = "SELECT watts, nodes, nodes_without_reading FROM power_at(%s)"
    assert db.row(query, moment(T0 + 2 * HOUR + 180)) == (500, 2, 1)
    assert db.row(query, moment(T0 + 2 * HOUR + 181)) == (None, 2, 2)


def test_an_endless_period_is_all_that_was_read(db, session):
    store_busy_hour(session)
    query = "SELECT measured_kwh FROM energy('-infinity', 'infinity') WHERE node = 'n1'"
    assert db.value(query) == pytest.approx(0.5 + (59 * 200 + 350) / 60_000)
    assert epoch(db.value("SELECT min(time) FROM power_series('-infinity', 'infinity')")) == T0


def test_an_unknown_grouping_is_refused(db, session):
    session.open()
    for call in (
        "power_at(now(), 'qos')",
        "power_by(now(), now(), NULL)",
        "power_series(now(), now(), '1 h', '')",
    ):
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="give cluster, node, rack"):
            db.rows(f"SELECT * FROM {call}")


def test_cost_and_co2_are_of_the_facilitys_energy():
    priced = EnergySettings(kwh_rate=0.25, pue=1.5, co2_grams_per_kwh=400)
    assert priced.footprint(100) == (150, 37.5, 60)
    assert priced.footprint(None) == EnergySettings().footprint(100) == (None, None, None)
    assert EnergySettings(kwh_rate=0.25).footprint(100) == (None, 25, None)
