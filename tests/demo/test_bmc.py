"""The simulated BMCs, as a plain HTTP client finds them."""

import contextlib
import csv
import itertools
import json
import socket
import ssl
import subprocess
import sys
import time
from datetime import datetime
from types import SimpleNamespace

import pytest
import requests

from monster.demo.bmc import Machine, SimulatedBmc, serve_bmcs
from monster.demo.bmc.sensors import ABSENT, ENERGY, INLET, NODE_POWER
from monster.demo.bmc.simulated import PASSWORD, USER

START = 1_740_960_000
SESSIONS = "/redfish/v1/SessionService/Sessions"
POWER = "/redfish/v1/Chassis/System.Embedded.1/Power"
THERMAL = "/redfish/v1/Chassis/System.Embedded.1/Thermal"
SYSTEM = "/redfish/v1/Systems/System.Embedded.1"
SEL = "/redfish/v1/Managers/iDRAC.Embedded.1/LogServices/Sel/Entries"
STREAM = "/redfish/v1/SSE?$filter=EventFormatType eq MetricReport"


class Client(requests.Session):
    def __init__(self, address, ca_file):
        super().__init__()
        self.trust_env, self.verify, self.address = False, str(ca_file), address
        self.auth = (USER, PASSWORD)

    def request(self, method, url, **options):
        return super().request(method, f"https://{self.address}{url}", **{"timeout": 20} | options)

    def read(self, path):
        reply = self.get(path)
        assert reply.status_code == 200, path
        return reply.json()

    def log_in(self, password=PASSWORD):
        self.auth = None
        reply = self.post(SESSIONS, json={"UserName": USER, "Password": password})
        self.headers["X-Auth-Token"] = reply.headers.get("X-Auth-Token")
        return reply


@pytest.fixture
def clock():
    return SimpleNamespace(now=START)


@pytest.fixture
def connect(clock):
    with contextlib.ExitStack() as stack:

        def serve(bmc):
            served = stack.enter_context(serve_bmcs([bmc], clock=lambda: clock.now))
            return stack.enter_context(Client(bmc.address, served.ca_file))

        yield serve


@pytest.fixture
def bmc():
    return SimulatedBmc([Machine(1)])


@pytest.fixture
def client(bmc, connect):
    return connect(bmc)


def old_model_readings(client, chassis):
    power, thermal = client.read(f"{chassis}/Power"), client.read(f"{chassis}/Thermal")
    return (
        {each["Name"]: each["PowerConsumedWatts"] for each in power["PowerControl"]}
        | {each["Name"]: each["ReadingCelsius"] for each in thermal["Temperatures"]}
        | {each["FanName"]: each["Reading"] for each in thermal["Fans"]}
    )


def links(value):
    if isinstance(value, dict):
        yield from [value["@odata.id"].partition("#")[0]] if "@odata.id" in value else []
        value = [
            each for key, each in value.items() if key not in ("Oem", "Assembly", "MetricReportDefinition")
        ]
    for each in value if isinstance(value, list) else ():
        yield from links(each)


def certificate(bmc):
    host, port = bmc.address.split(":")
    return ssl.get_server_certificate((host, int(port)))


def test_a_certificate_verifies_only_against_its_own_ca(bmc, client, connect):
    assert client.get("/redfish/v1").ok
    stranger = connect(SimulatedBmc())
    stranger.address = bmc.address
    with pytest.raises(requests.exceptions.SSLError):
        stranger.get("/redfish/v1")


def test_a_replaced_certificate_is_another_of_the_same_ca(bmc, client):
    before = certificate(bmc)
    assert certificate(bmc) == before
    bmc.replace_certificate()
    assert certificate(bmc) != before
    assert client.get(POWER).ok


