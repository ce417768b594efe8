"""Metric reports give each value once, at its time by our clock."""

import json

import pytest

from monster.records.bmcs import Sensor
from monster.sources.bmc.errors import BadReply
from monster.sources.bmc.reports import MAX_PATHS, ReportReader
from tests.bmc.replies import NOW, stamp


def value(metric="CPUUsage", number="5", time=NOW, context="SystemUsage", device=None):
    dell = {"ContextID": context, "FQDD": device or context}
    return {"MetricId": metric, "MetricValue": number, "Timestamp": stamp(time), "Oem": {"Dell": dell}}


def read(reader, *values, offset=0, now=NOW, path="/r"):
    data = json.dumps({"@odata.id": path, "MetricValues": values}).encode()
    return reader.read(data, clock_offset=offset, now=now)


def timed(groups):
    return [(time - NOW, list(readings.values)) for time, readings in groups]


def test_overlapping_reports_give_each_value_once():
    reader = ReportReader()
    old, new = value(time=NOW - 10), value(number="6.25")
    assert timed(read(reader, old)) == [(-10, [5])]
    late = value("MemoryUsage", "7", NOW - 10)
    assert timed(read(reader, new, old, late, path="/other", offset=1)) == [(-11, [7]), (-1, [6.25])]
    assert reader.paths == {"/r", "/other"}


def test_times_are_corrected_and_wrong_ones_dropped():
    times = [NOW + 3600 - 5, NOW + 2 * 3600, NOW - 86400, 0]
    assert timed(read(ReportReader(), *(value(time=time) for time in times), offset=3600.2)) == [(-5, [5])]


def test_a_report_with_only_wrong_times_is_a_failure():
    with pytest.raises(BadReply, match="set the BMC's clock"):
        read(ReportReader(), value(time=0))


def test_values_go_on_after_the_clock_is_set_back():
    reader = ReportReader()
    assert timed(read(reader, value(time=NOW + 3600), offset=3600)) == [(0, [5])]
    assert timed(read(reader, value(time=NOW + 10), now=NOW + 10)) == [(10, [5])]


def test_sets_recur_whatever_the_order_and_hold_only_numbers():
    values = [value("B"), value("A"), value("LinkStatus", "Up"), value("C", None)]
    ((_, one),), ((_, other),) = read(ReportReader(), *values), read(ReportReader(), *values[::-1])
    assert one.sensors is other.sensors
    assert [each.name for each in one.sensors] == ["SystemUsage A", "SystemUsage B"]


@pytest.mark.parametrize(
    ("metric", "context", "measure"),
    [
        ("CPUUsage", "SystemUsage", ("usage", "%", "cpu")),
        ("GPUUsage", "Video.Slot.7-1", ("usage", "%", "gpu")),
        ("PowerConsumption", "Video.Slot.7-1", ("power", "mW", "gpu")),
        ("PowerConsumption", "ProcAccelerator.Slot.1", ("other", None, None)),
        ("TemperatureReading", "System Board Inlet Temp", ("temperature", "C", "inlet")),
        ("TemperatureReading", "CPU2 Temp", ("temperature", "C", "cpu")),
        ("RPMReading", "System Board Fan1A", ("fan", "RPM", None)),
        ("RxBytes", "NIC.Embedded.1-1-1", ("other", None, None)),
    ],
)
def test_dells_metrics_are_named_and_classified(metric, context, measure):
    ((_, readings),) = read(ReportReader(), value(metric, context=context, device="part"))
    assert readings.sensors == (Sensor(f"{context} {metric}", *measure, metric, "part"),)


def test_devices_with_one_label_are_told_apart():
    ((_, readings),) = read(ReportReader(), value(device="a"), value(number="6", device="b"))
    assert [each.name for each in readings.sensors] == [
        "SystemUsage CPUUsage (a)",
        "SystemUsage CPUUsage (b)",
    ]


def test_a_standard_report_is_named_by_its_properties():
    standard = {"MetricProperty": "/Chassis/1/Power#/x", "MetricValue": "103", "Timestamp": stamp(NOW)}
    ((_, readings),) = read(ReportReader(), standard)
    assert readings == ((Sensor("/Chassis/1/Power#/x", "other", None),), [103])


def test_another_event_is_nothing_and_garbage_is_refused():
    reader = ReportReader()
    assert reader.read(b'{"@odata.id": "/e", "Events": []}', clock_offset=None, now=NOW) == []
    assert reader.paths == set()
    with pytest.raises(BadReply):
        reader.read(b'{"MetricValues": [', clock_offset=None, now=NOW)


def test_the_paths_are_bounded():
    reader = ReportReader()
    for number in range(MAX_PATHS + 5):
        read(reader, value(), path=f"/r{number}")
    assert len(reader.paths) == MAX_PATHS
