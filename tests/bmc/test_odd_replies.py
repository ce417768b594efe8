"""One odd field costs only itself."""

import copy
import json
import random

import msgspec
import pytest

from monster.sources.bmc.errors import BadReply, BmcError
from monster.sources.bmc.reports import ReportReader
from tests.bmc.replies import LOG, NOW, Node, server, stamp
from tests.bmc.test_bug_reports import POWER, THERMAL, new_model

ODD = [
    None,
    True,
    False,
    0,
    -1,
    1e308,
    10**30,
    float("nan"),
    float("inf"),
    "",
    "N/A",
    "nan",
    "-inf",
    "\0",
    "\ud800",
]
ODD += [
    "x" * 5000,
    "9" * 400,
    [],
    {},
    [[]],
    [None],
    {"@odata.id": 7},
    [{"a": {}}],
    "0001-01-01T00:00:00+14:00",
]


def any_json(rng, depth=0):
    if depth == 3 or rng.random() < 0.5:
        return rng.choice(ODD)
    values = [any_json(rng, depth + 1) for _ in range(rng.randrange(3))]
    return values if rng.random() < 0.5 else dict(zip(["Name", "State"], values, strict=False))


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def variants(original, chosen=lambda path: True):
    """Yields a path, and a copy in which the value there is something else."""
    rng = random.Random(1)
    for path in filter(chosen, places(original)):
        for value in [*ODD, *(any_json(rng) for _ in range(6))]:
            changed = holder = copy.deepcopy(original)
            for key in path[:-1]:
                holder = holder[key]
            holder[path[-1]] = value
            yield path, changed


def assert_storable(value):
    text = msgspec.json.encode(value)
    assert b"\\u0000" not in text
    assert b"x" * 2001 not in text


def test_an_odd_field_of_a_sensor_costs_only_that_sensor():
    node = Node(server())
    values = {("PowerControl", 0): 300, ("Temperatures", 0): 21.5, ("Temperatures", 1): 55, ("Fans", 0): 4800}
    for path, node.bmc.replies in variants(server(), lambda path: path[0] in (POWER, THERMAL)):
        readings = node.readings()
        assert_storable(list(readings))
        is_harmless = len(path) > 3 and not path[3].startswith(("Reading", "PowerConsumed"))
        for place, value in values.items():
            is_hit = path[1:3] == place[: len(path) - 1] and (path[0] == POWER) == (value == 300)
            assert value in readings.values() or (is_hit and not is_harmless), path


def test_an_odd_field_of_the_system_costs_only_itself():
    node = Node(server())
    before = msgspec.structs.astuple(node.hardware())
    for path, node.bmc.replies in variants(server(), lambda path: path[0] == "Systems/1" and len(path) > 1):
        hardware = node.hardware()
        assert_storable(hardware)
        assert sum(a != b for a, b in zip(before, msgspec.structs.astuple(hardware), strict=True)) <= 1, path


def test_an_odd_field_of_an_entry_costs_only_itself():
    for path, replies in variants(server(), lambda path: path[:3] == (LOG, "Members", 0)):
        events = Node(replies).events()
        assert_storable(events)
        assert events[-1].message == "event 2"
        if len(path) > 3:
            assert events[0].message == "event 1" or path[3] == "Message"
            assert events[0].time == NOW - 99_999 or path[3] == "Created"


@pytest.mark.parametrize("make", [server, lambda: new_model(expands=True)])
def test_no_odd_field_anywhere_raises_anything_but_a_bmc_error(make):
    read = 0
    for _, replies in variants(make()):
        try:
            node = Node(replies)
            node.readings()
            node.read_manager()
            assert_storable([node.hardware(), node.events()])
        except BadReply:
            continue
        except BmcError as error:
            if error.problem != "mapping":
                raise
        read += 1
    assert read > 1000


def test_an_odd_field_of_a_metric_costs_only_that_metric():
    def value(name, number):
        dell = {"Dell": {"ContextID": "SystemUsage", "FQDD": "SystemUsage"}}
        return {"MetricId": name, "MetricValue": number, "Timestamp": stamp(NOW), "Oem": dell}

    report = {
        "@odata.id": "/r",
        "Timestamp": stamp(NOW),
        "MetricValues": [value("A", "1"), value("B", "2.5")],
    }
    for path, changed in variants(
        report, lambda path: path[:2] not in [("MetricValues",), ("MetricValues", 1)]
    ):
        groups = ReportReader().read(json.dumps(changed).encode(), clock_offset=None, now=NOW)
        assert_storable(groups)
        assert 2.5 in groups[0][1].values, path


@pytest.mark.parametrize("body", [b"", b"<html>", b"[]", b"null", b'{"a":', b'{"a":' + b"[" * 100_000, b"{}"])
def test_a_reply_that_is_no_resource_costs_only_its_own_readings(body):
    node = Node(server())
    node.bmc.replies[POWER] = body
    failure, thermal = node.pieces()
    assert isinstance(failure, BadReply)
    assert thermal.values == [21.5, 55, 4800]


@pytest.mark.parametrize("oddity", [b"NaN", b"1e999", b'"\xff\xfe"', b'"a\nb"', b'"\\ud800"'])
def test_json_that_is_not_quite_valid_is_read(oddity):
    body = b'{"PowerControl": [{"Name": %s, "PowerConsumedWatts": 0.1}]}' % oddity
    assert Node(server() | {POWER: body}).of("power", "node") == [0.1]


@pytest.mark.parametrize("watts", [0, -5, True, "NaN", "Infinity", 65535, 2**32 - 1, None, [300]])
def test_watts_that_cannot_be_right_are_unknown(watts):
    node = Node(server())
    node.bmc.replies[POWER]["PowerControl"][0]["PowerConsumedWatts"] = watts
    assert node.of("power", "node") == [None]


def test_too_many_sensors_are_refused():
    node = Node(server())
    node.bmc.replies[THERMAL] = {"Fans": [{"Reading": 1}] * 1001}
    assert "more than 1000 sensors" in str(node.pieces()[1])
