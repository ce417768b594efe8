"""Keeps the per-poll totals up as nodes and jobs change, so that a poll costs only what changed."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from monster.parse.capacity import other_in_sinfo
from monster.records import CAUSES, Capacity, CapacityTotal, Node, QueueTotal, Resource, Run

# All the fields after the partition, the resource and the GPU model.
_AMOUNTS = CapacityTotal.__struct_fields__[3:]
_INT8_MAX = 2**63 - 1


class CapacityTotals:
    def __init__(self) -> None:
        self._sums: defaultdict[tuple[str | None, Resource, str | None], Counter[str]] = defaultdict(Counter)

    def add(self, node: Node, capacity: Capacity, sign: int = 1) -> None:
        """Adds a node to each of its partitions and to the cluster or, with a sign of -1, takes it out."""
        in_service = capacity.spare_class in ("idle", "unallocatable")
        # What Slurm keeps for the system shares the fate of a node that is out of service.
        system_class = "unallocatable" if in_service else capacity.spare_class
        other = other_in_sinfo(node.state)
        scopes = (None, *node.config.partitions)
        for resource, model, configured, held, spare in _resources(node, capacity):
            if configured is None:
                for scope in scopes:
                    self._sums[scope, resource, model].update(nodes=sign, unknown_nodes=sign)
                continue
            allocated = min(held, configured)
            reserved = capacity.reserved_cpus if resource == "cpu" else 0
            shared = capacity.overallocated_cpus if resource == "cpu" else 0
            for scope in scopes:
                sums = self._sums[scope, resource, model]
                sums["nodes"] += sign
                sums["allocated"] += sign * allocated
                sums["overallocated"] += sign * (held - allocated + shared)
                sums[capacity.spare_class] += sign * spare
                sums["reserved"] += sign * reserved
                sums[system_class] += sign * (configured - allocated - reserved - spare)
                if capacity.cause:
                    sums[CAUSES[capacity.cause]] += sign * spare
                if other:
                    sums["sinfo_other"] += sign * (configured - allocated)

    def rows(self) -> tuple[CapacityTotal, ...]:
        """Gives the totals. A resource has none where some node's amount of it is unknown."""
        for key in [key for key, sums in self._sums.items() if not sums["nodes"]]:
            del self._sums[key]
        return tuple(
            CapacityTotal(*key, *(sums[name] for name in _AMOUNTS))
            for key, sums in self._sums.items()
            if not sums["unknown_nodes"]
        )


def _resources(node: Node, capacity: Capacity) -> Iterator[tuple[Resource, str | None, int | None, int, int]]:
    """Gives each resource with its GPU model, and how much is configured, held and spare."""
    config = node.config
    busy = 1 if capacity.allocated_cpus or capacity.allocated_memory_mib else 0
    yield "node", None, 1, busy, 1 - busy
    yield "cpu", None, config.cpus, capacity.allocated_cpus, capacity.spare_cpus
    yield "memory", None, config.memory_mib, capacity.allocated_memory_mib, capacity.spare_memory_mib
    for model, configured, held, spare in zip(
        config.gpu_models, config.gpu_counts, capacity.allocated_gpus, capacity.spare_gpus, strict=True
    ):
        yield "gpu", model or None, configured, held, spare


class QueueTotals:
    def __init__(self) -> None:
        # By partition, state and reason: the jobs, CPUs, MiB and GPUs.
        self._sums: defaultdict[tuple[str | None, str, str | None], list[int]] = defaultdict(lambda: [0] * 4)

    def add(self, run: Run, sign: int = 1) -> None:
        """Adds a job to each of its partitions and to the cluster or, with a sign of -1, takes it out."""
        if run.end_time is not None:
            return
        tasks = sign * (run.array_task_count or 1)
        cpus = 0 if run.state == "SUSPENDED" else run.cpus or 0
        partitions = dict.fromkeys(run.partition.split(",")) if run.partition else ()
        for scope in (None, *partitions):
            sums = self._sums[scope, run.state, run.reason]
            sums[0] += tasks
            sums[1] += tasks * cpus
            sums[2] += tasks * (run.memory_mib or 0)
            sums[3] += tasks * (run.gpus or 0)

    def rows(self) -> tuple[QueueTotal, ...]:
        for key in [key for key, sums in self._sums.items() if not sums[0]]:
            del self._sums[key]
        return tuple(
            QueueTotal(*key, *(min(amount, _INT8_MAX) for amount in sums)) for key, sums in self._sums.items()
        )
