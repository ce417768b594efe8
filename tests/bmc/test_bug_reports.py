"""Other collectors' bug reports about replies."""

import pytest

from tests.bmc.replies import LOG, Node, chassis, collection, entry, paged, ref, server

ORDINARY = {"System Power Control": 300, "Inlet Temp": 21.5, "CPU1 Temp": 55, "Fan A": 4800}
POWER, THERMAL = "Chassis/1/Power", "Chassis/1/Thermal"


def with_chassis(*names, linked=True):
    replies = server(Links={"Chassis": [ref(f"Chassis/{name}") for name in names if linked]})
    return replies | {"Chassis": collection(*(f"Chassis/{name}" for name in names))}


def new_model(*, expands=False):
    fans = "Chassis/1/ThermalSubsystem/Fans"
    replies = server() | {
        "Chassis/1": chassis("1", resources=["PowerSubsystem", "ThermalSubsystem", "EnvironmentMetrics"]),
        "Chassis/1/EnvironmentMetrics": {"PowerWatts": {"Reading": 410.5}, "EnergykWh": {"Reading": 12.25}},
        "Chassis/1/ThermalSubsystem": {"ThermalMetrics": ref("Chassis/1/Metrics"), "Fans": ref(fans)},
        "Chassis/1/Metrics": {"TemperatureReadingsCelsius": [{"DeviceName": "Inlet Temp", "Reading": 20}]},
        fans: collection(f"{fans}/0", f"{fans}/1"),
        f"{fans}/0": {"Id": "0", "Name": "Fan A", "SpeedPercent": {"Reading": 30, "SpeedRPM": 5000}},
        f"{fans}/1": {"Id": "1", "Name": "Fan B", "SpeedPercent": {"Reading": 35}},
    }
    replies[""]["ProtocolFeaturesSupported"] = {"ExpandQuery": {"NoLinks": expands}}
    replies[f"{fans}?$expand=."] = {"Members": [replies[f"{fans}/0"], replies[f"{fans}/1"]]}
    return replies


NEW = {"Chassis Power": 410.5, "Chassis Energy": 12.25, "Inlet Temp": 20, "Fan A": 5000, "Fan B": 35}


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize("names", [("1", "0"), ("0", "1")])
def test_the_order_of_a_backplane_and_the_server_does_not_matter(names, linked):
    """https://github.com/mrlhansen/idrac_exporter/issues/211"""
    replies = with_chassis(*names, linked=linked) | {
        "Chassis/0": chassis("0", "Enclosure"),
        "Chassis/0/Power": {"PowerControl": [{"PowerConsumedWatts": 12}]},
    }
    assert Node(replies).values() == ORDINARY


@pytest.mark.parametrize(("expands", "requests"), [(False, 4), (True, 3)])
def test_a_bmc_with_only_the_new_model_is_read(expands, requests):
    """https://github.com/mrlhansen/idrac_exporter/issues/151"""
    node = Node(new_model(expands=expands))
    assert node.values() == NEW
    assert (node.of("power", "node"), node.of("energy", "node")) == ([410.5], [12.25])
    assert node.requests_of(node.pieces) == requests


def test_what_three_chassis_repeat_is_counted_once():
    """https://github.com/bb-Ricardo/check_redfish/issues/156"""
    replies = with_chassis("1", "2", "3")
    for name in "23":
        replies[f"Chassis/{name}"] = chassis(name)
        replies |= {f"Chassis/{name}/Power": replies[POWER], f"Chassis/{name}/Thermal": replies[THERMAL]}
    assert Node(replies).values() == ORDINARY


def test_no_link_is_guessed_for_a_chassis_without_power():
    """https://github.com/bb-Ricardo/check_redfish/issues/40"""
    node = Node(with_chassis("0", "1") | {"Chassis/0": chassis("0", resources=[])})
    assert node.values() == ORDINARY
    assert set(node.bmc.asked) <= set(node.bmc.replies)
    assert not node.machine.is_incomplete


@pytest.mark.parametrize("has_power", [True, False])
def test_a_raid_enclosure_is_never_asked(has_power):
    """https://github.com/bb-Ricardo/check_redfish/issues/67"""
    name = "Enclosure.Internal.0-1:RAID.Integrated.1-1"
    replies = with_chassis(name, "1") | {f"Chassis/{name}": chassis(name, "Enclosure")}
    if not has_power:
        del replies[POWER]
    node = Node(replies)
    assert node.of("temperature", "inlet") == [21.5]
    assert not [path for path in node.bmc.asked if name in path]


