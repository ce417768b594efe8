"""Replies recorded from real BMCs give the values that their index lists."""

import asyncio
import csv
import json
import socket
import subprocess
import sys
import tarfile
import time
from datetime import datetime
from pathlib import Path

import pytest
import trustme

from monster.settings import BmcSettings
from monster.sources.bmc.connections import Connections
from monster.sources.bmc.errors import BmcError
from monster.sources.bmc.reports import ReportReader
from tests.bmc.replies import Bmc, Node, collection, ref

# For each tree: the requests of a steady poll, its event log, and the entries recorded of that.
TREES = {
    "dell": (3, "Sel", 5),
    "dell_multi_dpu": (3, "Sel", 5),
    "hpe": (3, "IML", 5),
    "lenovo": (3, "PlatformLog", 5),
    "supermicro": (3, "Log1", 82),
    "nvidia_viking": (6, "SEL", 75),
    "nvidia_gb200": (7, "EventLog", 10),
    "nvidia_gh200": (10, "EventLog", 5),
    # The other 8 of its 18 entries are about the other node.
    "EX425": (8, "EventLog", 10),
    "EX235a": (11, "EventLog", 24),
    "XL675d_A100": (3, "IML", 10),
    "Gigabyte": (3, "SEL", 10),
    "Intel": (3, "SEL", 10),
    "OpenBMC-stock": (2, None, 0),
    "public-rackmount1": (4, "Log1", 2),
    "public-bladed": (3, None, 0),
    "public-telemetry": (3, None, 0),
}
SYSTEMS = {"EX425": "Node0", "public-bladed": "529QB9450R6"}
PDU, QUANAH, REPORT = "public-pdu", "quanah-13g", "idrac9-PowerMetrics-report.json"
LOOSE_DELL, LOOSE_HP = "telegraf/dell", "telegraf/hp"

ROLES = {
    "watts": ("power", "node"),
    "joules": ("energy", "node"),
    "kwh": ("energy", "node"),
    "inlet_c": ("temperature", "inlet"),
    "cpu_watts": ("power", "cpu"),
    "gpu_total_watts": ("power", "gpu"),
}
NOT_READ = {
    # Second figures for the node, which disagree with Power's.
    "sensor_watts",
    "environment_watts",
    # An average that is always 0.
    "legacy_average_watts",
    # Parts, which are not the node.
    "gpu_board_watts",
    "gpu0_joules",
    "gpu1_joules",
    # Air that has passed some of the tray. The sensor at the front is the inlet.
    "pdb_inlet_c",
}


class Recordings:
    def __init__(self, folder):
        self.rows = {}
        with (folder / "INDEX.tsv").open() as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                path = row["file_or_folder"]
                name = path.removeprefix("influxdata-") if "telegraf" in path else Path(path).name
                pairs = (each.split("=") for each in row["expected"].split("; "))
                self.rows[name] = folder / path, {key: json.loads(value) for key, value in pairs}

    def path(self, name):
        return self.rows[name][0]

    def expected(self, name):
        return dict(self.rows[name][1])

    def replies(self, name):
        root = self.path(name) / "redfish" / "v1"
        return {
            "/".join(file.relative_to(root).parts[:-1]): file.read_bytes()
            for file in root.rglob("index.json")
        }


