"""The metrics of a poll's capacity totals: as sinfo adds them up, and by class and cause."""

from collections.abc import Iterator, Sequence

from monster.metrics.family import Family, gauge
from monster.records import CAUSES, CLASSES, UNTYPED, CapacityTotal, Snapshot

# By resource: the end of the metric's name, what it counts, and the factor from the totals' unit to its own.
_RESOURCES = {
    "node": ("nodes", "Nodes", 1),
    "cpu": ("cpus", "CPUs", 1),
    "memory": ("memory_bytes", "Bytes of memory", 2**20),
    "gpu": ("gpus", "GPUs", 1),
}
# In sinfo's order: the end of the cluster's metric, the end of the partitions', and their meaning.
_SINFO_CPUS = (
    ("alloc", "allocated", "Allocated CPUs"),
    ("idle", "idle", "Idle CPUs"),
    ("other", "other", "Unallocated CPUs of nodes that are down or drained"),
    ("total", "total", "Configured CPUs"),
)


def capacity_families(snapshot: Snapshot) -> Iterator[Family]:
    if not has_totals(snapshot):
        return
    yield from _sinfo_cpus(snapshot)
    of_cluster = [total for total in snapshot.capacity_totals if total.partition is None]
    of_partitions = [total for total in snapshot.capacity_totals if total.partition is not None]
    yield from _gpus([total for total in of_cluster if total.resource == "gpu"])
    yield from _by_class_and_cause("slurm", (), of_cluster)
    yield from _by_class_and_cause("slurm_partition", ("partition",), of_partitions)
    yield from _overallocated(snapshot)


def has_totals(snapshot: Snapshot) -> bool:
    """Says whether sums over all nodes are known. They are not while one has never been readable."""
    return snapshot.capacities is not None and (bool(snapshot.capacity_totals) or not snapshot.capacities)


def partition_names(snapshot: Snapshot) -> set[str]:
    """Names the partitions, even those without nodes, and even if /partitions was not read."""
    named = {total.partition for total in snapshot.capacity_totals if total.partition}
    return named.union(snapshot.partitions or ())


def _sinfo_cpus(snapshot: Snapshot) -> Iterator[Family]:
    by_partition = dict.fromkeys((None, *partition_names(snapshot)), (0, 0, 0, 0))
    for each in snapshot.capacity_totals:
        if each.resource == "cpu":
            by_partition[each.partition] = each.as_sinfo()
    for column, (cluster_suffix, partition_suffix, meaning) in enumerate(_SINFO_CPUS):
        yield gauge(f"slurm_cpus_{cluster_suffix}", f"{meaning}.", by_partition[None][column])
        yield Family(
            f"slurm_partition_cpus_{partition_suffix}",
            f"{meaning}. A node counts in each of its partitions.",
            ("partition",),
            {(name,): amounts[column] for name, amounts in by_partition.items() if name},
        )


def _gpus(models: Sequence[CapacityTotal]) -> Iterator[Family]:
    allocated, total = sum(each.allocated for each in models), sum(each.configured for each in models)
    free = sum(each.idle + each.unallocatable for each in models)
    yield gauge("slurm_gpus_alloc", "GPUs that jobs hold.", allocated)
    yield gauge("slurm_gpus_idle", "Free GPUs on nodes that are in service.", free)
    yield gauge("slurm_gpus_total", "Configured GPUs.", total)
    yield gauge("slurm_gpus_utilization", "Allocated GPUs as a fraction of all.", allocated / (total or 1))


def _by_class_and_cause(
    prefix: str, scope_labels: tuple[str, ...], totals: Sequence[CapacityTotal]
) -> Iterator[Family]:
    for resource, (name, what, scale) in _RESOURCES.items():
        labels = (*scope_labels, "model") if resource == "gpu" else scope_labels
        classes: dict[tuple[str, ...], int] = {}
        causes: dict[tuple[str, ...], int] = {}
        for total in (each for each in totals if each.resource == resource):
            label_values = {"partition": total.partition or "", "model": total.gpu_model or UNTYPED}
            key = tuple(label_values[label] for label in labels)
            classes |= {(*key, each): scale * getattr(total, each) for each in CLASSES}
            causes |= {(*key, each): scale * amount for each, amount in _causes(total).items()}
        meaning = f"{what} by class. The classes add up to what is configured."
        yield Family(f"{prefix}_capacity_{name}", meaning, (*labels, "class"), classes)
        if resource != "node":
            meaning = f"{what} that no job holds and none can get, by cause."
            yield Family(f"{prefix}_unallocatable_{name}", meaning, (*labels, "cause"), causes)


def _overallocated(snapshot: Snapshot) -> Iterator[Family]:
    # Only the jobs tell that they share CPUs.
    resources = ("memory",) if snapshot.jobs is None else ("cpu", "memory")
    for resource in resources:
        name, what, scale = _RESOURCES[resource]
        amounts = {
            total.partition: scale * total.overallocated
            for total in snapshot.capacity_totals
            if total.resource == resource
        }
        meaning = f"{what} that jobs hold on top of the allocated class, as under OverSubscribe."
        yield gauge(f"slurm_overallocated_{name}", meaning, amounts.get(None))
        by_partition: dict[tuple[str, ...], int] = {
            (partition,): amount for partition, amount in amounts.items() if partition
        }
        yield Family(f"slurm_partition_overallocated_{name}", meaning, ("partition",), by_partition)


def _causes(total: CapacityTotal) -> dict[str, int]:
    causes: dict[str, int] = {cause: getattr(total, name) for cause, name in CAUSES.items()}
    return causes | {"system": total.unallocatable - sum(causes.values())}
