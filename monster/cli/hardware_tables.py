"""Prints, for people, what a node's BMC said: its hardware, its sensors and its events."""

from collections.abc import Sequence
from datetime import timedelta

from monster.answers.period import Period
from monster.answers.rows import ResultSet, Row
from monster.cli import cells
from monster.cli.layout import RED, YELLOW, TableColumn, print_card, print_title
from monster.cli.output import Output, note
from monster.cli.story_columns import HEALTH_COLOURS, hardware_event_columns
from monster.cli.times import format_duration

# The sensors at a glance, by their kind and component.
_MAIN_SENSORS = {
    "Power": ("power", "node"),
    "CPU power": ("power", "cpu"),
    "GPU power": ("power", "gpu"),
    "Inlet": ("temperature", "inlet"),
    "Exhaust": ("temperature", "exhaust"),
    "CPUs": ("temperature", "cpu"),
    "GPUs": ("temperature", "gpu"),
    "Memory": ("temperature", "memory"),
    "Fans": ("fan", None),
}
_MOST_READINGS_LISTED = 4
# The age of older readings is pointed out.
_FRESH = timedelta(minutes=5)


def hardware_lines(output: Output, period: Period, sensors: Sequence[Row]) -> list[TableColumn]:
    """Returns the lines of a node's card that come from its BMC and the mapping."""
    polled = _polled(sensors)

    def status(node: Row) -> str:
        if node["bmc_problem"]:
            return f"failing since {output.format_time(node['bmc_since'])}: {node['bmc_error']}"
        if polled:
            return f"read at {_read_at(output, polled, period)}"
        return "no reading in the 24 hours before" if node["bmc_since"] else ""

    def as_last_read(title: str, key: str) -> TableColumn:
        def cell(node: Row) -> str:
            is_stale = node["bmc_problem"] or not polled
            return f"{node[key]}{', when last read' if is_stale else ''}" if node[key] else ""

        return TableColumn(title, cell, colour=lambda node: HEALTH_COLOURS.get(node[key]))

    def warranty(node: Row) -> str:
        if not (end := node["warranty_end"]):
            return ""
        return f"ended {end}" if end < period.until.astimezone(output.zone).date() else f"until {end}"

    return [
        TableColumn("Model", lambda node: " ".join(filter(None, (node["manufacturer"], node["model"])))),
        TableColumn("Serial", _serial, wraps=True),
        TableColumn("Firmware", _firmware),
        cells.text("Rack", "rack"),
        cells.text("Purchased", "purchased"),
        TableColumn("Warranty", warranty),
        as_last_read("Power state", "power_state"),
        as_last_read("Health", "health"),
        TableColumn(
            "BMC status", status, colour=lambda node: RED if node["bmc_problem"] else None, wraps=True
        ),
        TableColumn(
            "BMC warning", cells.value("bmc_warning", unknown=""), colour=lambda _: YELLOW, wraps=True
        ),
    ]


def print_sensors(
    output: Output, sensors: ResultSet, period: Period, if_empty: str | None, *, in_full: bool
) -> None:
    """Prints the main sensors, or all of them."""
    polled = _polled(sensors.rows)
    title = f"Sensors at {_read_at(output, polled, period)}" if polled else "Sensors"
    if in_full or not polled:
        columns = [
            cells.text("Sensor", "sensor"),
            cells.name("Kind", "kind", rank=2),
            cells.text("Of", "component", rank=1),
            cells.number("Value", "value", "{:,.12g}".format),
            cells.text("Unit", "unit"),
        ]
        if len(polled) < len(sensors.rows):
            columns.append(
                TableColumn(
                    "Pushed", lambda row: output.format_time(row["time"]) if row["pushed"] else "", rank=3
                )
            )
        output.print_section(title, sensors, columns, if_empty)
        return
    print_title(title)
    glance = {label: _at_a_glance(polled, *which) for label, which in _MAIN_SENSORS.items()}
    print_card([cells.text(label, label) for label in glance], glance)
    note(f"--section sensors lists all {len(sensors.rows)}.")


def print_hardware_events(output: Output, events: ResultSet, period: Period, if_empty: str | None) -> None:
    title = "Hardware events" + (", in the hour either side" if period.is_moment else "")
    jobs = TableColumn(
        "Job ids", cells.value("job_ids", lambda ids: ",".join(map(str, ids))), rank=2, elastic=True
    )
    output.print_section(title, events, [*hardware_event_columns(output.zone), jobs], if_empty)


def _polled(sensors: Sequence[Row]) -> list[Row]:
    return [row for row in sensors if not row["pushed"]]


def _read_at(output: Output, polled: Sequence[Row], period: Period) -> str:
    time = polled[0]["time"]
    age = period.until - time
    return output.format_time(time) + (
        f", {format_duration(age.total_seconds())} earlier" if age > _FRESH else ""
    )


def _at_a_glance(sensors: Sequence[Row], kind: str, component: str | None) -> str:
    """Lists the readings of some sensors, or gives their range if they are many."""
    by_unit: dict[str, list[float]] = {}
    for row in sensors:
        if row["kind"] == kind and component in (None, row["component"]) and row["value"] is not None:
            by_unit.setdefault(row["unit"] or "", []).append(row["value"])
    texts = []
    for unit, values in by_unit.items():
        if len(values) > _MOST_READINGS_LISTED:
            texts.append(f"{min(values):.0f} to {max(values):.0f} {unit} ({len(values)} sensors)")
        else:
            texts.append(f"{', '.join(f'{each:.0f}' for each in values)} {unit}")
    return "; ".join(texts)


def _serial(node: Row) -> str:
    """Gives the BMC's own serial where the line of the service tag does not have it already."""
    reported = node["reported_service_tag"]
    if not reported or reported.lower() == (node["service_tag"] or "").lower():
        return ""
    return f"{reported}, which is not what the mapping says"


def _firmware(node: Row) -> str:
    versions = {"BIOS": node["bios_version"], "BMC": node["bmc_version"]}
    return ", ".join(f"{part} {version}" for part, version in versions.items() if version)
