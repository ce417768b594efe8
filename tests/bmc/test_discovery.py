"""Finds a node's system, and the readings that are its own."""

import pytest

from monster.sources.bmc.errors import BadReply, BmcError, BmcUnavailable
from monster.sources.bmc.service import Service, System, choose_system, host_systems
from tests.bmc.replies import Node, chassis, collection, ref, server
from tests.bmc.test_bug_reports import ORDINARY, POWER, THERMAL, with_chassis

TWINS = Service((System("Node0", "/0", "TAG0", "c1.example.org"), System("Node1", "/1", "TAG1", "c2")))


def choose(service=TWINS, system_id=None, service_tag=None, names=()):
    return choose_system(service, system_id=system_id, service_tag=service_tag, names=names).id


def test_a_system_is_chosen_by_the_mapping_or_a_unique_match():
    assert choose(system_id="node1", service_tag="TAG0") == "Node1"
    assert choose(service_tag="tag1") == "Node1"
    assert choose(names=["C1"]) == "Node0"


@pytest.mark.parametrize(
    "hints", [{}, {"system_id": "Node7"}, {"names": ["c1", "c2"]}, {"service_tag": "TAG0", "names": ["c2"]}]
)
def test_a_doubtful_system_is_not_guessed(hints):
    with pytest.raises(BmcError, match="Node0, Node1: set bmc_system in the mapping") as caught:
        choose(**hints)
    assert caught.value.problem == "mapping"


def test_a_baseboard_or_a_dpu_is_no_second_node():
    replies = server() | {
        "Systems": collection("Systems/HGX_Baseboard_0", "Systems/2", "Systems/1"),
        "Systems/HGX_Baseboard_0": BadReply("503"),
        "Systems/2": {"SystemType": "DPU"},
    }
    assert [each.id for each in host_systems(Node(replies).service)] == ["1"]


def test_a_host_that_fails_does_not_make_the_other_the_only_one():
    with pytest.raises(BadReply):
        Node(server() | {"Systems": collection("Systems/1", "Systems/2"), "Systems/2": BadReply("503")})


@pytest.mark.parametrize(
    "serial", ["", "  ", "0000000", "......", "N/A", "To Be Filled By O.E.M.", "0123456789", "Default string"]
)
def test_a_placeholder_is_no_serial(serial):
    assert Node(server(SerialNumber=serial)).hardware().service_tag is None


@pytest.mark.parametrize(
    ("maker", "version", "value"),
    [("Dell Inc.", "7.10.30.00", "MetricReport"), ("Dell Inc.", "1.20.25.00", "%27MetricReport%27")],
)
def test_the_stream_is_filtered_as_the_bmc_wants(maker, version, value):
    replies = server(Manufacturer=maker) | {"Managers/1": {"FirmwareVersion": version}}
    assert Node(replies).service.stream_path is None
    replies[""]["EventService"] = ref("EventService")
    assert Node(replies | {"EventService": BadReply("503")}).machine.is_incomplete
    node = Node(replies | {"EventService": {"ServerSentEventUri": "/redfish/v1/SSE"}})
    assert node.service.stream_path == f"/redfish/v1/SSE?$filter=EventFormatType%20eq%20{value}"


@pytest.mark.parametrize("path", [POWER, THERMAL])
def test_a_failure_at_discovery_is_not_taken_for_no_sensors(path):
    assert Node(server() | {path: BadReply("503")}).machine.is_incomplete
    with pytest.raises(BmcUnavailable):
        Node(server() | {path: BmcUnavailable("unreachable", "gone")})
    with pytest.raises(BadReply):
        Node(server() | {"Chassis/1": BadReply("503")})


def test_a_host_that_was_off_is_discovered_again_once_it_is_on():
    node = Node(server(PowerState="Off"))
    node.hardware()
    assert not node.machine.is_incomplete
    node.bmc.replies = server()
    node.hardware()
    assert node.machine.is_incomplete


def test_a_host_that_is_off_may_draw_nothing_and_hide_its_sensors():
    node = Node(server())
    node.bmc.replies = server(PowerState="Off")
    node.bmc.replies[POWER]["PowerControl"][0]["PowerConsumedWatts"] = 0
    del node.bmc.replies[THERMAL]
    node.hardware()
    assert node.values() == dict.fromkeys(ORDINARY) | {"System Power Control": 0}


def test_a_meter_without_a_reading_is_polled_until_it_has_one():
    node = Node(server() | {POWER: {"PowerControl": [{"PowerConsumedWatts": None}]}})
    assert node.of("power", "node") == [None]
    node.bmc.replies = server()
    assert node.of("power", "node") == [300]


