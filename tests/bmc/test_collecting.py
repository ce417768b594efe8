"""The BMCs as a source: from the simulator's machines to the views."""

import json
import os
import signal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from monster.demo.bmc import Machine, SimulatedBmc
from monster.demo.bmc.sensors import ABSENT, INLET, NODE_POWER
from monster.demo.bmc.simulated import PASSWORD, USER
from monster.demo.bmc.wire import refusal
from monster.errors import SettingsError
from monster.records import BmcPoll, BmcSample, Sensor
from monster.records.bmcs import digest
from monster.store.bmc_writer import write_bmc_poll
from monster.store.database import Database
from monster.store.poll_log import LoggedWriter
from monster.store.session import Session
from tests.bmc.fleet import serve  # noqa: F401
from tests.faults.conftest import eventually
from tests.harness import epoch
from tests.labs import on_both_servers
from tests.replay import T0, node

# ruff: noqa: F811


@on_both_servers
def test_every_reading_is_stored_as_the_machine_gave_it(serve, db):
    fleet = serve(SimulatedBmc(), SimulatedBmc(style="hpe"), SimulatedBmc(style="openbmc"))
    fleet.start()
    for seconds in (0, 60, 120):
        assert fleet.tick(seconds) is None
    stored = fleet.readings()
    assert sorted(stored) == [(name, T0 + seconds) for name in fleet.machines for seconds in (0, 60, 120)]
    fleet.assert_readings_are_true()
    for values in stored.values():
        assert {INLET, NODE_POWER} <= values.keys()
    assert len(stored["n1", T0]) == len(stored["n2", T0]) == 50
    assert stored["n2", T0][ABSENT] is None
    marked = (
        "SELECT DISTINCT translate(sensor, '_', ' ') FROM bmc_readings WHERE kind = %s AND component = %s"
    )
    assert db.column(marked, "temperature", "inlet") == [INLET]
    assert db.column(marked, "power", "node") == [NODE_POWER]
    assert {(row.error, row.warning, epoch(row.last_good_time)) for row in fleet.status().values()} == {
        (None, None, T0 + 120)
    }


def test_any_finite_number_is_stored_exactly(db):
    writer = LoggedWriter(Session(Database(db.url)), "bmc", write_bmc_poll)
    times = iter(range(T0, T0 + 10**6, 60))
    decimals = st.decimals(-(10**7), 10**7, places=3).map(float)
    numbers = (
        st.none() | st.integers(-40_000, 40_000) | decimals | st.floats(allow_nan=False, allow_infinity=False)
    )

    @settings(max_examples=30)
    @given(st.lists(numbers, max_size=40))
    @example([32767, 32768, -32768, -32769, 2147482.999, 2147483.648, 0.1 + 0.2, 1073.190183, 5e-324, None])
    def check(values):
        sensors = tuple(Sensor(f"{place:02}", "other", None) for place in range(len(values)))
        sample, time = BmcSample("n1", 0, digest(sensors), tuple(values)), next(times)
        read = {"states": {}, "sensor_sets": {digest(sensors): sensors}, "samples": (sample,)}
        writer.write(BmcPoll(time=time, interval_seconds=60, address="", cluster="lab", **read))
        stored = "SELECT value FROM bmc_readings WHERE time = to_timestamp(%s) ORDER BY sensor"
        assert db.column(stored, time) == values

    check()
    writer.session.close()


def test_a_steady_poll_takes_three_requests_one_login_and_one_connection(serve):
    fleet = serve(bmc := SimulatedBmc())
    fleet.start(bmc={"log_interval": 86_400})
    fleet.tick(0)
    counts = []
    for seconds in range(60, 420, 60):
        bmc.requests.clear()
        fleet.tick(seconds)
        counts.append(len(bmc.requests))
    # The firmware is read once an hour, which may fall among these.
    assert sorted(counts)[:4] == [3] * 4
    assert (bmc.logins, bmc.sessions, bmc.connections) == (1, 1, 1)
    fleet.collector.close()
    assert bmc.sessions == 0


