"""What the views and doctor say while nothing, or not all, is read."""

import json
import time

from monster.demo.bmc import Machine, SimulatedBmc
from monster.demo.bmc.sensors import NODE_POWER
from tests.bmc.fleet import StartingBmc, serve  # noqa: F401
from tests.faults.conftest import eventually
from tests.replay import T0

# ruff: noqa: F811


def test_a_meter_that_gives_no_watts_is_a_finding(serve):
    fleet = serve(SimulatedBmc([machine := Machine()]))
    fleet.start()
    fleet.tick(0)
    machine.watts = lambda _: 0
    fleet.tick(60)
    assert fleet.readings()["n1", T0 + 60][NODE_POWER] is None
    assert "power of the whole node" in fleet.status()["n1"].warning
    machine.watts = lambda _: 300
    fleet.tick(120)
    assert fleet.status()["n1"].warning is None


def test_a_gap_has_its_reason_while_the_trouble_lasts(serve, db):
    fleet = serve(bmc := SimulatedBmc())
    fleet.start()
    fleet.tick(0)
    bmc.fault, bmc.fault_paths = "error", ["Power", "Thermal"]
    for seconds in (60, 120):
        fleet.tick(seconds)
    bmc.fault_paths = ["Power"]
    fleet.tick(180)
    assert "500" in db.value("SELECT error FROM bmc_gaps")


def test_a_poll_that_cannot_begin_is_in_each_nodes_status(serve):
    fleet = serve(SimulatedBmc())
    fleet.start()
    fleet.tick(0)
    fleet.collector.close()
    (fleet.folder / "pins").write_text("not a pin\n")
    fleet.start(bmc={"pins_file": fleet.folder / "pins"})
    eventually(lambda: fleet.tick(fleet.now - T0 + 60))
    assert "line 1 of" in fleet.status()["n1"].error


def test_nodes_whose_collector_has_stopped_do_not_pass_for_read(serve, db, command):
    fleet = serve(SimulatedBmc(), SimulatedBmc())
    one, two = (fleet.start(name, bmc={"nodes": name}) for name in ("n1", "n2"))
    now = int(time.time()) - T0
    fleet.tick(now - 600, two)
    fleet.tick(now, one)
    assert fleet.status()["n1"].error is None
    assert "no longer polls" in fleet.status()["n2"].error
    (config := fleet.folder / "monster.toml").write_text('[bmc]\nuser = "u"\npassword = "p"\nnodes = "n1"')
    flags = ("--config", config, "--hosts", fleet.hosts, "--database-url", db.url, "--format", "json")
    findings = json.loads(command("doctor", "--only", "bmc", *flags).out)
    good, stopped = (each for each in findings if each["check"] == "BMCs")
    assert (good["status"], "of 1 node" in good["detail"]) == ("ok", True)
    assert (stopped["status"], stopped["detail"].startswith("n2: ")) == ("warning", True)


def test_a_bmc_without_a_meter_is_a_finding_while_its_node_is_off_too(serve):
    fleet = serve(bmc := StartingBmc([Machine(power_state="Off")]))
    bmc.lacking = ["Chassis"]
    fleet.start()
    fleet.tick(0)
    assert "power of the whole node" in fleet.status()["n1"].warning