@pytest.mark.parametrize("kind", ["Enclosure", "RackMount"])
def test_an_enclosures_watts_are_not_a_sleds(kind):
    replies = with_chassis("1", "2") | {"Chassis/1": chassis("1", kind), "Chassis/2": chassis("2", "Sled")}
    assert Node(replies).of("power", "node") == []


def test_the_watts_of_a_chassis_with_two_systems_are_neithers():
    replies = server() | {
        "Systems": collection("Systems/1", "Systems/2"),
        "Systems/2": server(Id="2")["Systems/1"],
    }
    assert Node(replies, "1").of("power", "node") == []


@pytest.mark.parametrize(
    "part", [{"Name": "CPU Domain"}, {"Name": "PSU1 Power"}, {"PhysicalContext": "MemorySubsystem"}]
)
def test_a_part_that_is_listed_first_is_not_the_node(part):
    replies = server()
    replies[POWER]["PowerControl"].insert(0, part | {"PowerConsumedWatts": 40})
    assert Node(replies).of("power", "node") == [300]


@pytest.mark.parametrize(
    "power",
    [
        {"Oem": {"Public": {"TotalPower": 216}}},
        {
            "PowerControl": [{"PowerConsumedWatts": 0}],
            "Oem": {"ts_fujitsu": {"ChassisPowerConsumption": {"CurrentPowerConsumptionW": 216}}},
        },
    ],
)
def test_watts_under_oem_are_read(power):
    assert Node(server() | {POWER: power}).of("power", "node") == [216]


def with_sensors(*names):
    paths = [f"Chassis/1/Sensors/{name}" for name in names]
    replies = server() | {
        "Chassis/1": chassis("1", resources=["Sensors"]),
        "Chassis/1/Sensors": collection(*paths),
    }
    return replies | {path: {"Reading": 10 + place} for place, path in enumerate(paths)}


def test_a_total_is_read_instead_of_its_parts():
    node = Node(with_sensors("GPU0_Power", "GPU1_Power", "Total_GPU_Power", "total_power"))
    assert (node.of("power", "gpu"), node.of("power", "node")) == ([12], [13])
    assert node.pieces()[0].values == [13]


@pytest.mark.parametrize(("gpus", "read"), [(15, 15), (16, 0)])
def test_parts_are_read_all_or_not_at_all(gpus, read):
    node = Node(with_sensors("PWR_SYSTEM", *(f"GPU{number}_Power" for number in range(gpus))))
    assert len(node.of("power", "gpu")) == read
    assert node.requests_of(node.pieces) == 1 + read


@pytest.mark.parametrize(("answer", "requests"), [("members", 2), ("links", 4), ("error", 4)])
def test_sensors_are_expanded_only_if_that_works(answer, requests):
    names = ["total_power", "Inlet_Temp", "CPU0_Temp", "Fan1"]
    replies, sensors = with_sensors(*names), "Chassis/1/Sensors"
    replies[""]["ProtocolFeaturesSupported"] = {"ExpandQuery": {"NoLinks": True}}
    replies[f"{sensors}/Fan1"]["ReadingUnits"] = "RPM"
    members = [ref(f"{sensors}/{name}") | replies[f"{sensors}/{name}"] for name in names]
    answers = {"members": {"Members": members}, "links": replies[sensors], "error": BadReply("501")}
    node = Node(replies | {f"{sensors}?$expand=.": answers[answer]})
    assert node.values() == dict(zip(names, [10, 11, 12, 13], strict=True))
    assert (node.requests_of(node.pieces), node.machine.is_incomplete) == (requests, False)


@pytest.mark.parametrize(("joules", "later"), [(0, [900]), (5, [900]), (None, [])])
def test_a_counter_is_found_although_it_was_just_reset(joules, later):
    metrics = {"PowerWatts": {"Reading": 310}, "EnergyJoules": {"Reading": joules}}
    case = chassis("1", resources=["Power", "Thermal", "EnvironmentMetrics"])
    node = Node(server() | {"Chassis/1": case, "Chassis/1/EnvironmentMetrics": metrics})
    if joules == 0:
        # One that stays at 0 does not count.
        assert [node.of("energy", "node") for _ in range(3)] == [[0], [None], [None]]
    metrics["EnergyJoules"]["Reading"] = 900
    assert node.of("energy", "node") == later
    assert 310 not in node.values().values()
