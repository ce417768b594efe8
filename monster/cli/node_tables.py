"""Prints `monster node` for people."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo

from monster.answers.period import Period
from monster.answers.rows import ResultSet, Row
from monster.cli import cells
from monster.cli.energy_text import format_watts, note_slurm_source
from monster.cli.hardware_tables import hardware_lines, print_hardware_events, print_sensors
from monster.cli.layout import TableColumn, print_card, print_title
from monster.cli.output import Output
from monster.cli.sparklines import group_into_bars, print_sparkline
from monster.cli.story_columns import GPUS, job_allocation_columns, node_state_columns, print_gaps
from monster.cli.times import format_duration

# The order in which people get the sections.
_SECTIONS = ("node", "sensors", "hardware", "jobs", "states", "boots", "samples", "gaps")


def print_node(
    output: Output, story: Mapping[str, ResultSet], period: Period, only: str | None, *, has_slurm: bool
) -> None:
    """Prints every section of the story, or `only` that one. An empty one is left out if its source is."""
    zone = output.zone
    (node,) = story["node"].rows
    if_no_slurm_rows = "None is recorded." if only or has_slurm else None
    if_no_bmc_rows = "None is recorded." if only or node["bmc_since"] else None
    for section in [only] if only else _SECTIONS:
        result = story[section]
        match section:
            case "node":
                print_card([*_card(zone), *hardware_lines(output, period, story["sensors"].rows)], node)
            case "sensors":
                print_sensors(output, result, period, if_no_bmc_rows, in_full=bool(only))
            case "hardware":
                print_hardware_events(output, result, period, if_no_bmc_rows)
            case "jobs":
                output.print_section("Jobs", result, job_allocation_columns(zone), if_no_slurm_rows)
            case "states":
                output.print_section("States", result, node_state_columns(zone), if_no_slurm_rows)
            case "boots":
                output.print_section("Boots", result, [cells.time("Booted", "start_time", zone)])
            case "samples":
                _print_samples(output, node, result.rows, has_slurm=has_slurm)
            case "gaps":
                print_gaps(output, result)


def _card(zone: tzinfo) -> list[TableColumn]:
    booted = cells.time("Booted", "boot_time", zone)
    return [
        cells.name("Node", "node"),
        cells.text("Hostname", "hostname"),
        cells.text("BMC", "bmc"),
        cells.text("BMC address", "bmc_address"),
        cells.text("Service tag", "service_tag"),
        TableColumn("Partitions", cells.value("partitions", ", ".join, unknown="")),
        cells.text("CPUs", "cpus"),
        TableColumn("Memory", cells.value("memory_mib", cells.format_memory, unknown="")),
        GPUS,
        TableColumn("Features", cells.value("features", ", ".join, unknown="")),
        TableColumn("Booted", lambda node: booted.cell(node) if node["cpus"] is not None else ""),
    ]


def _print_samples(output: Output, node: Row, bins: Sequence[Row], *, has_slurm: bool) -> None:
    groups = group_into_bars(bins)
    start = bins[0]["start_time"]
    bar_seconds = len(groups[0]) * (bins[0]["end_time"] - start).total_seconds()
    print_title(f"Peaks of each {format_duration(bar_seconds)} from {output.format_time(start)}")
    if has_slurm:
        print_sparkline("Load", _peaks(groups, "peak_cpu_load"), cells.format_load, node["cpus"])
        memory_used = _peaks(groups, "peak_memory_used_mib")
        print_sparkline("Memory", memory_used, cells.format_memory, node["memory_mib"])
    sources = [each["power_source"] for each in bins]
    if any(sources) or not has_slurm:
        print_sparkline("Power", _peaks(groups, "peak_watts"), format_watts)
        note_slurm_source(sources)


def _peaks(groups: Sequence[Sequence[Row]], key: str) -> list[float | None]:
    return [max((each[key] for each in bins if each[key] is not None), default=None) for bins in groups]
