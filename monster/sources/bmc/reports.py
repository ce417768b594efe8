"""Reads metric reports, which a BMC pushes or gives on request."""

from collections import Counter
from functools import lru_cache

from monster.records.bmcs import Component, Sensor, SensorKind
from monster.sources.bmc.errors import BadReply
from monster.sources.bmc.fields import parse, seconds
from monster.sources.bmc.meanings import meaning_of
from monster.sources.bmc.meters import Readings, shared, unique_name
from monster.sources.bmc.payloads import MetricReport

MAX_PATHS = 64
MAX_VALUES = 50_000
MAX_SENSORS = 5000
# Beyond these, a value's time shows a wrong clock or a stale report.
MAX_AGE_SECONDS = 2 * 3600
MAX_LEAD_SECONDS = 30

Measure = tuple[SensorKind, str | None, Component | None]
_UNKNOWN: Measure = ("other", None, None)
DELL_METRICS: dict[str | None, Measure] = {
    "CPUUsage": ("usage", "%", "cpu"),
    "MemoryUsage": ("usage", "%", "memory"),
    "GPUUsage": ("usage", "%", "gpu"),
    "SystemInputPower": ("power", "W", "node"),
    "TotalCPUPower": ("power", "W", "cpu"),
    "TotalMemoryPower": ("power", "W", "memory"),
    "PowerConsumption": ("power", "mW", "gpu"),
    "PrimaryTemperature": ("temperature", "C", "gpu"),
    "RPMReading": ("fan", "RPM", None),
}
# These repeat one of the above, or measure something beside it.
for _name in ("IOUsage", "AggregateUsage", "GPUMemoryUsage", "CPUUsagePctReading", "SystemUsagePctReading"):
    DELL_METRICS[_name] = ("usage", "%", None)
for _name in ("TemperatureReading", "BoardTemperature", "MemoryTemperature", "SecondaryTemperature"):
    DELL_METRICS[_name] = ("temperature", "C", None)
for _name in (
    *("SystemOutputPower", "SystemPowerConsumption", "WattsReading", "CPUPower"),
    *("TotalFanPower", "TotalFPGAPower", "TotalPciePower", "TotalStoragePower"),
):
    DELL_METRICS[_name] = ("power", "W", None)

# What a value is about, its MetricId, and Dell's FQDD.
_Series = tuple[str | None, str | None, str | None]


class ReportReader:
    """Reads the reports of one BMC, and gives each value once."""

    def __init__(self) -> None:
        # The links of the reports seen.
        self.paths: set[str] = set()
        # The time of each series' last value, by the BMC's clock.
        self._latest: dict[_Series, int] = {}

    def read(self, data: bytes, *, clock_offset: float | None, now: int) -> list[tuple[int, Readings]]:
        """Gives a report's new values, grouped by their time on our clock, oldest first."""
        report = parse(MetricReport, data, "a metric report")
        if len(report.values) > MAX_VALUES:
            raise BadReply(f"a metric report has more than {MAX_VALUES} values: shorten its interval")
        offset = round(clock_offset or 0)
        earliest, latest = now + offset - MAX_AGE_SECONDS, now + offset + MAX_LEAD_SECONDS
        groups: dict[int, dict[_Series, float]] = {}
        listed: set[_Series] = set()
        timeliness: set[bool] = set()
        for each in report.values:
            series = (each.context or each.device or each.metric_property, each.metric_id, each.device)
            time = seconds(each.timestamp or report.timestamp)
            if not any(series):
                continue
            listed.add(series)
            if each.metric_value is None:
                continue
            is_timely = time is not None and earliest <= time <= latest
            timeliness.add(is_timely)
            if time is None or not is_timely:
                continue
            # A last time in the future is from before the clock was set back.
            if not int(time) <= self._latest.get(series, earliest - 1) <= latest:
                groups.setdefault(int(time), {})[series] = each.metric_value
        if len(listed) > MAX_SENSORS:
            raise BadReply(f"a metric report has more than {MAX_SENSORS} metrics: enable fewer")
        if listed and report.path and len(self.paths) < MAX_PATHS:
            self.paths.add(shared(report.path))
        if timeliness == {False}:
            raise BadReply("no time in a metric report can be right: set the BMC's clock")
        sensors = _sensors(frozenset(listed))
        result = []
        for second, values in sorted(groups.items()):
            present = [series for series in sensors if series in values]
            self._latest.update(dict.fromkeys(present, second))
            readings = Readings(shared(tuple([sensors[s] for s in present])), [values[s] for s in present])
            result.append((second - offset, readings))
        for series in list(self._latest)[: -2 * MAX_SENSORS]:
            del self._latest[series]
        return result


@lru_cache(maxsize=256)
def _sensors(listed: frozenset[_Series]) -> dict[_Series, Sensor]:
    """Makes the sensors of a report, in the order of their names."""
    labels = {series: " ".join(filter(None, series[:2])) for series in listed}
    uses = Counter(labels.values())
    names: set[str] = set()
    sensors = {}
    for series in sorted(listed, key=lambda each: (labels[each], str(each))):
        context, metric, device = series
        name = labels[series] if uses[labels[series]] == 1 else f"{labels[series]} ({device})"
        sensors[series] = Sensor(
            unique_name(name, names), *measure_of(context, metric, device), metric, device
        )
    return sensors


def measure_of(context: str | None, metric: str | None, device: str | None) -> Measure:
    """Gives the kind, unit and component of a pushed value."""
    # Other devices have metrics of these names, in other units.
    if metric in ("PowerConsumption", "PrimaryTemperature") and "video" not in f"{context}{device}".lower():
        return _UNKNOWN
    kind, unit, component = DELL_METRICS.get(metric, _UNKNOWN)
    if metric == "TemperatureReading" and (meaning := meaning_of(kind, context or "")):
        component = meaning.component
    return kind, unit, component
