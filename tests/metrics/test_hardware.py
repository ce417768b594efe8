"""The series of power and hardware, from simulated BMCs through a real collector."""

import pytest

from monster.collect.polled.bmc import LastReadings
from monster.demo.bmc import Machine, SimulatedBmc
from monster.demo.bmc.sensors import INLET, NODE_POWER
from monster.metrics import exposition
from monster.metrics.exposition import Exporter
from monster.metrics.readings import Readings, power_families
from monster.records import BmcPoll, BmcSample, BmcState, Sensor
from tests.bmc.fleet import fleets
from tests.energy.meters import SENSORS, Reading, store_readings
from tests.harness import Rig, epoch
from tests.metrics.scraping import Metrics, documented
from tests.replay import T0, node

WATTS = "monster_node_power_watts"


@pytest.fixture
def serve(db, tmp_path):
    with fleets(db, tmp_path) as serve:
        yield serve


def scraper(collector):
    exporter = Exporter([collector], labelled=False)
    return lambda: Metrics(exporter.text())


def drawing(name, watts):
    return node(name, energy={"current_watts": {"set": True, "number": watts}})


def of_hardware(metrics):
    return metrics.keys() & documented(of_hardware=True)


def test_a_collector_of_bmcs_alone_serves_their_series_and_none_about_slurm(serve, monkeypatch):
    odd = 'R"7\\50 <b>'
    fleet = serve(
        SimulatedBmc([Machine(service_tag="TAG1", model=odd, health="Critical")]),
        SimulatedBmc([Machine(power_state="Off", health=None)]),
        SimulatedBmc(fault="dead"),
    )
    rows = (f"n{n},b{n},{bmc.address},r{n},MAPPED{n}\n" for n, bmc in enumerate(fleet.bmcs, 1))
    fleet.hosts.write_text("hostname,bmc,bmc_address,rack,service_tag\n" + "".join(rows))
    scrape = scraper(fleet.start())
    assert of_hardware(scrape()) == set()
    fleet.tick(0)
    metrics, truth = scrape(), fleet.machines["n1"].readings(T0)
    assert of_hardware(metrics) == documented(of_hardware=True)
    assert metrics.one(WATTS, node="n1", source="bmc") == truth[NODE_POWER]
    assert metrics.one("monster_node_inlet_celsius", node="n1") == truth[INLET]
    assert metrics.by("monster_node_health", "node") == {"n1": 2}
    assert metrics.by("monster_node_power_state", "node", "state") == {("n1", "On"): 1, ("n2", "Off"): 1}
    assert metrics.by("monster_bmc_up", "node") == {"n1": 1, "n2": 1, "n3": 0}
    assert metrics.by("monster_bmc_problem", "node", "problem") == {("n3", "unreachable"): 1}
    info = metrics.by("monster_node_info", "node", "bmc", "model", "service_tag", "rack")
    assert info.keys() >= {("n1", "b1", odd, "TAG1", "r1"), ("n3", "b3", "", "MAPPED3", "r3")}
    assert metrics.by("monster_source_up", "source") == {"bmc": 1}
    assert {name for name in metrics.keys() - of_hardware(metrics) if "_source_" not in name} == {
        "monster_database_up",
        "monster_spool_bytes",
        "monster_spool_limit_bytes",
    }
    # The same poll is not worked out again.
    monkeypatch.setattr(exposition, "hardware_families", None)
    fleet.now += 60
    assert scrape()["monster_node_info"] == metrics["monster_node_info"]
    # As while a poll hangs.
    fleet.now += 120
    assert (of_hardware(scrape()), scrape().one("monster_source_up")) == (set(), 0)