@pytest.mark.parametrize("style", ["dell", "hpe", "openbmc"])
@pytest.mark.parametrize("count", [1, 2])
def test_every_link_leads_to_the_resource_that_it_names(connect, style, count):
    machines = [Machine(energy_counter=True) for _ in range(count)]
    for machine in machines:
        machine.log("The chassis is closed.", "OK", START)
    client, waiting, found = connect(SimulatedBmc(machines, style)), {"/redfish/v1"}, {}
    while waiting:
        path = waiting.pop()
        found[path] = client.read(path)
        assert found[path]["@odata.id"] == path
        waiting |= set(links(found[path])) - found.keys()
    kinds = [each["@odata.type"].rpartition(".")[2] for each in found.values()]
    assert (kinds.count("ComputerSystem"), kinds.count("LogEntry")) == (count, count)
    assert kinds.count("Power") == (0 if style == "openbmc" else count)


def test_dell_reports_the_machines_readings_in_replies_of_a_real_size(bmc, client):
    truth = bmc.machines[0].readings(START)
    assert old_model_readings(client, "/redfish/v1/Chassis/System.Embedded.1") == truth
    assert (len(truth), [name for name, value in truth.items() if value is None]) == (50, [ABSENT])
    # A recorded R750's, without their white space, have 34,316 and 10,460 bytes.
    assert len(client.get(POWER).content) == pytest.approx(34_316, rel=0.15)
    assert len(client.get(SYSTEM).content) == pytest.approx(10_460, rel=0.15)
    assert "Voltages" not in client.read(f"{POWER}?$select=PowerControl")


def test_hpe_has_fans_in_percent_and_an_absent_sensor_that_reads_zero(connect):
    machine = Machine()
    readings = old_model_readings(connect(SimulatedBmc([machine], "hpe")), "/redfish/v1/Chassis/1")
    assert readings == machine.readings(START) | {ABSENT: 0}
    assert 20 < readings["System Board Fan1A"] < 100


def test_openbmc_has_fractions_and_a_counter_that_integrates_and_resets(connect, clock):
    machine = Machine(watts=lambda now: 200.25 if now < START + 60 else 500)
    client = connect(SimulatedBmc([machine], "openbmc"))
    sensors = client.read("/redfish/v1/Chassis/chassis/Sensors?$expand=.")["Members"]
    assert {each["Name"]: each["Reading"] for each in sensors} == machine.readings(START)
    clock.now += 100
    metrics = client.read("/redfish/v1/Chassis/chassis/EnvironmentMetrics")
    assert (metrics["PowerWatts"]["Reading"], metrics["EnergyJoules"]["Reading"]) == (
        500,
        60 * 200.25 + 40 * 500,
    )
    machine.reset_energy()
    assert [machine.readings(START + second)[ENERGY] for second in (110, 10)] == [5000, 2002.5]


def test_readings_depend_only_on_the_seed_and_the_time_and_wander():
    minutes = range(START, START + 6 * 3600, 60)
    machine = Machine(5)
    series = [machine.readings(now) for now in minutes]
    assert series == [Machine(5).readings(now + 0.5) for now in reversed(minutes)][::-1]
    assert series[0] != Machine(6).readings(START)
    inlet = [each[INLET] for each in series]
    assert 1 < len(set(inlet)) < 8
    assert sum(a == b for a, b in itertools.pairwise(inlet)) > len(inlet) / 2
    assert len({each[NODE_POWER] for each in series}) > 20
    assert {each["System Board Fan1A"] % 120 for each in series} == {0}


def test_a_machine_that_is_off_has_only_standby_watts_and_an_inlet(bmc, client):
    bmc.machines[0].power_state = "Off"
    readings = old_model_readings(client, "/redfish/v1/Chassis/System.Embedded.1")
    assert {name for name, value in readings.items() if value is not None} == {NODE_POWER, INLET}
    assert readings[NODE_POWER] < 20
    assert client.read(SYSTEM)["PowerState"] == "Off"


