"""`monster util`: every node, CPU, MiB and GPU in exactly one class."""

from collections import Counter, defaultdict

from monster.parse.totals import CapacityTotals
from monster.records import CLASSES
from monster.status.nodes import Members
from monster.status.rows import Row, Rows, natural, percent

_CAUSES = ("lacking_memory", "lacking_cpus", "lacking_gpus", "held_exclusively")
_OUT_OF_USE = ("reserved", "maintenance", "powered_down", "down")
_SUMMED = ("allocated", "idle", "unallocatable", *_CAUSES, *_OUT_OF_USE, "overallocated")
FIELDS = (
    *("resource", "allocated", "mixed", "idle", "unallocatable", *_CAUSES, "kept_for_system", *_OUT_OF_USE),
    *(
        "eligible",
        "configured",
        "overallocated",
        "percent_unallocatable",
        "percent_allocated_or_unallocatable",
    ),
)
_NAMES = {"node": "nodes", "cpu": "cpus", "memory": "memory_mib", "gpu": "gpus"}
UNTYPED_GPUS = "untyped"


def utilization_rows(members: Members) -> Rows:
    """One for each resource, and then one for each GPU model, as `gpus:MODEL`."""
    totals, mixed = CapacityTotals(), 0
    for node, capacity in members:
        totals.add(node, capacity)
        busy = capacity.allocated_cpus or capacity.allocated_memory_mib
        free = capacity.spare_cpus + capacity.reserved_cpus
        mixed += bool(busy and free and node.state.state != "ALLOCATED")
    sums: dict[str, Counter[str]] = {name: Counter() for name in _NAMES.values()}
    models: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for total in totals.rows():
        if total.partition is None:
            amounts = {name: getattr(total, name) for name in _SUMMED}
            sums[_NAMES[total.resource]].update(amounts)
            if total.resource == "gpu":
                models[f"gpus:{total.gpu_model or UNTYPED_GPUS}"].update(amounts)
    sums |= {name: models[name] for name in sorted(models, key=natural)}
    rows = [_row(name, amounts) for name, amounts in sums.items()]
    # A node is not partly unallocatable: it is mixed.
    parts = ("unallocatable", *_CAUSES, "kept_for_system", *FIELDS[-3:])
    rows[0] |= dict.fromkeys(parts) | {"allocated": rows[0]["allocated"] - mixed, "mixed": mixed}
    return Rows(FIELDS, rows)


def _row(resource: str, sums: Counter[str]) -> Row:
    configured = sum(sums[name] for name in CLASSES)
    eligible = configured - sums["down"]
    return {name: sums[name] for name in _SUMMED} | {
        "resource": resource,
        "mixed": None,
        "kept_for_system": sums["unallocatable"] - sum(sums[name] for name in _CAUSES),
        "eligible": eligible,
        "configured": configured,
        "percent_unallocatable": percent(sums["unallocatable"], eligible),
        "percent_allocated_or_unallocatable": percent(sums["allocated"] + sums["unallocatable"], eligible),
    }
