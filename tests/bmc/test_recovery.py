"""BMCs that restart, and lack resources meanwhile."""

import os
from pathlib import Path

import pytest

from monster.demo.bmc import Machine, SimulatedBmc
from monster.demo.bmc.sensors import INLET, NODE_POWER
from tests.bmc.fleet import StartingBmc, serve  # noqa: F401
from tests.faults.conftest import eventually
from tests.replay import T0

# ruff: noqa: F811


def sensors(fleet, seconds):
    return fleet.readings()["n1", T0 + seconds].keys()


@pytest.mark.parametrize("lacking", ["Thermal", "Chassis", "Systems"])
def test_what_a_restarting_bmc_lacks_is_read_as_soon_as_it_is_back(serve, lacking):
    fleet = serve(bmc := StartingBmc())
    fleet.start()
    fleet.tick(0)
    bmc.lacking = [lacking]
    fleet.tick(60)
    assert fleet.status()["n1"].problem == "reply"
    bmc.lacking = []
    fleet.tick(120)
    assert sensors(fleet, 120) == sensors(fleet, 0)
    assert fleet.status()["n1"].error is None


def test_a_resource_that_stays_away_for_an_hour_is_no_longer_an_error(serve):
    fleet = serve(bmc := StartingBmc())
    fleet.start()
    fleet.tick(0)
    bmc.lacking = ["Thermal"]
    errors = []
    for seconds in range(600, 5401, 600):
        fleet.tick(seconds)
        errors.append(fleet.status()["n1"].error)
        assert NODE_POWER in sensors(fleet, seconds)
    assert errors[0]
    assert errors[-1] is None


def test_a_bmc_that_was_found_while_it_started_is_looked_at_again(serve, db):
    fleet = serve(bmc := StartingBmc([machine := Machine()]))
    machine.log("a fan failed")
    fleet.start()
    for seconds, lacking in [(0, ["Systems"]), (60, ["Chassis", "LogServices"]), (120, []), (420, [])]:
        bmc.lacking = lacking
        fleet.tick(seconds)
    assert db.column("SELECT message FROM bmc_events") == ["a fan failed"]
    fleet.tick(660)
    fleet.tick(720)
    assert {NODE_POWER, INLET} <= sensors(fleet, 720)


def test_following_the_links_again_interrupts_no_warning_or_version(serve, db):
    fleet = serve(bmc := StartingBmc())
    bmc.lacking = ["Chassis"]
    fleet.start()
    fleet.tick(0)
    assert "power of the whole node" in fleet.status()["n1"].warning
    fleet.tick(86_400)
    assert db.value("SELECT count(*) FROM bmc_states") == 1
    bmc.fault, bmc.fault_paths = "error", ["Managers"]
    fleet.tick(2 * 86_400)
    fleet.tick(2 * 86_400 + 60)
    assert db.column("SELECT bmc_version FROM node_hardware") == [bmc.firmware]


def test_pushed_values_come_again_soon_after_the_bmcs_clock_is_set(serve, db):
    fleet = serve(bmc := SimulatedBmc(clock_offset=-86_400))
    bmc.report_seconds = 0.1
    fleet.start(bmc={"telemetry": True})
    eventually(lambda: fleet.tick(fleet.now - T0 + 1) or fleet.status()["n1"].streaming)
    bmc.clock_offset, set_at = 0, fleet.now
    later = "SELECT count(*) FROM bmc_readings WHERE pushed AND time > to_timestamp(%s)"
    eventually(lambda: fleet.tick(fleet.now - T0 + 1) or db.value(later, set_at + 2), seconds=10)


def test_the_log_is_read_as_soon_as_a_bmc_stops_giving_errors(serve, db):
    fleet = serve(bmc := SimulatedBmc([machine := Machine()]))
    fleet.start(bmc={"log_interval": 86_400})
    fleet.tick(0)
    bmc.fault = "error"
    fleet.tick(86_400)
    machine.log("the BMC has restarted")
    bmc.fault = None
    fleet.tick(86_401)
    assert db.column("SELECT message FROM bmc_events") == ["the BMC has restarted"]
    assert fleet.status()["n1"].warning is None


def test_a_stream_outlasts_a_discovery_at_which_the_bmc_lacks_it(serve):
    fleet = serve(bmc := StartingBmc())
    fleet.start(bmc={"telemetry": True})
    fleet.tick(0)
    bmc.lacking = ["EventService"]
    fleet.tick(86_400)
    assert "offers no" not in (fleet.status()["n1"].stream_error or "")


def test_a_blade_that_fails_keeps_no_other_of_its_bmc_from_being_found(serve):
    fleet = serve(bmc := SimulatedBmc([Machine(), Machine()]))
    bmc.fault, bmc.fault_paths = "error", [f"Chassis/{bmc.system_ids[0]}"]
    fleet.start()
    fleet.tick(0)
    assert (fleet.sampled("n2"), fleet.status()["n1"].problem) == ([0], "reply")
    bmc.fault = None
    fleet.tick(600)
    fleet.tick(660)
    assert fleet.sampled("n1") == [660]


@pytest.mark.parametrize(("path", "first"), [("Thermal", 1), ("Systems/", 1), ("Thermal", 0), ("Entries", 1)])
def test_replies_beyond_the_limit_do_not_pile_up_in_memory(serve, path, first):
    fleet = serve(bmc := SimulatedBmc())
    source = fleet.start(bmc={"log_interval": 60}).workers["bmc"].source
    bmc.fault_paths, mebibytes = [path], []
    for poll in range(10):
        bmc.fault = "huge" if poll >= first else None
        fleet.tick(600 * poll)
        pages = Path(f"/proc/{source._process._process.pid}/statm").read_text().split()[1]
        mebibytes.append(int(pages) * os.sysconf("SC_PAGESIZE") / 2**20)
    assert mebibytes[-1] - mebibytes[2] < 24, mebibytes