def test_only_the_root_is_open_and_the_account_may_only_read(bmc, client):
    client.auth = None
    assert [client.get(path).status_code for path in ("/redfish/v1/", POWER)] == [200, 401]
    assert (bmc.saw_password, bmc.failed_logins) == (False, 0)
    client.log_in()
    assert bmc.saw_password
    assert client.patch(SYSTEM, json={}).status_code == 403
    assert bmc.requests == [("GET", "/redfish/v1"), ("GET", POWER), ("POST", SESSIONS), ("PATCH", SYSTEM)]


def test_logins_are_limited_until_one_is_deleted(bmc, client):
    replies = [client.log_in() for _ in range(9)]
    assert [reply.status_code for reply in replies] == [201] * 8 + [503]
    token = {"X-Auth-Token": replies[0].headers["X-Auth-Token"]}
    assert client.delete(replies[0].headers["Location"], headers=token).ok
    assert (bmc.sessions, client.get(POWER, headers=token).status_code) == (7, 401)
    assert (client.log_in().status_code, bmc.logins) == (201, 9)


def test_a_session_ends_when_it_is_unused_or_the_bmc_reboots(bmc, client, clock):
    client.log_in()
    for seconds, status in ((1799, 200), (1799, 200), (1800, 401)):
        clock.now += seconds
        assert client.get(POWER).status_code == status
    client.log_in()
    bmc.reboot()
    assert (bmc.sessions, bmc.open_connections, client.get(POWER).status_code) == (0, 0, 401)


def test_three_failures_in_a_minute_lock_the_account_for_a_while(bmc, client, clock):
    for _ in range(3):
        clock.now += 31
        client.log_in("wrong")
    assert not bmc.locked
    assert client.get(POWER, auth=(USER, "wrong")).status_code == 401
    assert (bmc.locked, bmc.lockouts, bmc.failed_logins, client.log_in().status_code) == (True, 1, 4, 401)
    clock.now += bmc.lockout_seconds
    assert client.log_in().status_code == 201


def test_a_connection_is_kept_unless_the_bmc_drops_idle_ones(bmc, client):
    client.get(POWER)
    bmc.keep_alive, bmc.idle_seconds = False, 0.01
    client.get(THERMAL)
    assert bmc.connections == 1
    deadline = time.monotonic() + 20
    while bmc.open_connections and time.monotonic() < deadline:
        time.sleep(0.01)
    time.sleep(0.05)
    client.get(POWER)
    assert bmc.connections == 2


def test_dells_log_wraps_and_comes_newest_first_in_pages(bmc, client):
    bmc.machines[0].log_size, bmc.clock_offset = 120, 3600
    for number in range(130):
        bmc.machines[0].log(f"Event {number}", "Warning", START + number)
    pages = [client.read(SEL)]
    while following := pages[-1].get("Members@odata.nextLink"):
        pages.append(client.read(following))
    entries = [entry for page in pages for entry in page["Members"]]
    assert [len(page["Members"]) for page in pages] == [50, 50, 20]
    assert [entry["Message"] for entry in entries] == [f"Event {number}" for number in range(129, 9, -1)]
    assert [int(entry["Id"]) for entry in entries] == [*range(10, 0, -1), *range(120, 10, -1)]
    assert datetime.fromisoformat(entries[0]["Created"]).timestamp() == START + 129 + 3600
    bmc.clock_offset = 0
    assert client.read(SEL) == pages[0]


def test_hpes_log_comes_oldest_first(connect):
    machine = Machine()
    client = connect(SimulatedBmc([machine], "hpe"))
    machine.log("First", "OK")
    machine.log("Second", "Critical")
    entries = client.read("/redfish/v1/Systems/1/LogServices/IML/Entries")["Members"]
    assert [(each["Message"], each["Severity"]) for each in entries] == [
        ("First", "OK"),
        ("Second", "Critical"),
    ]


