"""Answers `monster util`: every node, CPU, MiB and GPU in exactly one class."""

from collections import Counter, defaultdict
from typing import Any

from monster.answers.cluster_state import ClusterState, JobsNeed, MemberNodes
from monster.answers.names import natural_key
from monster.answers.rows import ResultSet, percent, sum_of_all
from monster.records import CAUSES, CLASSES, Capacity, Node

# Memory is shown first, since it is the usual cause.
_CAUSES = (CAUSES["memory"], *(name for cause, name in CAUSES.items() if cause != "memory"))
_OUT_OF_USE = ("reserved", "maintenance", "powered_down", "down")
_SUMMED = ("allocated", "idle", "unallocatable", *_CAUSES, *_OUT_OF_USE, "overallocated")
_PERCENTAGES = ("percent_unallocatable", "percent_allocated_or_unallocatable")
# A row has a field for each of the records' classes and causes, so it is a plain dict.
_Amounts = dict[str, Any]
FIELDS = (
    *("resource", "allocated", "mixed", "idle", "unallocatable", *_CAUSES, "kept_for_system", *_OUT_OF_USE),
    *("eligible", "configured", "overallocated", *_PERCENTAGES, "lacking_cpus_or_held_exclusively"),
)
# The fields that mean nothing for whole nodes.
NOT_OF_NODES = (
    *("unallocatable", *_CAUSES, "lacking_cpus_or_held_exclusively", "kept_for_system"),
    *("overallocated", *_PERCENTAGES),
)
_NAMES = {"node": "nodes", "cpu": "cpus", "memory": "memory_mib", "gpu": "gpus"}
UNTYPED_GPUS = "untyped"


def jobs_needed_for_utilization(
    cluster: ClusterState, partitions: list[str] | None, *, exact: bool
) -> JobsNeed:
    members = cluster.members(partitions)
    if exact or cluster.uses_reserved_cores(members) or cluster.allows_oversubscription(members):
        return JobsNeed.REQUIRED
    return JobsNeed.IF_QUICK if _is_busy(members) else JobsNeed.NONE


def utilization_rows(cluster: ClusterState, partitions: list[str] | None) -> ResultSet:
    """Returns a row for each resource, and then one for each GPU model, named `gpus:MODEL`."""
    members = cluster.members(partitions)
    sums: dict[str, Counter[str]] = {name: Counter() for name in _NAMES.values()}
    models: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for total in cluster.totals(partitions):
        amounts = {name: getattr(total, name) for name in _SUMMED}
        sums[_NAMES[total.resource]].update(amounts)
        if total.resource == "gpu":
            models[f"gpus:{total.gpu_model or UNTYPED_GPUS}"].update(amounts)
    sums |= {name: models[name] for name in sorted(models, key=natural_key)}
    rows = {name: _row(name, amounts) for name, amounts in sums.items()}
    if cluster.lacks_jobs and _is_busy(members):
        _blank_what_only_jobs_tell(rows)
    if members and not sums["memory_mib"]:
        # There is no total, since some node's memory is unknown.
        rows["memory_mib"] = dict.fromkeys(FIELDS) | {"resource": "memory_mib"}
    # A node is not partly unallocatable: it is mixed.
    busy = rows["nodes"]["allocated"]
    mixed_nodes = [node for node, capacity in members if _is_mixed(node, capacity)]
    mixed = min(len(mixed_nodes), busy)
    rows["nodes"] |= dict.fromkeys(NOT_OF_NODES) | {"allocated": busy - mixed, "mixed": mixed}
    return ResultSet(FIELDS, list(rows.values()))


def add_clusters(rows: ResultSet) -> ResultSet:
    """Adds up several clusters' rows by resource. A sum is unknown if any cluster's part is."""
    by_resource = defaultdict(list)
    for row in rows.rows:
        by_resource[row["resource"]].append(row)
    totals = []
    for resource, own in by_resource.items():
        sums: _Amounts = {field: sum_of_all(own, field) for field in FIELDS[1:]}
        totals.append(sums | _percentages(sums) | {"resource": resource})
    return ResultSet(FIELDS, totals)


def _is_busy(members: MemberNodes) -> bool:
    return any(capacity.allocated_cpus for _, capacity in members)


def _is_mixed(node: Node, capacity: Capacity) -> bool:
    busy = capacity.allocated_cpus or capacity.allocated_memory_mib
    free = capacity.spare_cpus + capacity.reserved_cpus
    return bool(busy and free and node.state.state != "ALLOCATED")


def _blank_what_only_jobs_tell(rows: dict[str, _Amounts]) -> None:
    # Slurm counts a shared core once.
    rows["cpus"]["overallocated"] = None
    for row in rows.values():
        # A job with --exclusive takes every CPU, so its node looks like any other full one.
        if row["lacking_cpus"]:
            row |= {"lacking_cpus": None, "held_exclusively": None}


def _row(resource: str, sums: Counter[str]) -> _Amounts:
    configured = sum(sums[name] for name in CLASSES)
    eligible = configured - sums["down"]
    amounts: _Amounts = {name: sums[name] for name in _SUMMED} | {
        "resource": resource,
        "mixed": None,
        "kept_for_system": sums["unallocatable"] - sum(sums[name] for name in _CAUSES),
        "lacking_cpus_or_held_exclusively": sums["lacking_cpus"] + sums["held_exclusively"],
        "eligible": eligible,
        "configured": configured,
    }
    return amounts | _percentages(amounts)


def _percentages(amounts: _Amounts) -> _Amounts:
    unallocatable, eligible = amounts["unallocatable"], amounts["eligible"]
    taken = None if unallocatable is None else amounts["allocated"] + unallocatable
    return {
        "percent_unallocatable": percent(unallocatable, eligible),
        "percent_allocated_or_unallocatable": percent(taken, eligible),
    }