def test_hardware_is_kept_as_intervals(serve, db):
    fleet = serve(bmc := SimulatedBmc([machine := Machine(service_tag="AAA1111", bios_version="1.0")]))
    fleet.start()
    fleet.tick(0)
    fleet.tick(60)
    machine.power_state, machine.health = "Off", None
    fleet.tick(120)
    assert fleet.status()["n1"].error is None
    machine.power_state, machine.health, machine.bios_version = "On", "Warning", "2.0"
    fleet.tick(180)
    fleet.collector.close()
    fleet.start()
    fleet.tick(240)
    rows = db.rows("SELECT * FROM node_hardware ORDER BY start_time")
    assert [(epoch(row.start_time) - T0, row.power_state, row.health, row.bios_version) for row in rows] == [
        (0, "On", "OK", "1.0"),
        (120, "Off", None, "1.0"),
        (180, "On", "Warning", "2.0"),
    ]
    assert {(row.model, row.service_tag, row.bmc_version) for row in rows} == {
        (machine.model, "AAA1111", bmc.firmware)
    }
    assert fleet.readings()["n1", T0 + 120][NODE_POWER] == 14


def test_a_serial_that_is_not_the_mappings_is_a_finding(serve, db, command):
    fleet = serve(SimulatedBmc([machine := Machine(service_tag="AAA1111")]), SimulatedBmc(fault="dead"))
    fleet.start()
    fleet.tick(0)
    machine.service_tag = "BBB2222"
    fleet.tick(60)
    warning = fleet.status()["n1"].warning
    assert "BBB2222" in warning
    assert "AAA1111" in warning
    assert fleet.sampled("n1") == [0, 60]
    (config := fleet.folder / "monster.toml").write_text(f'[bmc]\nuser = "{USER}"\npassword = "{PASSWORD}"')
    flags = ("--config", config, "--hosts", fleet.hosts, "--database-url", db.url, "--format", "json")
    findings = [
        each for each in json.loads(command("doctor", "--only", "bmc", *flags).out) if each["check"] == "BMCs"
    ]
    assert sorted((each["status"], each["detail"]) for each in findings)[1:] == [
        ("warning", f"n1: {warning}"),
        ("warning", f"n2: {fleet.status()['n2'].error}"),
    ]


@pytest.mark.parametrize("style", ["dell", "hpe"])
def test_each_event_is_stored_once_through_wraps_and_restarts(serve, db, style):
    fleet = serve(SimulatedBmc([machine := Machine(log_size=70)], style=style, clock_offset=-86_400 * 400))
    fleet.start(bmc={"log_interval": 60})
    logged = []
    for minute in range(5):
        for second in range(55):
            logged.append((f"event {minute} {second}", T0 + 60 * minute - 55 + second))
            machine.log(logged[-1][0], "Warning", logged[-1][1])
        if minute == 3:
            fleet.collector.close()
            fleet.start(bmc={"log_interval": 60})
        fleet.tick(60 * minute)
    rows = db.rows("SELECT * FROM bmc_events ORDER BY time")
    assert [row.message for row in rows] == [message for message, _ in logged]
    assert [epoch(row.time) for row in rows] == pytest.approx([time for _, time in logged], abs=2, rel=0)


def test_a_change_of_health_has_the_log_read_at_once(serve, db):
    fleet = serve(SimulatedBmc([machine := Machine()]))
    fleet.start(bmc={"log_interval": 86_400})
    fleet.tick(0)
    machine.health = "Critical"
    machine.log("A memory error\0 in DIMM_A1", "Critical")
    fleet.tick(60)
    event = db.row("SELECT * FROM bmc_events")
    assert (event.severity, epoch(event.seen_time), event.message[:14]) == (
        "Critical",
        T0 + 60,
        "A memory error",
    )


def test_an_event_without_a_time_is_known_to_be_new_unless_the_machine_is_another(serve, db):
    fleet = serve(bmc := SimulatedBmc([machine := Machine()]))
    fleet.start(bmc={"log_interval": 60})
    for minute, message in enumerate(["of any age", "new", "after an update", "of another board"]):
        machine.log(message, "Critical")
        machine.entries[-1].created = "0000-00-00T00:00:00Z"
        if message == "after an update":
            bmc.firmware = "9.9"
        if message == "of another board":
            machine.service_tag = "BBB2222"
        fleet.tick(1800 * minute)
    assert db.rows("SELECT count(*), count(time) FROM bmc_events") == [(4, 0)]
    new = db.column("SELECT message FROM hardware_events('-infinity', 'infinity')")
    assert new == ["new", "after an update"]


