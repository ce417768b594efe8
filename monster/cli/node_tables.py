"""Prints `monster node` for people."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo

from monster.answers.rows import ResultSet, Row
from monster.cli import cells
from monster.cli.layout import UNKNOWN, TableColumn, print_card, print_title, terminal_width
from monster.cli.output import Output
from monster.cli.story_columns import GPUS, job_allocation_columns, node_state_columns, print_gaps
from monster.cli.times import format_duration

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH_IN_A_PIPE = 80
# What a sparkline's label and its highest value take of the width.
_MARGINS = 20
_LEAST_BARS = 10


def print_node(output: Output, story: Mapping[str, ResultSet], only: str | None) -> None:
    """Prints every section of the story, or `only` that one."""
    zone = output.zone
    (node,) = story["node"].rows
    for section in [only] if only else story:
        result = story[section]
        match section:
            case "node":
                print_card(_card(zone), node)
            case "jobs":
                output.print_section("Jobs", result, job_allocation_columns(zone), "None is recorded.")
            case "states":
                output.print_section("States", result, node_state_columns(zone), "None is recorded.")
            case "boots":
                output.print_section("Boots", result, [cells.time("Booted", "start_time", zone)])
            case "samples":
                _print_samples(output, node, result.rows)
            case "gaps":
                print_gaps(output, result)


def _card(zone: tzinfo) -> list[TableColumn]:
    return [
        cells.name("Node", "node"),
        cells.text("Hostname", "hostname"),
        cells.text("BMC", "bmc"),
        cells.text("BMC address", "bmc_address"),
        cells.text("Service tag", "service_tag"),
        TableColumn("Partitions", cells.value("partitions", ", ".join, unknown="")),
        cells.number("CPUs", "cpus"),
        cells.memory("Memory", "memory_mib"),
        GPUS,
        TableColumn("Features", cells.value("features", ", ".join, unknown="")),
        cells.time("Booted", "boot_time", zone),
    ]


def _print_samples(output: Output, node: Row, bins: Sequence[Row]) -> None:
    # Several bins make one bar on a narrow terminal.
    most_bars = max((terminal_width() or _WIDTH_IN_A_PIPE) - _MARGINS, _LEAST_BARS)
    bins_per_bar = math.ceil(len(bins) / most_bars)
    groups = [bins[first : first + bins_per_bar] for first in range(0, len(bins), bins_per_bar)]
    start = bins[0]["start_time"]
    bar_seconds = bins_per_bar * (bins[0]["end_time"] - start).total_seconds()
    print_title(f"Peaks of each {format_duration(bar_seconds)} from {output.format_time(start)}")
    loads = [_peak(group, "peak_cpu_load") for group in groups]
    _print_sparkline("Load", loads, node["cpus"], cells.format_load)
    memory_used = [_peak(group, "peak_memory_used_mib") for group in groups]
    _print_sparkline("Memory", memory_used, node["memory_mib"], cells.format_memory)


def _peak(bins: Sequence[Row], key: str) -> float | None:
    return max((each[key] for each in bins if each[key] is not None), default=None)


def _print_sparkline(
    label: str, peaks: list[float | None], capacity: float | None, show: Callable[[float], str]
) -> None:
    """Prints a bar for each peak. A full bar is the node's capacity, or the highest peak if that is more."""
    highest = max((peak for peak in peaks if peak is not None), default=None)
    full = max(capacity or 0, highest or 0) or 1
    bars = "".join(" " if peak is None else _bar(max(peak, 0) / full) for peak in peaks)
    print(f"{label:<7}|{bars}| {UNKNOWN if highest is None else show(highest)}")


def _bar(fraction: float) -> str:
    return _BARS[round(fraction * (len(_BARS) - 1))]
