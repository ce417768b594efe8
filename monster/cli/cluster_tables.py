"""Prints `monster nodes`, `util` and `partitions` for people."""

from collections.abc import Callable
from functools import partial
from typing import Any

from monster.answers.rows import ResultSet, Row
from monster.answers.utilization import NOT_OF_NODES, add_clusters
from monster.cli import cells
from monster.cli.cells import format_load, format_memory, format_percent, memory, number
from monster.cli.layout import UNKNOWN, TableColumn, print_title
from monster.cli.output import Output, note
from monster.cli.times import format_duration


def _gpu(title: str, key: str, rank: int, brief: str, show: Callable[[Any], str] = str) -> TableColumn:
    def cell(row: Row) -> str:
        return show(row[key]) if row["gpus_total"] else "N/A"

    return TableColumn(title, cell, right=True, rank=rank, brief_title=brief)


# sstate's titles.
_AMOUNTS = (
    number("AllocCPU", "cpus_allocated", rank=3, brief="CPU\nalloc"),
    number("AvailCPU", "cpus_available", brief="CPU\navail"),
    number("TotalCPU", "cpus_total", rank=1, brief="CPU\ntotal"),
    number("PercentUsedCPU", "cpus_percent", format_percent, rank=8, brief="CPU\nused"),
    number("CPULoad", "cpu_load", format_load, rank=5, brief="CPU\nload"),
    memory("AllocMem", "memory_mib_allocated", rank=7, brief="Memory\nalloc"),
    memory("AvailMem", "memory_mib_available", rank=1, brief="Memory\navail"),
    memory("TotalMem", "memory_mib_total", rank=4, brief="Memory\ntotal"),
    number("PercentUsedMem", "memory_percent", format_percent, rank=9, brief="Mem\nused"),
    _gpu("AllocGPU", "gpus_allocated", rank=6, brief="GPU\nalloc"),
    _gpu("AvailGPU", "gpus_available", rank=1, brief="GPU\navail"),
    _gpu("TotalGPU", "gpus_total", rank=2, brief="GPU\ntotal"),
    _gpu("PercentUsedGPU", "gpus_percent", rank=10, brief="GPU\nused", show=format_percent),
)
NODES = (cells.name("Node", "node"), *_AMOUNTS, cells.state("NodeState"))
NODE_TOTALS = (number("Nodes", "nodes"), *_AMOUNTS)
REASON_COSTS = (
    number("Node-hours", "node_hours", "{:.1f}".format),
    number("Nodes", "nodes"),
    cells.text("Reason", "reason"),
)
_AGE_MARKS = {"exact": "", "estimated": "~", "at_least": ">="}
_AGE_NOTES = {
    "estimated": "~ The outage began or changed in a gap of the polls.",
    "at_least": ">= No stored poll shows the outage begin. It is dated by its earliest known reason.",
}


def print_outages(output: Output, rows: ResultSet) -> None:
    columns = (
        cells.name("Node", "node"),
        cells.state(),
        cells.time("Since", "since", output.zone, rank=3),
        TableColumn("For", _outage_age, right=True),
        cells.name("Set by", "reason_user", rank=2),
        cells.text("Reason", "reason"),
    )
    if output.for_people and not rows.rows:
        print("No node is out of service.")
        return
    output.print_rows(rows, cells.led_by_cluster(rows.fields, columns))
    if output.for_people:
        for accuracy in sorted({row["accuracy"] for row in rows.rows} & _AGE_NOTES.keys()):
            note(_AGE_NOTES[accuracy])


def _outage_age(row: Row) -> str:
    if row["seconds"] is None:
        return UNKNOWN
    return _AGE_MARKS[row["accuracy"]] + format_duration(row["seconds"])


def _models(row: Row) -> str:
    by_model = row["gpus_by_model"].items()
    return ", ".join(f"{model} {'/'.join(map(str, parts.values()))}" for model, parts in by_model)


PARTITIONS = (
    cells.name("Partition", "partition"),
    number("AllocCPU", "cpus_allocated", brief="CPU\nalloc"),
    number("IdleCPU", "cpus_idle", brief="CPU\nidle"),
    number("OtherCPU", "cpus_other", rank=2, brief="CPU\nother"),
    number("TotalCPU", "cpus_total", brief="CPU\ntotal"),
    number("PendingJobs", "jobs_pending", brief="Jobs\npending"),
    TableColumn("GPUs (alloc/idle/other/total)", _models, rank=1, brief_title="GPUs\nA/I/O/T", elastic=True),
)