def test_a_stream_pushes_metric_reports_until_it_is_ended(bmc, client):
    bmc.machines[0].watts, bmc.report_seconds = lambda now: 725, 0.01
    lines = client.get(STREAM, stream=True).iter_lines()
    reports = (json.loads(line[5:]) for line in lines if line.startswith(b"data:"))
    first = list(itertools.islice(reports, 10))
    values = {each["MetricId"]: each["MetricValue"] for report in first for each in report["MetricValues"]}
    assert (values["SystemPowerConsumption"], values["CPUUsage"], values["GPUUsage"]) == ("725", "50", "50")
    assert client.read(first[0]["@odata.id"])["MetricValues"] == first[0]["MetricValues"]
    bmc.end_streams()
    assert {report["Id"] for report in reports} <= {report["Id"] for report in first}
    bmc.telemetry = False
    assert client.get(STREAM).status_code == 403


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("dead", requests.ConnectionError),
        ("drop", requests.ConnectionError),
        ("hang", requests.ReadTimeout),
        ("garbage", requests.JSONDecodeError),
        ("error", requests.HTTPError),
        ("truncate", requests.exceptions.ChunkedEncodingError),
    ],
)
def test_a_fault_strikes_its_paths_until_it_is_lifted(bmc, client, fault, error):
    def read():
        reply = client.get(POWER, timeout=(20, 0.5 if fault == "hang" else 20))
        reply.raise_for_status()
        return reply.json()

    bmc.fault_paths, bmc.fault = ["/Power"], fault
    assert client.get(THERMAL).ok
    with pytest.raises(error):
        read()
    bmc.fault = None
    assert client.get(POWER).ok


def test_a_dead_bmc_refuses_connections_and_comes_back_at_its_address(connect):
    bmc = SimulatedBmc(fault="dead")
    client = connect(bmc)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(bmc.address.split(":"))
    bmc.fault = None
    assert client.get(POWER).ok


def test_a_huge_reply_goes_on_and_a_redirect_names_the_other_bmc(bmc, client, connect):
    bmc.fault = "huge"
    with client.get(POWER, stream=True) as reply:
        assert len(reply.raw.read(20_000_000)) == 20_000_000
    bmc.fault, bmc.redirect_to = "redirect", connect(SimulatedBmc()).address
    assert client.get(POWER, allow_redirects=False).headers["Location"] == f"https://{bmc.redirect_to}{POWER}"


def test_a_slow_bmc_outlasts_an_impatient_client(bmc, client):
    client.get(POWER)
    bmc.latency = (30, 40)
    with pytest.raises(requests.ReadTimeout):
        client.get(POWER, timeout=0.1)


def test_the_mapping_names_the_system_only_where_a_bmc_has_several():
    bmcs = [SimulatedBmc([Machine(1)]), SimulatedBmc([Machine(2), Machine(3)])]
    with serve_bmcs(bmcs) as served:
        rows = list(csv.DictReader(served.hosts_csv("abc").splitlines()))
    assert [(row["hostname"], row["bmc_address"], row["bmc_system"]) for row in rows] == [
        ("a", bmcs[0].address, ""),
        ("b", bmcs[1].address, "System.Embedded.1"),
        ("c", bmcs[1].address, "System.Embedded.2"),
    ]


def test_a_fleet_is_served_until_its_input_closes(tmp_path):
    command = [sys.executable, "-m", "monster.demo.bmc", "--count", "300", "--folder", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as fleet:
        assert fleet.stdout.readline() == b"ready\n"
        rows = list(csv.DictReader((tmp_path / "hosts.csv").read_text().splitlines()))
        assert len({row["bmc_address"].partition(":")[0] for row in rows}) == 300
        for row in rows[0], rows[-1]:
            with Client(row["bmc_address"], tmp_path / "ca.pem") as client:
                assert client.read(SYSTEM)["SKU"] == row["service_tag"]
    assert fleet.returncode == 0