@pytest.fixture(scope="module")
def recordings(public, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    with tarfile.open(public / "redfish.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Recordings(folder / "redfish")


def check_values(node, expected):
    """Compares a node with every value that its index lists."""
    readings, hardware = node.readings(), node.hardware()

    def of(*role):
        return [v for s, v in readings.items() if (s.kind, s.component) == role and v is not None]

    # The index lists the node's watts and energy wherever there are some.
    assert len(of("power", "node")) == ("watts" in expected)
    assert len(of("energy", "node")) == ("joules" in expected or "kwh" in expected)
    for key, value in expected.items():
        if key in ROLES:
            assert of(*ROLES[key]) == [value], key
        elif key in NOT_READ:
            assert value not in of("power", "node") + of("energy", "node") + of("temperature", "inlet"), key
        elif key == "front_c":
            # ThermalMetrics quotes this sensor, and was recorded a moment apart from it.
            assert of("temperature", "inlet") == [pytest.approx(value, abs=0.1)]
        elif key == "hostname":
            assert node.system.hostname == value
        elif key == "hgx_clock":
            # The clock that counts is the host's BMC's, which is years from the GPU baseboard's.
            node.read_manager(datetime.fromisoformat(value).timestamp())
            assert node.machine.clock_offset > 3 * 365 * 86400
        else:
            assert getattr(hardware, key) == value, key
    assert node.system.service_tag == hardware.service_tag


def check_tree(name, expected, node_of):
    if name == "EX425":
        for system in "node0", "node1":
            own = {k.removeprefix(f"{system}_"): v for k, v in expected.items()}
            check_values(node_of(system), {k: v for k, v in own.items() if not k.startswith("node")})
    node = node_of(SYSTEMS.get(name))
    if name != "EX425":
        check_values(node, expected)
    assert not node.machine.is_incomplete
    _, log, count = TREES[name]
    assert [each.log for each in node.events()] == [log] * count
    assert node.events() == []
    return node


def test_every_set_of_the_index_is_tested(recordings):
    assert set(recordings.rows) == {*TREES, PDU, QUANAH, REPORT, LOOSE_DELL, LOOSE_HP}
    assert len(recordings.rows) == 22


@pytest.mark.parametrize("name", TREES)
def test_a_tree_gives_its_values_in_few_requests(recordings, name):
    replies = recordings.replies(name)
    node = check_tree(name, recordings.expected(name), lambda system: Node(replies, system))
    assert node.requests_of(lambda: (node.pieces(), node.hardware())) == TREES[name][0]
    assert node.requests_of(node.events) == 1
    twin = Node(replies, SYSTEMS.get(name))
    assert len(twin.bmc.asked) <= 40
    assert all(a.sensors is b.sensors for a, b in zip(node.pieces(), twin.pieces(), strict=True))


@pytest.mark.parametrize(
    ("name", "kind", "component", "count"),
    [
        ("nvidia_viking", "temperature", "gpu", 8),
        ("nvidia_viking", "temperature", "cpu", 2),
        ("nvidia_viking", "power", "cpu", 2),
        ("nvidia_viking", "fan", None, 36),
        ("nvidia_gb200", "power", "cpu", 2),
        ("nvidia_gb200", "fan", None, 18),
        ("nvidia_gh200", "temperature", "gpu", 2),
        ("nvidia_gh200", "fan", None, 16),
        ("EX235a", "power", "gpu", 4),
        ("EX235a", "power", "memory", 1),
        ("EX425", "temperature", "inlet", 0),
        ("Gigabyte", "temperature", "inlet", 0),
        ("lenovo", "temperature", "cpu", 2),
        ("supermicro", "temperature", "gpu", 1),
    ],
)
def test_each_part_is_counted_once(recordings, name, kind, component, count):
    assert len(Node(recordings.replies(name), SYSTEMS.get(name)).of(kind, component)) == count


def test_absent_sensors_are_unknown_and_margins_stay_negative(recordings):
    assert Node(recordings.replies("hpe")).values()["25-HD Controller"] is None
    assert Node(recordings.replies("lenovo")).values()["CPU 1 DTS"] == -51


def test_a_pdu_is_no_node(recordings):
    """So its energy counter is read for none."""
    assert set(recordings.expected(PDU)) == {"kwh"}
    with pytest.raises(BmcError, match="no systems") as caught:
        Node(recordings.replies(PDU))
    assert caught.value.problem == "mapping"


def with_root(replies, name):
    """Adds what leads to loose replies."""
    parts = {"Power": ref(f"Chassis/{name}/Power"), "Thermal": ref(f"Chassis/{name}/Thermal")}
    root = {
        "": {"Systems": ref("Systems")},
        "Systems": collection(f"Systems/{name}"),
        f"Chassis/{name}": parts,
    }
    return root | replies


def loose(recordings, name, system_id, thermal="thermal"):
    files = {
        f"Systems/{system_id}": "systems",
        f"Chassis/{system_id}": "chassis",
        f"Chassis/{system_id}/Power": "power",
        f"Chassis/{system_id}/Thermal": thermal,
    }
    folder = recordings.path(name)
    replies = {path: (folder / f"{folder.name}_{file}.json").read_bytes() for path, file in files.items()}
    return Node(with_root(replies, system_id))


def test_an_idrac8_gives_its_values(recordings):
    node = Node(with_root(recordings.replies(QUANAH), "System.Embedded.1"))
    check_values(node, recordings.expected(QUANAH))
    assert node.requests_of(lambda: (node.pieces(), node.hardware())) == 3


def test_loose_replies_give_their_values(recordings):
    check_values(loose(recordings, LOOSE_DELL, "System.Embedded.1"), recordings.expected(LOOSE_DELL))
    expected = recordings.expected(LOOSE_HP)
    percent = expected.pop("ilo4_fan_percent")
    check_values(loose(recordings, LOOSE_HP, "1"), expected)
    readings = loose(recordings, LOOSE_HP, "1", "thermal_ilo4").readings()
    assert next((v, s.unit) for s, v in readings.items() if s.kind == "fan") == (percent, "%")


def test_dells_report_gives_its_values_once(recordings):
    data, reader = recordings.path(REPORT).read_bytes(), ReportReader()
    newest = int(datetime.fromisoformat("2021-02-03T23:42:21Z").timestamp())
    groups = reader.read(data, clock_offset=0, now=newest + 2)
    assert [len(readings.values) for _, readings in groups] == [10] * 11
    assert all(readings.sensors is groups[0][1].sensors for _, readings in groups)
    time, readings = groups[-1]
    found = {s.name: (s.component, value) for s, value in zip(*readings, strict=True)}
    expected = {key: float(value) for key, value in recordings.expected(REPORT).items()}
    assert time == newest
    assert found["PowerMetrics SystemInputPower"] == ("node", expected["input_watts"])
    assert found["PowerMetrics SystemPowerConsumption"] == (None, expected["consumption_watts"])
    assert found["PowerMetrics TotalCPUPower"] == ("cpu", expected["cpu_watts"])
    assert reader.read(data, clock_offset=0, now=newest + 9) == []


@pytest.fixture(scope="module")
def sushy(tmp_path_factory):
    """Starts sushy-static. Gives its address, the CA of its certificate, and the link that names its tree."""
    folder = tmp_path_factory.mktemp("sushy")
    authority, pem, tree = trustme.CA(), folder / "server.pem", folder / "tree"
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    tree.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    program = Path(sys.executable).with_name("sushy-static")
    command = [program, "-i", "127.0.0.1", "-p", str(port), "-m", tree, "-c", pem, "-k", pem]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                assert process.poll() is None
                time.sleep(0.05)
            tree.rmdir()
            yield f"127.0.0.1:{port}", folder / "ca.pem", tree
        finally:
            process.kill()


@pytest.mark.parametrize("name", [*TREES, PDU])
def test_a_foreign_server_gives_the_same_through_the_client(recordings, sushy, tmp_path, name):
    address, ca_file, tree = sushy
    tree.unlink(missing_ok=True)
    tree.symlink_to(recordings.path(name) / "redfish" / "v1")
    settings = BmcSettings(user="monster", password="not-in-any-reply", ca_file=ca_file)
    with asyncio.Runner() as runner:
        connections = runner.run(Connections(settings, tmp_path, time.time).__aenter__())
        try:
            client = connections.client(address, None, settings.access())
            if name == PDU:
                with pytest.raises(BmcError, match="no systems"):
                    Node(client, run=runner.run)
                return
            node = check_tree(
                name, recordings.expected(name), lambda system: Node(client, system, runner.run)
            )
            assert node.readings() == Node(Bmc(recordings.replies(name)), SYSTEMS.get(name)).readings()
        finally:
            runner.run(connections.__aexit__())