def test_a_slow_bmc_keeps_what_it_gave_and_the_others_stay_on_time(serve, db):
    """https://github.com/mrlhansen/idrac_exporter/issues/79"""
    fleet = serve(slow := SimulatedBmc(), SimulatedBmc())
    fleet.start(bmc={"interval": 2, "timeout": 4})
    eventually(lambda: fleet.tick(fleet.now - T0 + 2) or len(fleet.readings()) >= 2)
    hung = fleet.now - T0 + 2
    slow.fault, slow.fault_paths = "hang", ["Thermal"]
    eventually(lambda: fleet.tick(fleet.now - T0 + 2) or fleet.status()["n1"].error)
    last = fleet.now - T0
    assert last > hung
    assert set(range(hung, last + 1, 2)) <= set(fleet.sampled("n2"))
    partial = fleet.readings()["n1", T0 + hung]
    assert partial[NODE_POWER] == fleet.machines["n1"].readings(T0 + hung)[NODE_POWER]
    assert INLET not in partial
    slow.fault = None
    eventually(lambda: fleet.tick(fleet.now - T0 + 2) or not fleet.status()["n1"].error)
    assert (
        epoch(db.rows("SELECT * FROM bmc_gaps WHERE node = 'n1' ORDER BY 3")[-1].start_time) == T0 + hung + 2
    )


def test_a_dead_bmc_is_a_gap_with_its_reason(serve, db):
    fleet = serve(bmc := SimulatedBmc(), other := SimulatedBmc())
    fleet.start()
    for minute in range(6):
        bmc.fault = "dead" if 2 <= minute < 5 else None
        other.fault = "dead" if minute == 3 else None
        error = fleet.tick(60 * minute)
        assert "no BMC could be read" in error if minute == 3 else error is None
        if minute == 4:
            status = fleet.status()["n1"]
    assert (status.problem, epoch(status.last_good_time), epoch(status.since)) == (
        "unreachable",
        T0 + 60,
        T0 + 120,
    )
    gap = db.row("SELECT * FROM bmc_gaps WHERE node = 'n1'")
    assert (epoch(gap.start_time), epoch(gap.end_time), gap.error) == (T0 + 120, T0 + 300, status.error)
    assert epoch(db.value("SELECT start_time FROM source_gaps WHERE source = 'bmc'")) == T0 + 180


def test_nodes_behind_one_bmc_share_its_login(serve):
    fleet = serve(bmc := SimulatedBmc([Machine(), Machine()]))
    fleet.start()
    fleet.tick(0)
    for name, machine in fleet.machines.items():
        assert fleet.readings()[name, T0][NODE_POWER] == machine.readings(T0)[NODE_POWER]
    assert bmc.logins == 1


def test_one_machines_power_counts_for_none_of_the_nodes_that_share_it(serve, db):
    fleet = serve(bmc := SimulatedBmc())
    fleet.hosts.write_text(f"hostname,bmc\nsled[1-2],{bmc.address}\nlost,root:secret@{bmc.address}/path\n")
    fleet.start()
    fleet.tick(0)
    assert fleet.sampled("sled1") == fleet.sampled("sled2") == [0]
    assert db.value("SELECT count(watts) FROM monster_data.bmc_samples") == 0
    assert "counts for none" in fleet.status()["sled1"].warning
    assert fleet.status()["lost"].problem == "mapping"
    assert "secret" not in str([fleet.status(), db.rows("TABLE node_aliases")])


def test_a_changed_mapping_is_followed(serve, db):
    fleet = serve(first := SimulatedBmc(), second := SimulatedBmc())
    fleet.hosts.write_text(f"hostname,bmc\nn1,{first.address}\n")
    fleet.start()
    fleet.tick(0)
    fleet.hosts.write_text(f"hostname,bmc\nn2,{second.address}\n")
    fleet.tick(60)
    assert (first.sessions, second.sessions) == (0, 1)
    assert (fleet.sampled("n1"), fleet.sampled("n2"), list(fleet.status())) == ([0], [60], ["n2"])


