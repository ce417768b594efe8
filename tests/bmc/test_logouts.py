"""Logins while the mapping changes, and when the collector stops."""

import threading
from unittest.mock import Mock

from monster.collect.schedule import _shut_down
from monster.demo.bmc import SimulatedBmc
from tests.bmc.fleet import serve  # noqa: F401
from tests.bmc.small_bmc import site  # noqa: F401
from tests.faults.conftest import eventually

# ruff: noqa: F811


def test_a_hung_bmc_that_leaves_the_mapping_holds_up_no_other(serve, db):
    fleet = serve(SimulatedBmc(), hung := SimulatedBmc())
    fleet.start()
    fleet.tick(0)
    hung.fault = "hang"
    fleet.hosts.write_text("".join(fleet.hosts.read_text().splitlines(keepends=True)[:2]))
    fleet.tick(60)
    assert fleet.sampled("n1") == [0, 60]
    # The other was read while the logout still waited for its answer.
    eventually(lambda: hung.requests[-1][0] == "DELETE")
    assert hung.open_connections == 1
    hung.fault = "dead"


def test_a_corrected_row_of_the_mapping_keeps_the_login(serve):
    fleet = serve(bmc := SimulatedBmc())
    fleet.start()
    fleet.tick(0)
    fleet.hosts.write_text(f"hostname,bmc\nn1,{bmc.address}\n")
    fleet.tick(60)
    assert (fleet.sampled("n1"), bmc.logins, bmc.sessions) == ([0, 60], 1, 1)


def test_a_mapping_without_bmcs_ends_their_logins_and_states(serve):
    fleet = serve(bmc := SimulatedBmc())
    fleet.start()
    fleet.tick(0)
    fleet.hosts.write_text("hostname,bmc,service_tag\nn1,,ABC\n")
    assert "no node has" in fleet.tick(60)
    eventually(lambda: bmc.sessions == 0, seconds=5)
    assert fleet.status() == {}


def test_a_corrected_name_of_a_bmc_is_taken_up(site, serve):
    bmc = site.add(name="idrac-1.test")
    fleet = serve()
    fleet.hosts.write_text(f"hostname,bmc,bmc_address\nn1,idrac-2.test,{bmc.address}\n")
    fleet.start(bmc={"ca_file": site.ca_file})
    fleet.tick(0)
    assert fleet.status()["n1"].problem == "certificate"
    fleet.hosts.write_text(fleet.hosts.read_text().replace("idrac-2", "idrac-1"))
    fleet.tick(60)
    assert fleet.status()["n1"].problem != "certificate"


def test_a_stop_tries_to_log_out_once(serve):
    fleet = serve(bmc := SimulatedBmc())
    fleet.start(bmc={"timeout": 0.5})
    fleet.tick(0)
    bmc.fault = "hang"
    fleet.collector.close()
    assert [method for method, _ in bmc.requests].count("DELETE") == 1


def test_the_clusters_log_out_at_the_same_time():
    both = threading.Barrier(2, timeout=5)
    _shut_down(Mock(), [Mock(stop=both.wait), Mock(stop=both.wait)])
    assert not both.broken