def test_power_control_may_be_an_object_with_numbers_as_text():
    """https://github.com/stmcginnis/gofish/issues/409"""
    replies = server() | {POWER: {"PowerControl": {"PowerConsumedWatts": "152", "PowerLimit": "N/A"}}}
    replies[THERMAL]["Temperatures"][0]["UpperThresholdCritical"] = "N/A"
    replies[THERMAL]["Temperatures"][1]["ReadingCelsius"] = "N/A"
    assert Node(replies).values() == {
        "System Power": 152,
        "Inlet Temp": 21.5,
        "CPU1 Temp": None,
        "Fan A": 4800,
    }


def test_power_metrics_may_be_an_array():
    """https://github.com/Comcast/fishymetrics/issues/147"""
    replies = server()
    replies[POWER]["PowerControl"][0]["PowerMetrics"] = [{"AverageConsumedWatts": 1}]
    assert Node(replies).values() == ORDINARY


def test_sensors_that_share_an_id_or_a_name_are_separate_series():
    """https://github.com/jenningsloy318/redfish_exporter/issues/86"""
    same = [{"MemberId": "0", "Name": name, "ReadingCelsius": 30 + i} for i, name in enumerate("ABB")]
    replies = server() | {THERMAL: {"Temperatures": same, "Fans": [{"Name": "A", "Reading": 900}]}}
    assert Node(replies).values() == {
        "System Power Control": 300,
        "A": 30,
        "B": 31,
        "B (2)": 32,
        "A (2)": 900,
    }


def test_ilo4_fans_are_read_in_percent():
    """https://github.com/influxdata/telegraf/issues/14488"""
    replies = server() | {THERMAL: {"Fans": [{"FanName": "Fan 7", "CurrentReading": 23, "Units": "Percent"}]}}
    assert [(s.name, s.unit, v) for s, v in Node(replies).readings().items()][1:] == [("Fan 7", "%", 23)]


def test_a_supplys_rating_is_not_taken_for_watts():
    """https://github.com/influxdata/telegraf/issues/9575"""
    replies = server()
    supply = {"PowerCapacityWatts": 750, "PowerInputWatts": 900, "PowerOutputWatts": None}
    replies[POWER]["PowerSupplies"] = [supply]
    assert Node(replies).values() == ORDINARY


def test_a_host_that_is_off_has_unknown_health():
    """https://github.com/bb-Ricardo/check_redfish/issues/110"""
    replies = server(PowerState="Off", Status={"Health": None, "State": "StandbyOffline"})
    replies[POWER]["PowerControl"][0]["PowerConsumedWatts"] = 9
    replies[THERMAL]["Temperatures"][1] |= {"ReadingCelsius": None, "Status": {"Health": None}}
    node = Node(replies)
    assert (node.hardware().power_state, node.hardware().health) == ("Off", None)
    assert node.values() == ORDINARY | {"System Power Control": 9, "CPU1 Temp": None}


def test_an_event_dated_all_zeros_is_kept_once():
    """https://github.com/bb-Ricardo/check_redfish/issues/49"""
    node = Node(server() | {LOG: {"Members": [entry(1, Created="0000-00-00T00:00:00Z")]}})
    assert [(each.raw_time, each.time) for each in node.events()] == [("0000-00-00T00:00:00Z", None)]
    assert node.events() == []


def test_no_event_is_lost_past_the_first_page():
    """https://github.com/mrlhansen/idrac_exporter/issues/168"""
    node = Node(server() | paged([entry(number) for number in range(1024, 0, -1)]))
    assert [each.entry_id for each in node.events()] == [str(number) for number in range(1, 1025)]


def test_members_that_are_expanded_without_id_and_name_are_fetched_singly():
    """https://github.com/dsx-ai-factory/infra-controller/issues/4100"""
    replies, fans = new_model(expands=True), "Chassis/1/ThermalSubsystem/Fans"
    replies[f"{fans}?$expand=."] = {"Members": [ref(f"{fans}/{i}") | {"SpeedPercent": {}} for i in "01"]}
    replies[LOG] = {"Members": [ref(f"{LOG}/1") | {"EntryType": "SEL"}]}
    node = Node(replies | {f"{LOG}/1": entry(1)})
    assert node.values() == NEW
    assert [each.message for each in node.events()] == ["event 1"]
