"""Nodes by state, and each node's CPUs and memory, as sinfo gives them."""

import functools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from monster.metrics.capacity import has_totals
from monster.metrics.family import Family, gauge
from monster.parse.capacity import other_in_sinfo
from monster.records import Snapshot

# Dashboards add these up, so every node is in exactly one. Each has the start of sinfo's word, and a meaning.
_GROUPS = {
    "alloc": ("alloc", "wholly allocated"),
    "comp": ("comp", "completing"),
    "down": ("down", "down"),
    "drain": ("drain", "drained or draining"),
    "err": ("err", "in error"),
    "fail": ("fail", "failed or failing"),
    "idle": ("idle", "idle, powered down included"),
    "maint": ("maint", "in maintenance"),
    "mix": ("mix", "partly allocated"),
    "resv": ("reserved", "reserved"),
}
# These give a word for which there is no group.
_UNGROUPED_FLAGS = frozenset({"INVALID_REG", "REBOOT_ISSUED", "REBOOT_REQUESTED", "PLANNED", "BLOCKED"})
# sinfo shows the first that applies.
_MARKS = {
    "MAINTENANCE": "$",
    "REBOOT_ISSUED": "^",
    "REBOOT_REQUESTED": "@",
    "POWERING_UP": "#",
    "POWERING_DOWN": "%",
    "POWERED_DOWN": "~",
    "POWER_DOWN": "!",
    "NOT_RESPONDING": "*",
}
# The fields of _NodeFigures.
_PER_NODE = {
    "cpu_alloc": "Allocated CPUs.",
    "cpu_idle": "Idle CPUs.",
    "cpu_other": "Unallocated CPUs of a node that is down or drained.",
    "cpu_total": "Configured CPUs.",
    "mem_alloc": "Allocated memory, in MiB.",
    "mem_total": "Configured memory, in MiB.",
}


class _NodeFigures(NamedTuple):
    cpu_alloc: int
    cpu_idle: int
    cpu_other: int
    cpu_total: int
    mem_alloc: int | None
    mem_total: int | None


def node_families(snapshot: Snapshot) -> Iterator[Family]:
    if snapshot.nodes is None or snapshot.capacities is None:
        return
    groups: Counter[str] = Counter()
    by_labels: dict[tuple[str, ...], _NodeFigures] = {}
    for name, node in snapshot.nodes.items():
        state, capacity = node.state, snapshot.capacities[name]
        groups[state_group(state.state, state.flags)] += 1
        free = max(node.config.cpus - capacity.allocated_cpus, 0)
        other = free if other_in_sinfo(state) else 0
        by_labels[name, sinfo_state(state.state, state.flags)] = _NodeFigures(
            cpu_alloc=capacity.allocated_cpus,
            cpu_idle=free - other,
            cpu_other=other,
            cpu_total=node.config.cpus,
            mem_alloc=capacity.allocated_memory_mib,
            mem_total=node.config.memory_mib,
        )
    if has_totals(snapshot):
        for group, (_, meaning) in _GROUPS.items():
            yield gauge(f"slurm_nodes_{group}", f"Nodes that are {meaning}.", groups[group])
    for field, meaning in _PER_NODE.items():
        series = {labels: getattr(figures, field) for labels, figures in by_labels.items()}
        yield Family(f"slurm_node_{field}", meaning, ("node", "status"), series)


@functools.lru_cache(1024)
def state_group(base: str, flags: tuple[str, ...]) -> str:
    """Finds the one of the slurm_nodes_ metrics that counts a node in this state."""
    for kept in (flags, tuple(flag for flag in flags if flag not in _UNGROUPED_FLAGS)):
        word = sinfo_state(base, kept)
        for group, (start, _) in _GROUPS.items():
            if word.startswith(start):
                return group
    return "down"


@functools.lru_cache(1024)
def sinfo_state(base: str, flags: tuple[str, ...]) -> str:
    """Gives the word that `sinfo -o%T` prints for a node."""
    mark = next((mark for flag, mark in _MARKS.items() if flag in flags), "")
    no_response_mark = "*" if "NOT_RESPONDING" in flags else ""
    allocated, completing = base in ("ALLOCATED", "MIXED"), "COMPLETING" in flags
    if "INVALID_REG" in flags:
        return "inval"
    if "MAINTENANCE" in flags and not (allocated or base == "DOWN" or "DRAIN" in flags):
        return "maint" + no_response_mark
    if ("REBOOT_ISSUED" in flags or "REBOOT_REQUESTED" in flags) and not allocated:
        return "reboot" + ("^" if "REBOOT_ISSUED" in flags else no_response_mark)
    if "DRAIN" in flags:
        return ("draining" if allocated or completing else "drained") + mark
    if "FAIL" in flags:
        return ("failing" if allocated or completing else "fail") + no_response_mark
    if completing and base != "DOWN":
        return f"allocated{mark or '+'}" if base == "ALLOCATED" else f"completing{mark}"
    if base == "IDLE" and not mark:
        return next((flag for flag in ("RESERVED", "BLOCKED", "PLANNED") if flag in flags), base).lower()
    if base == "MIXED" and not mark and "PLANNED" in flags:
        return "mixed-"
    return base.lower() + (no_response_mark if base == "UNKNOWN" else mark)
