"""The readings in each kind of resource that has some."""

from collections.abc import Callable, Iterator

from monster.records.bmcs import Component, SensorKind
from monster.sources.bmc import payloads
from monster.sources.bmc.fields import parse
from monster.sources.bmc.meanings import kind_of, meaning_of, part_in, words
from monster.sources.bmc.resources import leaf

# A sensor as a reply describes it: kind, name, unit and PhysicalContext.
Label = tuple[SensorKind, str, str | None, str | None]
Found = Iterator[tuple[Label, float | None]]
# Reads a reply, given with its link.
Shape = Callable[[bytes, str], Found]

# Stands for the context of a reading that is the whole node's by its place in a reply.
WHOLE_NODE: Component = "node"

_GONE = frozenset({"Absent", "Disabled", "UnavailableOffline"})
_PERCENT = frozenset({"Percent", "percent", "Percentage", "%"})
# By ReadingUnits or, where that is missing, ReadingType.
_UNITS: dict[SensorKind | None, dict[str | None, str]] = {
    "power": {None: "W", **dict.fromkeys(["W", "Watts", "Watt", "Power"], "W")},
    "temperature": {None: "C", **dict.fromkeys(["Cel", "C", "Celsius", "Temperature"], "C")},
    "energy": {"J": "J", "Joules": "J", "EnergyJoules": "J", "kW.h": "kWh", "kWh": "kWh", "EnergykWh": "kWh"},
    "fan": {"RPM": "RPM", "{rev}/min": "RPM", "Rotational": "RPM", **dict.fromkeys(_PERCENT, "%")},
}
_KINDS: dict[str | None, SensorKind] = {"Temperature": "temperature", "Power": "power", "Rotational": "fan"}
_PART_CONTEXTS = ("CPU", "GPU", "Memory", "Accelerator", "Fan", "Storage", "FPGA")


def power(body: bytes, path: str) -> Found:
    reply = parse(payloads.Power, body, path)
    oem_watts = reply.fujitsu_watts or reply.inspur_watts
    for place, each in enumerate(reply.controls):
        watts = each.power_consumed_watts
        # On AMI's firmware, Disabled says that the power cap is off, and the meter works.
        if each.state in _GONE and not (each.state == "Disabled" and watts):
            watts = None
        name = each.name or (f"Power Control {place}" if place else "System Power")
        context = each.physical_context
        is_part = names_a_part(name) or (context or "").startswith(_PART_CONTEXTS)
        # The first entry is the whole, unless it says otherwise.
        if not is_part and (place == 0 or meaning_of("power", name, context)):
            context, watts, oem_watts = WHOLE_NODE, watts or oem_watts or watts, None
        yield ("power", name, "W", context), watts
    if oem_watts is not None:
        yield ("power", "Total Power", "W", WHOLE_NODE), oem_watts
    for name, watts in ("CPU Power", reply.inspur_cpu_watts), ("Memory Power", reply.inspur_memory_watts):
        if watts is not None:
            yield ("power", name, "W", None), watts


def thermal(body: bytes, path: str) -> Found:
    reply = parse(payloads.Thermal, body, path)
    for place, each in enumerate(reply.temperatures, 1):
        if each.name or each.reading_celsius is not None:
            label: Label = ("temperature", each.name or f"Temperature {place}", "C", each.physical_context)
            yield label, None if each.state in _GONE else each.reading_celsius
    for place, fan in enumerate(reply.fans, 1):
        name = fan.name or fan.fan_name
        speed = fan.current_reading if fan.reading is None else fan.reading
        if name or speed is not None:
            unit = "%" if (fan.reading_units or fan.units) in _PERCENT else "RPM"
            yield ("fan", name or f"Fan {place}", unit, None), None if fan.state in _GONE else speed


def single_sensor(body: bytes, path: str) -> Found:
    # Its id is unique, and its name may not be: Cray calls both a node's power and its energy "Node".
    return _sensor(leaf(path), parse(payloads.SingleSensor, body, path))


def expanded_sensors(body: bytes, path: str) -> Found:
    """Reads nothing unless the BMC has given every member in full. The node's meters are read apart."""
    reply = parse(payloads.ExpandedSensors, body, path)
    if not reply.next_page and all(each.id or each.reading is not None for each in reply.members):
        for each in reply.members:
            for label, value in _sensor(leaf(each.path or each.id or "Sensor"), each):
                meaning = meaning_of(*label[:2])
                if not (meaning and meaning.component == "node"):
                    yield label, value


def _sensor(name: str, reply: payloads.SingleSensor) -> Found:
    kind = kind_of(name) or _KINDS.get(reply.reading_type)
    if kind and (unit := _UNITS[kind].get(reply.reading_units or reply.reading_type)):
        yield (kind, name, unit, None), None if reply.state in _GONE else reply.reading


def environment(body: bytes, path: str) -> Found:
    """Reads the EnvironmentMetrics of a chassis that is a whole node."""
    reply = parse(payloads.EnvironmentMetrics, body, path)
    meters: list[tuple[SensorKind, str, list[payloads.Excerpt]]] = [
        ("power", "W", reply.watts),
        ("energy", "J", reply.joules) if reply.joules else ("energy", "kWh", reply.kwh),
    ]
    for kind, unit, excerpts in meters:
        for each in excerpts[:1]:
            name = leaf(each.data_source_uri or "") or f"Chassis {kind.title()}"
            if not names_a_part(name):
                yield (kind, name, unit, WHOLE_NODE), each.reading
    for place, fan in enumerate(reply.fans, 1):
        yield _fan(leaf(fan.data_source_uri or "") or fan.device_name or f"Fan {place}", fan.rpm, fan.reading)


def thermal_metrics(body: bytes, path: str) -> Found:
    reply = parse(payloads.ThermalMetrics, body, path)
    for place, each in enumerate(reply.temperatures, 1):
        # DeviceName may be that of a part with several sensors.
        name = leaf(each.data_source_uri or "") or each.device_name or f"Temperature {place}"
        yield ("temperature", name, "C", each.physical_context), each.reading
    if reply.intake is not None:
        yield ("temperature", "Intake", "C", None), reply.intake


def single_fan(body: bytes, path: str) -> Found:
    fan = parse(payloads.SingleFan, body, path)
    yield _fan(fan.name or leaf(path), fan.rpm, fan.percent, fan.state)


def expanded_fans(body: bytes, path: str) -> Found:
    """Reads nothing unless the BMC has given every member in full."""
    reply = parse(payloads.ExpandedFans, body, path)
    if not reply.next_page and all(fan.name or fan.id for fan in reply.members):
        for fan in reply.members:
            yield _fan(fan.name or f"Fan {fan.id}", fan.rpm, fan.percent, fan.state)


def names_a_part(name: str) -> bool:
    return bool(part_in(name) or words(name) & {"hgx", "psu", "ps", "supply", "fan"})


def _fan(
    name: str, rpm: float | None, percent: float | None, state: str | None = None
) -> tuple[Label, float | None]:
    # OpenBMC gives a duty cycle as SpeedRPM, and Lenovo gives RPM as a percentage.
    is_percent = "PWM" in name.upper() or (rpm is None and percent is not None and percent <= 100)
    speed = percent if rpm is None else rpm
    return ("fan", name, "%" if is_percent else "RPM", None), None if state in _GONE else speed
