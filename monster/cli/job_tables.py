"""Prints `monster job` and `monster jobs` for people."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo

from monster.answers.job_story import AFTERMATH
from monster.answers.rows import ResultSet, Row
from monster.cli import cells
from monster.cli.cells import duration, format_fraction, memory, name, number, text, value
from monster.cli.job_energy_tables import energy_columns, energy_lines, print_energy_total, print_power
from monster.cli.layout import TableColumn, print_card
from monster.cli.output import Output
from monster.cli.story_columns import (
    GPUS,
    REMARKS,
    allocation_columns,
    hardware_event_columns,
    job_allocation_columns,
    node_state_columns,
    period_columns,
    print_gaps,
)
from monster.cli.times import format_duration

# The order in which people get the sections.
_SECTIONS = (
    "runs",
    "power",
    "waits",
    "allocations",
    "steps",
    "neighbours",
    "events",
    "hardware",
    "peaks",
    "gaps",
)
# More runs than this are a table, not a card each.
_MOST_CARDS = 6
# By the labels that they have on a card.
_EFFICIENCIES = {
    "CPU": number("CPU eff.", "cpu_efficiency", format_fraction, rank=5, brief="CPU\neff."),
    "memory": number("Memory eff.", "memory_efficiency", format_fraction, rank=6, brief="Mem\neff."),
    "GPU": number("GPU eff.", "gpu_efficiency", format_fraction, rank=8, brief="GPU\neff."),
    "time limit": number("Limit used", "time_limit_use", format_fraction, rank=14, brief="Limit\nused"),
}
_NODE = name("Node", "node")
_PEAKS = (number("Load", "peak_cpu_load", cells.format_load), memory("Memory used", "peak_memory_used_mib"))
_TEMPERATURES = {"Inlet": "peak_inlet_celsius", "CPU": "peak_cpu_celsius", "GPU": "peak_gpu_celsius"}


def job_columns(zone: tzinfo) -> list[TableColumn]:
    return [
        name("Job", "job"),
        name("User", "user_name"),
        name("Account", "account", rank=12),
        TableColumn("Partition", value("partition"), rank=9, elastic=True),
        cells.state(),
        TableColumn("Exit", cells.exit_status, right=True, rank=13),
        cells.time("Submitted", "submit_time", zone, rank=16),
        cells.time("Started", "start_time", zone, rank=1),
        duration("Waited", "wait_seconds", rank=11),
        duration("Elapsed", "elapsed_seconds", rank=2),
        number("CPUs", "cpus", rank=3),
        memory("Memory", "memory_mib", rank=10),
        number("GPUs", "gpus", rank=7),
        memory("MaxRSS", "max_rss_mib", rank=17),
        *_EFFICIENCIES.values(),
        text("Nodes", "node_list", rank=15),
        text("Name", "name", rank=4),
    ]


def print_job(
    output: Output, story: Mapping[str, ResultSet], runs: ResultSet, currency: str, *, has_bmcs: bool
) -> None:
    """Prints the sections that the story has."""
    zone = output.zone
    labels = _label_columns(runs.rows)
    ran = any(run["node_list"] for run in runs.rows)
    for section in sorted(story, key=_SECTIONS.index):
        result = story[section]
        match section:
            case "runs":
                _print_runs(output, result, currency, has_bmcs=has_bmcs)
            case "power":
                print_power(output, result.rows, labels, "No reading is stored." if len(story) == 1 else None)
            case "hardware":
                if_empty = "None is recorded." if (ran and has_bmcs) or len(story) == 1 else None
                columns = [*labels, _NODE, *hardware_event_columns(zone)]
                output.print_section("Hardware warnings and faults on its nodes", result, columns, if_empty)
            case "waits":
                columns = [
                    *labels,
                    *period_columns(zone),
                    duration("For", "seconds"),
                    text("Reason", "reason"),
                ]
                output.print_section("Pending reasons", result, columns)
            case "allocations":
                columns = [*labels, _NODE, name("BMC", "bmc", rank=6), *allocation_columns(zone)]
                output.print_section("Its share of each node", result, columns)
            case "steps":
                output.print_section("Steps", result, [*labels, *_step_columns(zone)])
            case "neighbours":
                if_empty = "None is recorded." if ran else None
                output.print_section("Neighbours", result, [_NODE, *job_allocation_columns(zone)], if_empty)
            case "events":
                title = f"On its nodes, until {AFTERMATH.seconds // 60} minutes after its end"
                if_empty = "Nothing unusual is recorded." if ran else None
                output.print_section(title, result, [_NODE, *node_state_columns(zone)], if_empty)
            case "peaks":
                _print_peaks(output, result, labels)
            case "gaps":
                print_gaps(output, result)


def _label_columns(runs: Sequence[Row]) -> list[TableColumn]:
    """Returns the columns that are needed to tell which of the runs a row belongs to."""
    columns = []
    if len({run["job"] for run in runs}) > 1:
        columns.append(name("Job", "job"))
    if any(run["run"] > 1 for run in runs):
        columns.append(number("Run", "run"))
    return columns


def _step_columns(zone: tzinfo) -> list[TableColumn]:
    return [
        name("Step", "step"),
        text("Name", "name", rank=4),
        cells.state(),
        TableColumn("Exit", cells.exit_status, right=True),
        cells.time("Started", "start_time", zone, rank=6),
        duration("Elapsed", "elapsed_seconds", rank=1),
        number("Tasks", "tasks", rank=3),
        duration("CPU time", "cpu_seconds", rank=2),
        memory("MaxRSS", "max_rss_mib"),
        memory("All tasks' RSS", "total_rss_mib", rank=5),
    ]


def _print_peaks(output: Output, peaks: ResultSet, labels: Sequence[TableColumn]) -> None:
    temperatures = [
        number(title, key, "{:.0f} C".format)
        for title, key in _TEMPERATURES.items()
        if any(row[key] is not None for row in peaks.rows)
    ]
    output.print_section(
        "Peaks of the whole nodes meanwhile", peaks, [*labels, _NODE, *_PEAKS, *temperatures]
    )
    if any(row["celsius_of_whole_hours"] for row in peaks.rows):
        print("Retention has left only hourly temperatures, so a peak may be from just before or after.")


def _print_runs(output: Output, runs: ResultSet, currency: str, *, has_bmcs: bool) -> None:
    zone = output.zone
    if len(runs.rows) > _MOST_CARDS:
        explaining = _explaining_columns(runs.rows, zone)
        output.print_rows(runs, [*job_columns(zone), *explaining, *energy_columns(runs.rows, currency)])
    else:
        for position, run in enumerate(runs.rows):
            if position:
                print()
            print_card(_card(zone, energy_lines(currency, has_bmcs=has_bmcs)), run)
    print_energy_total(runs.rows, currency)


def _card(zone: tzinfo, energy: Sequence[TableColumn]) -> list[TableColumn]:
    return [
        TableColumn("Job", _job_and_run),
        text("Name", "name"),
        name("User", "user_name"),
        text("Account", "account"),
        text("Partition", "partition"),
        text("QOS", "qos"),
        cells.state(),
        text("Reason", "reason"),
        text("Description", "state_description"),
        TableColumn("Cancelled by", _canceller),
        TableColumn("Exit", lambda run: cells.exit_status(run) if run["end_time"] else ""),
        cells.time("Submitted", "submit_time", zone),
        cells.time("Eligible", "eligible_time", zone),
        cells.time("Started", "start_time", zone),
        cells.time("Ended", "end_time", zone),
        duration("Waited", "wait_seconds"),
        duration("Elapsed", "elapsed_seconds"),
        TableColumn("Time limit", value("time_limit_minutes", _format_minutes, unknown="")),
        text("Nodes", "node_list"),
        number("CPUs", "cpus"),
        memory("Memory", "memory_mib"),
        GPUS,
        memory("MaxRSS", "max_rss_mib"),
        TableColumn("Efficiency", _efficiency),
        *energy,
        TableColumn("Details read", lambda run: "" if run["end_time"] else _details_read(zone).cell(run)),
        REMARKS,
    ]


def _explaining_columns(runs: Sequence[Row], zone: tzinfo) -> Iterator[TableColumn]:
    """Gives those columns about a run's state that have something to say of these runs."""
    if any(run["end_time"] is None for run in runs):
        yield _details_read(zone)
    if any(map(_canceller, runs)):
        yield TableColumn("Cancelled by", _canceller, rank=13)
    if any(run["state_description"] for run in runs):
        yield text("Description", "state_description", rank=13)


def _details_read(zone: tzinfo) -> TableColumn:
    return cells.time("Details read", "details_time", zone, rank=5)


def _format_minutes(minutes: int) -> str:
    return format_duration(60 * minutes)


def _canceller(run: Row) -> str:
    if run["cancelled_by_name"]:
        return str(run["cancelled_by_name"])
    return "" if run["cancelled_by"] is None else f"uid {run['cancelled_by']}"


def _job_and_run(run: Row) -> str:
    raw = f" (id {run['job_id']})" if run["job"] != str(run["job_id"]) else ""
    return f"{run['job']}{raw}, run {run['run']}"


def _efficiency(run: Row) -> str:
    labels = [label for label in _EFFICIENCIES if label != "GPU" or run["gpus"]]
    return ", ".join(f"{label} {_EFFICIENCIES[label].cell(run)}" for label in labels)