def test_readings_go_under_slurms_names_on_any_host(serve, slurm, db):
    fleet = serve(first := SimulatedBmc(), login := SimulatedBmc())
    fleet.hosts.write_text(f"hostname,bmc\nbig.example.org,{first.address}\nlogin,{login.address}\n")
    slurm.show(nodes=[node("Fat1", hostname="big")])
    fleet.start(slurm_url=slurm.url, cluster=None)
    fleet.tick(0)
    assert not first.requests
    assert fleet.tick(0, source="slurm") is fleet.tick(0) is None
    fleet.collector.close()
    fleet.start("elsewhere", cluster=None)
    fleet.tick(60)
    assert sorted(fleet.readings()) == [("Fat1", T0), ("Fat1", T0 + 60)]
    assert not login.requests


def test_it_goes_on_while_slurm_is_away(serve, slurm):
    fleet = serve(SimulatedBmc())
    slurm.show(nodes=[node("n1")])
    fleet.start(slurm_url=slurm.url)
    fleet.tick(0, source="slurm")
    fleet.collector.close()
    slurm["nodes"] = lambda _: None
    fleet.start("anew", slurm_url=slurm.url)
    assert fleet.tick(60, source="slurm")
    assert fleet.tick(60) is None
    assert fleet.sampled("n1") == [60]


def test_collectors_split_a_fleet_and_a_standby_takes_over_one_part(serve, db):
    fleet = serve(first := SimulatedBmc(), second := SimulatedBmc())
    one, two, spare = (
        fleet.start(name, bmc={"nodes": nodes})
        for name, nodes in [("one", "n1"), ("two", "n2"), ("spare", "n2")]
    )
    for seconds in (0, 60):
        assert [fleet.tick(seconds, each) for each in (one, two, spare)] == [None] * 3
    assert (first.logins, second.logins) == (1, 1)
    two.close()
    eventually(lambda: db.value("SELECT count(*) FROM pg_locks WHERE classid = 1836019315") == 1)
    for each in (one, spare):
        fleet.tick(120, each)
    assert fleet.sampled("n1") == fleet.sampled("n2") == [0, 60, 120]
    assert (first.sessions, second.sessions) == (1, 1)
    assert db.value("SELECT count(*) FROM bmc_states") == 2
    assert db.rows("SELECT part, count(*) FROM source_polls GROUP BY 1 ORDER BY 1") == [("n1", 3), ("n2", 3)]


def test_a_polling_process_that_is_killed_costs_no_later_poll(serve):
    fleet = serve(SimulatedBmc())
    source = fleet.start().workers["bmc"].source
    fleet.tick(0)
    os.kill(source._process._process.pid, signal.SIGKILL)
    eventually(lambda: source._process.has_ended)
    assert fleet.tick(60) is None
    assert fleet.sampled("n1") == [0, 60]


def test_hours_are_rolled_up_and_outlive_retention(serve, db):
    fleet = serve(SimulatedBmc([machine := Machine()]))
    fleet.start(bmc={"interval": 1800}, database={"retention_days": 1})
    first = (T0 - 400 * 86_400) // 86_400 * 86_400 - T0
    for seconds in range(first, first + 78 * 3600, 1800):
        assert fleet.tick(seconds) is None
        if seconds % (4 * 3600) == 0:
            fleet.collector.roll_up_energy()
    assert fleet.sampled("n1")[0] == first + 2 * 86_400
    hours = db.rows(
        "SELECT * FROM sensor_hours(to_timestamp(%s), to_timestamp(%s)) ORDER BY hour", T0 + first, T0
    )
    assert len(hours) == 78
    for hour in hours:
        truth = [machine.readings(epoch(hour.hour) + seconds) for seconds in (0, 1800)]
        assert hour.mean_watts == sum(each[NODE_POWER] for each in truth) / 2
        assert hour.peak_inlet_celsius == max(each[INLET] for each in truth)


def pushed(db):
    return db.rows("SELECT * FROM bmc_readings WHERE pushed")


