"""The metric reports of an iDRAC9."""

from collections.abc import Iterator
from datetime import UTC, datetime

from monster.demo.bmc.documents import HEALTHY, ROOT, Document, collection, counted, link, resource
from monster.demo.bmc.machine import Machine
from monster.demo.bmc.sensors import CPU_POWER, MEMORY_POWER, NODE_POWER, probes

STREAM = f"{ROOT}/SSE"
SERVICE = f"{ROOT}/TelemetryService"
REPORTS = f"{SERVICE}/MetricReports"
REPORT_IDS = ("PowerMetrics", "SystemUsage", "GPUMetrics", "ThermalSensor", "FanSensor")
_UNITS = {
    "SystemPowerConsumption": "W",
    "SystemInputPower": "W",
    "TotalCPUPower": "W",
    "TotalMemoryPower": "W",
    "CPUUsage": "%",
    "MemoryUsage": "%",
    "GPUUsage": "%",
    "GPUMemoryUsage": "%",
    "PowerConsumption": "mW",
    "TemperatureReading": "Cel",
    "RPMReading": "RPM",
}


def resources() -> Iterator[Document]:
    definitions = f"{SERVICE}/MetricDefinitions"
    yield resource(
        f"{ROOT}/EventService",
        "EventService.v1_7_1",
        EventFormatTypes=["Event", "MetricReport"],
        SSEFilterPropertiesSupported={"EventFormatType": True, "MetricReportDefinition": True},
        ServerSentEventUri=STREAM,
        ServiceEnabled=True,
        Status=HEALTHY,
    )
    yield resource(
        SERVICE,
        "TelemetryService.v1_3_1",
        MetricDefinitions=link(definitions),
        MetricReports=link(REPORTS),
        ServiceEnabled=True,
        Status=HEALTHY,
    )
    yield collection(REPORTS, "MetricReport", (f"{REPORTS}/{name}" for name in REPORT_IDS))
    yield collection(definitions, "MetricDefinition", (f"{definitions}/{metric}" for metric in _UNITS))
    for metric, units in _UNITS.items():
        yield resource(
            f"{definitions}/{metric}",
            "MetricDefinition.v1_1_1",
            f"{metric} Metric Definition",
            Description=metric,
            MetricType="Numeric",
            MetricDataType="Decimal",
            Units=units,
            Accuracy=1,
            SensingInterval="PT5S",
            DiscreteValues=[],
        )


def metric_values(machine: Machine, now: float, report: str) -> Iterator[tuple[str, str, str, float | None]]:
    """Yields the MetricId, ContextID, FQDD and value of each metric of a report."""
    readings, activity = machine.readings(now), machine.activity(int(now))
    if report == "PowerMetrics":
        names = {"SystemPowerConsumption": NODE_POWER, "SystemInputPower": NODE_POWER}
        for metric, name in (names | {"TotalCPUPower": CPU_POWER, "TotalMemoryPower": MEMORY_POWER}).items():
            yield metric, report, report, readings[name]
    elif report == "SystemUsage":
        yield "CPUUsage", report, report, round(100 * activity.cpu)
        yield "MemoryUsage", report, report, round(40 * activity.cpu)
    elif report == "GPUMetrics":
        for number in range(1, machine.parts.gpus + 1):
            device, watts = f"Video.Slot.{number}-1", readings[f"GPU{number} Power"]
            yield "GPUUsage", device, device, round(100 * activity.gpu)
            yield "GPUMemoryUsage", device, device, round(60 * activity.gpu)
            yield "PowerConsumption", device, device, watts and watts * 1000
    else:
        fans = report == "FanSensor"
        for probe in probes(machine.parts):
            if probe.kind == ("Rotational" if fans else "Temperature"):
                device = f"iDRAC.Embedded.1#{probe.name.replace(' ', '')}"
                yield "RPMReading" if fans else "TemperatureReading", probe.name, device, readings[probe.name]


def metric_report(machine: Machine, now: float, clock_offset: float, report: str, sequence: int) -> Document:
    stamp = f"{datetime.fromtimestamp(int(now + clock_offset), UTC):%Y-%m-%dT%H:%M:%S}.000Z"
    values = (
        {
            "MetricId": metric,
            "Timestamp": stamp,
            "MetricValue": str(value),
            "Oem": {
                "Dell": {
                    "@odata.type": "#DellMetricReport.v1_0_0.DellMetricReport",
                    "ContextID": context,
                    "Label": f"{context} {metric}",
                    "Source": report.lower(),
                    "FQDD": device,
                }
            },
        }
        for metric, context, device, value in metric_values(machine, now, report)
        if value is not None
    )
    return resource(
        f"{REPORTS}/{report}",
        "MetricReport.v1_4_2",
        f"{report} Metric Report",
        ReportSequence=str(sequence),
        Timestamp=stamp,
        MetricReportDefinition=link(f"{SERVICE}/MetricReportDefinitions/{report}"),
    ) | counted("MetricValues", values)