_CLASSES = {
    "allocated": "Allocated",
    "mixed": "Mixed",
    "idle": "Idle",
    "unallocatable": "Unallocatable",
    "lacking_memory": "  no memory left",
    "lacking_cpus": "  no CPU left",
    "lacking_cpus_or_held_exclusively": "  no CPU left, or held exclusively",
    "lacking_gpus": "  no GPU left",
    "held_exclusively": "  held exclusively",
    "kept_for_system": "  kept for the system",
    "reserved": "Reserved",
    "maintenance": "Maintenance",
    "powered_down": "Powered down",
    "down": "Down",
    "configured": "Configured",
    "eligible": "Eligible",
    "overallocated": "Overallocated",
    "percent_unallocatable": "% unallocatable",
    "percent_allocated_or_unallocatable": "% allocated + unallocatable",
}
_OVERALLOCATED = (
    "Overallocated is what jobs hold on top of Allocated, as under OverSubscribe: "
    "a CPU that three jobs share is allocated once and overallocated twice."
)
_RESOURCES = {"nodes": "Nodes", "cpus": "CPUs", "memory_mib": "Memory", "gpus": "GPUs"}
_GPU_MODELS = (
    TableColumn("Model", lambda row: row["resource"].removeprefix("gpus:"), elastic=True),
    number("Allocated", "allocated", brief="Alloc"),
    number("Idle", "idle"),
    number("Unallocatable", "unallocatable", brief="Unalloc"),
    number("Reserved", "reserved", rank=2, brief="Resv"),
    number("Maintenance", "maintenance", rank=3, brief="Maint"),
    number("Powered down", "powered_down", rank=4, brief="Off"),
    number("Down", "down", rank=1),
    number("Configured", "configured", brief="Total"),
)


def print_utilization(output: Output, rows: ResultSet) -> None:
    """Prints a table with a column for each resource, and then one with a row for each GPU model."""
    by_resource = {row["resource"]: row for row in rows.rows}
    columns = [TableColumn("", cells.value("label"), elastic=True)]
    for resource, title in _RESOURCES.items():
        columns.append(TableColumn(title, partial(_amount, by_resource[resource]), right=True))
    unused = _unused_lines(list(by_resource.values()))
    lines = [{"key": key, "label": label} for key, label in _CLASSES.items() if key not in unused]
    output.print_rows(ResultSet((), lines), columns)
    models = [row for resource, row in by_resource.items() if resource not in _RESOURCES]
    output.print_section("GPUs by model", ResultSet((), models), _GPU_MODELS)
    if any(row["overallocated"] for row in by_resource.values()):
        note(_OVERALLOCATED)


def print_utilization_of_clusters(output: Output, rows: ResultSet) -> None:
    """Prints each cluster's tables, and then those of all together."""
    clusters = dict.fromkeys(row["cluster"] for row in rows.rows)
    for cluster in clusters:
        print_title(cluster)
        print_utilization(output, ResultSet((), [row for row in rows.rows if row["cluster"] == cluster]))
    if len(clusters) > 1:
        print_title("Together")
        print_utilization(output, add_clusters(rows))


def _amount(resource: Row, line: Row) -> str:
    """Formats the field of a resource's row that one line of the table shows."""
    key = line["key"]
    meaningless = NOT_OF_NODES if resource["resource"] == "nodes" else ("mixed",)
    if key in meaningless:
        return ""
    amount = resource[key]
    if amount is None:
        # A percentage of nothing is not unknown.
        return "" if resource["eligible"] == 0 else UNKNOWN
    if key.startswith("percent"):
        return format_percent(amount)
    return format_memory(amount) if resource["resource"] == "memory_mib" else str(amount)


def _unused_lines(rows: list[Row]) -> set[str]:
    # Without the jobs, only the sum of these two causes is known.
    if any(row["lacking_cpus"] is None and row["lacking_cpus_or_held_exclusively"] for row in rows):
        unused = {"lacking_cpus", "held_exclusively"}
    else:
        unused = {"lacking_cpus_or_held_exclusively"}
    # Only a site that sets capacity.full_gpus_block_node has this cause.
    return unused if any(row["lacking_gpus"] for row in rows) else unused | {"lacking_gpus"}
