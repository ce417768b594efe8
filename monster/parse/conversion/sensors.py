"""Gives the sensors of an old database the names, kinds and components that monster's own polls would."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from monster.records.bmcs import OldSensor, Sensor, SensorKind
from monster.sources.bmc.meanings import meaning_of
from monster.sources.bmc.meters import name_sensors, unique_name
from monster.sources.bmc.reports import DELL_METRICS, measure_of
from monster.sources.bmc.shapes import WHOLE_NODE, Label, names_a_part

_POLLED: dict[str, tuple[SensorKind, str]] = {
    "temperatures": ("temperature", "C"),
    "temperaturereading": ("temperature", "C"),
    "fans": ("fan", "RPM"),
    "rpmreading": ("fan", "RPM"),
    "powercontrol": ("power", "W"),
    "systempowerconsumption": ("power", "W"),
    "voltagereading": ("other", "V"),
}
_METRIC_IDS = {metric.lower(): metric for metric in DELL_METRICS if metric}
# The pushed metrics that are the whole node's power, the best first.
NODE_POWER_METRICS = ("SystemInputPower", "SystemPowerConsumption")
_WORD_END = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])")


def describe(old: OldSensor, *, pushed: bool) -> OldSensor:
    """Fills in what can be told of a sensor without the node's other sensors."""
    if not pushed:
        kind, unit = _POLLED[old.old_table]
        name = (old.old_fqdd or old.old_table).replace("_", " ")
        return replace(old, name=name, kind=kind, unit=unit, metric=None)
    metric = old.metric or _METRIC_IDS.get(old.old_table, old.old_table)
    context = old.old_context or _context_of(old.old_fqdd)
    measure = measure_of(context, metric, old.old_fqdd)
    return replace(
        old,
        name=" ".join(filter(None, (context, metric))),
        kind=measure[0],
        unit=measure[1] or old.unit,
        component=measure[2],
        metric=metric,
        device=old.old_fqdd,
    )


def of_word(sensor: OldSensor, word: str) -> OldSensor:
    """Gives the sensor that reads 1 while another gives a word, such as Up."""
    return replace(
        sensor, name=f"{sensor.name}: {word}", kind="other", unit=None, component=None, old_text=word
    )


def _context_of(fqdd: str | None) -> str | None:
    """Guesses Dell's ContextID, which MonSter drops. That of iDRAC.Embedded.1#CPU1Temp is CPU1 Temp."""
    if fqdd is None or "#" not in fqdd:
        return fqdd
    return _WORD_END.sub(" ", fqdd.partition("#")[2])


def identities(sensor: Sensor) -> list[tuple[str | None, ...]]:
    """Gives keys of which the same sensor has at least one, whichever collector read it."""
    if sensor.metric is None:
        return [(sensor.kind, sensor.name.replace(" ", "_"))]
    metric = sensor.metric.lower()
    by_name = (metric, sensor.name, None)
    return [(metric, None, sensor.device), by_name] if sensor.device else [by_name]


def named_like(sensors: Iterable[OldSensor], own: Iterable[Sensor]) -> list[OldSensor]:
    """Takes the names that monster has read from the BMCs itself, where it has, over guessed ones."""
    known = {key: sensor for sensor in own for key in identities(sensor)}
    result = []
    for sensor in sensors:
        twin = known.get(identities(sensor)[0])
        if twin and sensor.old_text is None:
            sensor = replace(sensor, name=twin.name, unit=twin.unit or sensor.unit)
            if sensor.metric:
                sensor = replace(sensor, kind=twin.kind, component=twin.component)
        result.append(sensor)
    return result


def as_set(sensors: Sequence[OldSensor], *, pushed: bool) -> tuple[OldSensor, ...]:
    """Makes the names of a node's sensors unique, and gives each component to those that do not overlap."""
    if pushed:
        taken: set[str] = set()
        return tuple(replace(each, name=unique_name(each.name, taken)) for each in sensors)
    meters = [each for each in sensors if each.kind == "power" and not names_a_part(each.name)]
    # MonSter does not keep the order of PowerControl, whose first entry is the whole node.
    whole = [each for each in meters if meaning_of("power", each.name)]
    if not whole and len({each.name for each in meters}) == 1:
        whole = meters
    labels: list[Label] = [
        (each.kind, each.name, each.unit, WHOLE_NODE if each in whole else None) for each in sensors
    ]
    named = name_sensors(labels)[0].values()
    return tuple(
        replace(old, name=new.name, component=new.component) for old, new in zip(sensors, named, strict=True)
    )


def node_power_rank(sensor: OldSensor) -> int | None:
    """Gives a pushed sensor's place among the sources of the whole node's power, or None if it is not one."""
    about = sensor.old_context or sensor.old_fqdd or ""
    if sensor.metric not in NODE_POWER_METRICS or sensor.old_text or names_a_part(about):
        return None
    return NODE_POWER_METRICS.index(sensor.metric)
