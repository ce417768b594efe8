"""The resources that hold a machine's readings, in Redfish's old model and its new one."""

from collections.abc import Iterator, Sequence

from monster.demo.bmc.documents import HEALTHY, Document, collection, counted, link, resource, slot
from monster.demo.bmc.sensors import ABSENT, ENERGY, INLET, NODE_POWER, Probe
from monster.demo.bmc.styles import DELL, HPE, Style

_UNITS = {"Power": "W", "Temperature": "Cel", "Rotational": "RPM", "EnergyJoules": "J"}
_THRESHOLDS = {
    f"{side}Threshold{level}": None
    for side in ("Lower", "Upper")
    for level in ("Critical", "Fatal", "NonCritical")
}
# An iDRAC lists so many voltages that they are most of its Power reply.
_DELL_VOLTAGES = 49


def power(style: Style, chassis: str, probes: Sequence[Probe]) -> Document:
    path, schema = f"{chassis}/Power", "Power.v1_7_1"
    controls = [
        _member(path, schema, "PowerControl", "PowerControl", number, probe.name)
        | {"PowerConsumedWatts": slot(probe.name)}
        | (_node_power_control() if probe.name == NODE_POWER else {"PhysicalContext": probe.context})
        for number, probe in enumerate(probe for probe in probes if probe.kind == "Power")
    ]
    supplies = [
        _member(path, schema, "PowerSupplies", "PowerSupply", number, f"PS{number + 1} Status")
        | _supply(style, chassis, number)
        for number in range(2)
    ]
    voltages = [
        _member(path, schema, "Voltages", "Voltage", number, f"System Board Rail {number + 1} PG")
        | {"ReadingVolts": 1, "PhysicalContext": "SystemBoard", "SensorNumber": 100 + number}
        | {"MaxReadingRange": None, "MinReadingRange": None, **_THRESHOLDS}
        for number in range(_DELL_VOLTAGES if style is DELL else 0)
    ]
    lists = (
        counted("PowerControl", controls) | counted("PowerSupplies", supplies) | counted("Voltages", voltages)
    )
    return resource(path, schema) | lists | counted("Redundancy", ())


def thermal(style: Style, chassis: str, probes: Sequence[Probe]) -> Document:
    path, schema = f"{chassis}/Thermal", "Thermal.v1_7_1"
    fans = [
        _member(path, schema, "Fans", "Fan", number, probe.name)
        | {"Reading": _reading(style, probe), "ReadingUnits": "Percent" if style is HPE else "RPM"}
        | {"FanName": probe.name, "HotPluggable": True, "PhysicalContext": "SystemBoard", **_THRESHOLDS}
        | {"MaxReadingRange": None, "MinReadingRange": None, "SensorNumber": 56 + number}
        for number, probe in enumerate(probe for probe in probes if probe.kind == "Rotational")
    ]
    temperatures = [
        _member(path, schema, "Temperatures", "Temperature", number, probe.name)
        | {"ReadingCelsius": _reading(style, probe), "Status": _status(probe), **_THRESHOLDS}
        | {"PhysicalContext": probe.context, "SensorNumber": 1 + number, "UpperThresholdCritical": 99}
        | {"MaxReadingRangeTemp": None, "MinReadingRangeTemp": None}
        for number, probe in enumerate(probe for probe in probes if probe.kind == "Temperature")
    ]
    return resource(path, schema) | counted("Fans", fans) | counted("Temperatures", temperatures)


def sensors(chassis: str, probes: Sequence[Probe]) -> Iterator[Document]:
    """Yields the Sensors collection, its members, and the EnvironmentMetrics that sum them up."""
    paths = {probe.name: f"{chassis}/Sensors/{probe.id}" for probe in probes}
    yield collection(f"{chassis}/Sensors", "Sensor", paths.values())
    for probe in probes:
        yield resource(
            paths[probe.name],
            "Sensor.v1_7_0",
            probe.name,
            Reading=slot(probe.name),
            ReadingType=probe.kind,
            ReadingUnits=_UNITS[probe.kind],
            PhysicalContext=probe.context,
            Status=_status(probe),
        )
    excerpts = {"PowerWatts": NODE_POWER, "EnergyJoules": ENERGY, "TemperatureCelsius": INLET}
    yield resource(f"{chassis}/EnvironmentMetrics", "EnvironmentMetrics.v1_3_0") | {
        key: {"DataSourceUri": paths[name], "Reading": slot(name)}
        for key, name in excerpts.items()
        if name in paths
    }


def _member(path: str, schema: str, array: str, kind: str, number: int, name: str) -> Document:
    return {
        "@odata.id": f"{path}#/{array}/{number}",
        "@odata.type": f"#{schema}.{kind}",
        "MemberId": str(number),
        "Name": name,
        "Status": HEALTHY,
        **counted("RelatedItem", [link(path.rpartition("/")[0])]),
    }


def _reading(style: Style, probe: Probe) -> object:
    return 0 if style is HPE and probe.name == ABSENT else slot(probe.name)


def _status(probe: Probe) -> object:
    return {"State": "Absent"} if probe.name == ABSENT else HEALTHY


def _node_power_control() -> Document:
    watts = {f"{which}ConsumedWatts": slot(NODE_POWER) for which in ("Average", "Max", "Min")}
    return {
        "PowerAllocatedWatts": 2800,
        "PowerAvailableWatts": 0,
        "PowerCapacityWatts": 2800,
        "PowerLimit": {"CorrectionInMs": 0, "LimitException": "HardPowerOff", "LimitInWatts": None},
        "PowerMetrics": {"IntervalInMin": 1, **watts},
    }


def _supply(style: Style, chassis: str, number: int) -> Document:
    limits = {"MinimumVoltage": 90, "MaximumVoltage": 264, "MinimumFrequencyHz": 47, "MaximumFrequencyHz": 63}
    return {
        "Assembly": link(f"{chassis}/Assembly"),
        "EfficiencyPercent": 94.0,
        "FirmwareVersion": "00.1B.53",
        "HotPluggable": True,
        "InputRanges": [{"InputType": "AC", "OutputWattage": 1400, **limits}],
        "LineInputVoltage": 230,
        "LineInputVoltageType": "AC240V",
        "Manufacturer": style.vendor,
        "Model": "Redundant 1400 W supply",
        "PowerCapacityWatts": 1400,
        "PowerSupplyType": "AC",
        "SerialNumber": f"PSU{number:011}",
        "Oem": maker_extras(style, chassis, 12),
    }


def maker_extras(style: Style, path: str, count: int) -> Document:
    """Makes up what a maker adds to a resource, which a collector must wade through and never follow."""
    extras = {
        f"Extension{n}": {"@odata.id": f"{path}/Oem/Extensions/{n}", "RollupStatus": "OK", "Enabled": True}
        for n in range(count if style is DELL else 2)
    }
    return {style.vendor: extras}