def test_watts_pass_to_slurm_and_back_as_in_node_power(serve, db, slurm):
    fleet = serve(*(SimulatedBmc([Machine(watts=lambda _: 400)]) for _ in range(2)))
    slurm.show(nodes=[drawing("n1", 110), drawing("n2", 120), drawing("n3", 130), drawing("n4", 0)])
    scrape, seen = scraper(fleet.start(slurm_url=slurm.url)), []
    for seconds in range(0, 361, 60):
        fleet.bmcs[0].fault = "dead" if 60 <= seconds < 360 else None
        fleet.tick(seconds, source="slurm")
        fleet.tick(seconds)
        metrics = scrape()
        watts = metrics.by(WATTS, "node", "source")
        stored = db.rows("SELECT * FROM node_power WHERE time = to_timestamp(%s)", T0 + seconds)
        assert watts == {(row.node, row.source): row.watts for row in stored}
        assert (watts["n3", "slurm"], ("n4", "slurm") in watts) == (130, False)
        seen.append([source for name, source in watts if name == "n1"])
        for name in ("monster_node_inlet_celsius", "monster_node_health", "monster_node_power_state"):
            assert ("n1" in metrics.by(name, "node")) == (seen[-1] == ["bmc"])
    assert seen == [["bmc"], [], [], [], ["slurm"], ["slurm"], ["bmc"]]


def test_a_standby_serves_no_node(serve):
    fleet = serve(SimulatedBmc())
    first, second = fleet.start(), fleet.start("two")
    fleet.tick(0, first)
    fleet.tick(1, second)
    metrics = scraper(second)()
    assert (of_hardware(metrics), metrics.one("monster_source_up")) == (set(), 1)
    assert scraper(first)().by("monster_bmc_up", "node") == {"n1": 1}


def test_the_source_stays_down_while_no_bmc_can_be_read(serve):
    fleet = serve(SimulatedBmc(password="another"))
    scrape = scraper(fleet.start())
    for seconds in range(0, 601, 60):
        fleet.tick(seconds)
        metrics = scrape()
        assert metrics.by("monster_source_up", "source") == {"bmc": 0}
        assert metrics.by("monster_bmc_problem", "node", "problem") == {("n1", "login"): 1}


def follow(readings, time, sensors, values, sampled=None, delay=0):
    """Gives the watts after a poll at `time`, whose newest sample is from `sampled`."""
    samples = (BmcSample("n1", 0, 0, values, delay),) if sampled is None else ()
    poll = BmcPoll(time=time, interval_seconds=60, address="", states={"n1": BmcState("b")}, samples=samples)
    readings.update(poll, {"n1": LastReadings(sampled or time, sensors, values)})
    (family,) = power_families(None, readings, time)
    return family.series.get(("n1", "bmc"))


def test_counters_and_impossible_watts_count_as_in_node_power(db, slurm):
    # Seconds, watts and joules, and then the watts that they mean.
    story = [
        (0, None, 1000, None),
        (60, None, 7000, 100),
        (120, None, 7000, None),
        (180, None, 10, None),
        (240, 65535, 12_010, 200),
        (300, 0, None, 0),
        (360, -1, 20_000, None),
        (600, None, 90_000, None),
    ]
    readings = Readings()
    assert [follow(readings, T0 + at, SENSORS, (w, j)) for at, w, j, _ in story] == [row[3] for row in story]
    rig = Rig(db, slurm.url)
    store_readings(rig.writer.session, [Reading("n1", T0 + at, w, j) for at, w, j, _ in story])
    rig.close()
    stored = {epoch(row.time) - T0: row.watts for row in db.rows("SELECT * FROM node_power")}
    assert stored == {at: watts for at, *_, watts in story if watts is not None}
    in_kwh, readings = (Sensor("Energy", "energy", "kWh", "node"),), Readings()
    assert [follow(readings, T0 + 60 * n, in_kwh, (n / 100,)) for n in (1, 2)] == [None, pytest.approx(600)]


@pytest.mark.parametrize(("delay", "lasts"), [(0, 180), (100, 300)])
def test_a_slow_bmc_keeps_its_reading_for_three_intervals_or_answers(delay, lasts):
    readings = Readings()
    assert follow(readings, T0, SENSORS, (250, None), delay=delay) == 250
    assert readings.next_expiry(T0) == T0 + lasts
    later = [follow(readings, T0 + at, SENSORS, (250, None), sampled=T0) for at in (lasts, lasts + 1)]
    assert later == [250, None]


def test_the_command_prints_the_watts_of_slurm(slurm, printed):
    slurm.show(nodes=[drawing("n1", 110), drawing("n2", 0)])
    assert printed().by(WATTS, "node", "source") == {("n1", "slurm"): 110}
