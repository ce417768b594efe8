"""Adds to a node what only its jobs tell about its use."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from monster.records import Allocation, Job, Node, NodeConfig
from monster.sources.slurm.gres import parse_ranges


def with_jobs(node: Node, holders: Sequence[Job], reserved_cores: Mapping[str, int] | None) -> Node:
    """Adds exclusive use, the use of reserved cores, oversubscription, and what the node's record lacks."""
    config, use, state = node.config, node.use, node.state
    running = [job for job in holders if job.run.state != "SUSPENDED"]
    # A suspended job keeps its memory and GPUs, but not its CPUs.
    held = [job.allocations[node.name] for job in holders]
    active = [job.allocations[node.name] for job in running]
    # A job that leaves CPUs free, as with --exclusive=mcs, bars others only if the node's own record says so.
    if any(job.run.exclusive for job in running) and _is_full(node, active):
        use = replace(use, exclusive=True)
    if reserved_cores:
        inside = sum(
            job.allocations[node.name].cpus or 0 for job in running if job.run.reservation in reserved_cores
        )
        use = replace(use, reserved_cpus=max(sum(reserved_cores.values()) * config.cpus_per_core - inside, 0))
    if use.shards is None or not use.gpus_known:
        use = replace(use, shards=sum(each.shards or 0 for each in held))
    if not use.is_known:
        use = replace(use, from_jobs=True)
    if use.memory_mib is None:
        use = replace(use, memory_mib=sum(each.memory_mib or 0 for each in held))
    if not use.gpus_known:
        use = replace(use, gpu_counts=_cards_held(config, held), gpus_known=True)
    overallocated = _overallocated_cpus(node, active)
    if use.cpus is None:
        cpus = sum(each.cpus or 0 for each in active) - overallocated
        if state.state == "ALLOCATED" and not held:
            # Its jobs are hidden or began after they were listed, but it is not idle.
            cpus = config.cpus - config.system_cpus
        # v0.0.36 calls a part-full node allocated.
        elif state.state == "ALLOCATED" and 0 < cpus < config.cpus and not use.exclusive:
            state = replace(state, state="MIXED")
        use = replace(use, cpus=cpus)
    if overallocated:
        use = replace(use, overallocated_cpus=overallocated)
    return replace(node, use=use, state=state)


def _is_full(node: Node, allocations: Sequence[Allocation]) -> bool:
    cpus = max(node.use.cpus or 0, sum(each.cpus or 0 for each in allocations))
    return node.state.state == "ALLOCATED" or cpus >= node.config.cpus - node.config.system_cpus


def _overallocated_cpus(node: Node, allocations: Sequence[Allocation]) -> int:
    """The CPUs that running jobs hold beyond the cores that they occupy.

    The cores decide, and not Slurm's count alone, which leaves out a resumed job and one that began after
    /nodes was read. Where the jobs name no cores, only what exceeds the whole node is certain.
    """
    if len(allocations) < 2:
        return 0
    config = node.config
    held = unplaced = 0
    cores: set[int] = set()
    for each in allocations:
        if own := _cores_of(each.cpu_ids, config.threads):
            cores |= own
            held += min(each.cpus or 0, len(own) * config.cpus_per_core)
        else:
            unplaced += each.cpus or 0
    occupied = min(len(cores) * config.cpus_per_core + unplaced, config.cpus)
    return max(held + unplaced - max(occupied, node.use.cpus or 0), 0)


@functools.lru_cache(4096)
def _cores_of(cpu_ids: str | None, threads: int | None) -> frozenset[int]:
    """The cores of these CPUs. Empty if they are unknown, or make no sense, as with a negative index."""
    if not (cpu_ids and threads):
        return frozenset()
    try:
        spans = [range(ids.start // threads, (ids.stop - 1) // threads + 1) for ids in parse_ranges(cpu_ids)]
    except ValueError:
        return frozenset()
    return frozenset().union(*spans)


def _cards_held(config: NodeConfig, allocations: Sequence[Allocation]) -> tuple[int, ...]:
    """Counts by configured model. A card that lends a shard is in use, and counts as the first model."""
    lending = {index for each in allocations if each.shards for index in each.gpu_indexes}
    counts = Counter(dict.fromkeys(config.gpu_models[:1], len(lending)))
    for each in allocations:
        counts.update(dict(zip(each.gpu_models, each.gpu_counts, strict=True)))
    installed = zip(config.gpu_models, config.gpu_counts, strict=True)
    return tuple(min(counts[model], count) for model, count in installed)
