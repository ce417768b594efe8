"""How `monster nodes`, `util` and `partitions` look."""

from collections.abc import Callable
from typing import Any

from monster.answers.rows import Rows
from monster.answers.utilization import NOT_OF_NODES
from monster.cli import cells
from monster.cli.cells import memory, number, show_load, show_memory, show_percent
from monster.cli.layout import UNKNOWN, Cell, Column, Row
from monster.cli.output import Output, note
from monster.cli.times import show_duration


def _gpu(title: str, key: str, rank: int, brief: str, show: Callable[[Any], str] = str) -> Column:
    return Column(title, lambda row: show(row[key]) if row["gpus_total"] else "N/A", True, rank, brief)


# sstate's titles.
_AMOUNTS = (
    number("AllocCPU", "cpus_allocated", rank=3, brief="CPU\nalloc"),
    number("AvailCPU", "cpus_available", brief="CPU\navail"),
    number("TotalCPU", "cpus_total", rank=1, brief="CPU\ntotal"),
    number("PercentUsedCPU", "cpus_percent", show_percent, 8, "CPU\nused"),
    number("CPULoad", "cpu_load", show_load, 5, "CPU\nload"),
    memory("AllocMem", "memory_mib_allocated", 7, "Memory\nalloc"),
    memory("AvailMem", "memory_mib_available", 1, "Memory\navail"),
    memory("TotalMem", "memory_mib_total", 4, "Memory\ntotal"),
    number("PercentUsedMem", "memory_percent", show_percent, 9, "Mem\nused"),
    _gpu("AllocGPU", "gpus_allocated", 6, "GPU\nalloc"),
    _gpu("AvailGPU", "gpus_available", 1, "GPU\navail"),
    _gpu("TotalGPU", "gpus_total", 2, "GPU\ntotal"),
    _gpu("PercentUsedGPU", "gpus_percent", 10, "GPU\nused", show_percent),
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


def print_outages(output: Output, rows: Rows) -> None:
    columns = (
        cells.name("Node", "node"),
        cells.state(),
        cells.time("Since", "since", output.zone, 3),
        Column("For", _outage_age, right=True),
        cells.name("Set by", "reason_user", 2),
        cells.text("Reason", "reason"),
    )
    if output.for_people and not rows.rows:
        print("No node is out of service.")
        return
    output.rows(rows, columns)
    if output.for_people:
        for accuracy in sorted({row["accuracy"] for row in rows.rows} & _AGE_NOTES.keys()):
            note(_AGE_NOTES[accuracy])


def _outage_age(row: Row) -> str:
    return UNKNOWN if row["seconds"] is None else _AGE_MARKS[row["accuracy"]] + show_duration(row["seconds"])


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
    Column("GPUs (alloc/idle/other/total)", _models, rank=1, brief_title="GPUs\nA/I/O/T", elastic=True),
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
    Column("Model", lambda row: row["resource"].removeprefix("gpus:"), elastic=True),
    number("Allocated", "allocated", brief="Alloc"),
    number("Idle", "idle"),
    number("Unallocatable", "unallocatable", brief="Unalloc"),
    number("Reserved", "reserved", rank=2, brief="Resv"),
    number("Maintenance", "maintenance", rank=3, brief="Maint"),
    number("Powered down", "powered_down", rank=4, brief="Off"),
    number("Down", "down", rank=1),
    number("Configured", "configured", brief="Total"),
)


def print_utilization(output: Output, rows: Rows) -> None:
    """A column for each resource, and then a row for each GPU model."""
    by_resource = {row["resource"]: row for row in rows.rows}

    def amount(resource: str) -> Cell:
        def cell(line: Row) -> str:
            if line["key"] in (NOT_OF_NODES if resource == "nodes" else ("mixed",)):
                return ""
            if (found := by_resource[resource][line["key"]]) is None:
                # A percentage of nothing is not unknown.
                return "" if by_resource[resource]["eligible"] == 0 else UNKNOWN
            if line["key"].startswith("percent"):
                return show_percent(found)
            return show_memory(found) if resource == "memory_mib" else str(found)

        return cell

    columns = [Column("", cells.value("label"), elastic=True)]
    columns += [Column(title, amount(resource), right=True) for resource, title in _RESOURCES.items()]
    unused = _unused_lines(list(by_resource.values()))
    lines = [{"key": key, "label": label} for key, label in _CLASSES.items() if key not in unused]
    output.rows(Rows((), lines), columns)
    models = [row for resource, row in by_resource.items() if resource not in _RESOURCES]
    output.section("GPUs by model", Rows((), models), _GPU_MODELS)
    if any(row["overallocated"] for row in by_resource.values()):
        note(_OVERALLOCATED)


def _unused_lines(rows: list[Row]) -> set[str]:
    # Without the jobs, only the sum of these two causes is known.
    if any(row["lacking_cpus"] is None and row["lacking_cpus_or_held_exclusively"] for row in rows):
        unused = {"lacking_cpus", "held_exclusively"}
    else:
        unused = {"lacking_cpus_or_held_exclusively"}
    # Only a site that sets capacity.full_gpus_block_node has this cause.
    return unused if any(row["lacking_gpus"] for row in rows) else unused | {"lacking_gpus"}