def test_a_stream_that_ends_is_a_recorded_gap_and_is_polled_meanwhile(serve, db):
    """https://github.com/dell/iDRAC-Telemetry-Reference-Tools/pull/141"""
    fleet = serve(bmc := SimulatedBmc(clock_offset=7200), SimulatedBmc(style="hpe"))
    bmc.report_seconds = 0.1
    fleet.start(bmc={"telemetry": True})

    def poll_until(condition):
        # The BMC's clock moves first, and a report that was far ahead of the collector's would be dropped.
        eventually(lambda: fleet.tick(fleet.now - T0 + 20) or condition())

    poll_until(
        lambda: (
            fleet.status()["n1"].streaming
            and {"cpu", "gpu"} <= {row.component for row in pushed(db) if row.kind == "usage"}
        )
    )
    assert all(T0 - 60 <= epoch(row.time) <= fleet.now + 5 for row in pushed(db))
    assert (fleet.status()["n2"].streaming, fleet.status()["n2"].error) == (False, None)
    bmc.fault, bmc.fault_paths = "error", ["SSE"]
    bmc.end_streams()
    ended = fleet.now
    poll_until(lambda: "500" in (fleet.status()["n1"].stream_error or ""))
    refused = fleet.now
    poll_until(lambda: any(epoch(row.time) > refused + 60 for row in pushed(db)))
    bmc.fault = None
    poll_until(lambda: fleet.status()["n1"].streaming)
    gap = db.row(
        "SELECT * FROM bmc_states WHERE node = 'n1' AND NOT streaming ORDER BY start_time DESC LIMIT 1"
    )
    assert (epoch(gap.start_time) >= ended, epoch(gap.end_time)) == (True, fleet.now)
    assert "500" in gap.stream_error
    keys = [(row.time, row.sensor) for row in pushed(db)]
    assert len(keys) == len(set(keys))
    assert bmc.logins == 1


def test_what_is_pushed_after_the_last_poll_is_stored_at_the_end(serve, db):
    fleet = serve(bmc := SimulatedBmc())
    bmc.report_seconds = 0.1
    fleet.start(bmc={"telemetry": True})
    eventually(lambda: fleet.tick(fleet.now - T0 + 1) or fleet.status()["n1"].streaming)
    fleet.now += 20
    sent = bmc.reports_made
    eventually(lambda: bmc.reports_made > sent + 20)
    fleet.collector.close()
    assert max(epoch(row.time) for row in pushed(db)) > fleet.now - 10


def test_a_site_without_slurm_has_its_racks_until_slurm_takes_the_mapping_over(serve, db, slurm):
    fleet = serve(bmc := SimulatedBmc())
    fleet.hosts.write_text(f"hostname,bmc,rack\nn1,{bmc.address},A1\n")
    slurm.show(nodes=[node("n1")])
    nodes, slurm["nodes"] = slurm["nodes"], lambda _: None
    both, alone = fleet.start("both", slurm_url=slurm.url), fleet.start()
    assert fleet.tick(0, both, "slurm")
    assert fleet.tick(0, alone) is None
    assert db.column("SELECT name FROM power_at(to_timestamp(%s), 'rack')", T0 + 5) == ["A1"]
    slurm["nodes"] = nodes
    fleet.hosts.write_text(f"hostname,bmc,rack\nn1,{bmc.address},B2\n")
    assert fleet.tick(60, both, "slurm") is fleet.tick(120, alone) is None
    racks = db.rows("SELECT rack, start_time FROM node_aliases ORDER BY start_time")
    assert [(rack, epoch(since)) for rack, since in racks] == [("A1", T0), ("B2", T0 + 60)]


def test_a_bmc_that_forbids_everything_under_basic_gets_the_password_once(serve):
    fleet = serve(bmc := SimulatedBmc())
    answer = bmc.answer
    bmc.answer = lambda request: (
        answer(request) if request.path == "/redfish/v1" else refusal(403, "No", "No.")
    )
    fleet.start(bmc={"authentication": "basic"})
    for seconds in (0, 60, 120):
        fleet.tick(seconds)
    assert len([path for _, path in bmc.requests if path != "/redfish/v1"]) == 1
    assert fleet.status()["n1"].problem == "login"


def test_nothing_is_streamed_unless_that_is_turned_on(serve, db):
    fleet = serve(bmc := SimulatedBmc())
    fleet.start()
    fleet.tick(0)
    assert (bmc.streams, fleet.status()["n1"].streaming) == (0, None)
    assert {method for method, _ in bmc.requests} == {"GET", "POST"}


def test_it_does_not_start_without_a_mapping_or_a_cluster(serve):
    fleet = serve(SimulatedBmc())
    with pytest.raises(SettingsError, match="--hosts"):
        fleet.start(hosts=None)
    with pytest.raises(SettingsError, match="--cluster"):
        fleet.start(cluster=None)
