"""Works out how much of a node is allocated, and what the rest is good for."""

from collections.abc import Sequence

from monster.records import Capacity, CapacityClass, Cause, Node, NodeConfig, NodeState, Partition
from monster.settings import CapacitySettings

_FAULTS = frozenset({"DRAIN", "FAIL", "INVALID_REG", "NOT_RESPONDING"})
_FAULTY_STATES = frozenset({"DOWN", "ERROR", "UNKNOWN"})


def node_capacity(node: Node, partitions: Sequence[Partition], settings: CapacitySettings) -> Capacity:
    """Splits a node into allocated and spare, and classifies the spare. `partitions` are its own."""
    config, use = node.config, node.use
    cpus, memory = max(use.cpus or 0, 0), max(use.memory_mib or 0, 0)
    spare_cpus = spare_cpus_of(config, cpus)
    spare_memory = spare_memory_of(config, memory)
    spare_gpus = tuple(have - held for have, held in zip(config.gpu_counts, use.gpu_counts, strict=True))
    spare_class = unavailability(node.state)
    reserved_cpus = 0
    if spare_class == "reserved" and use.reserved_cpus is not None and use.reserved_cpus < spare_cpus:
        spare_class, reserved_cpus = None, use.reserved_cpus
    cause: Cause | None = None
    if spare_class is None and (cpus or memory):
        cause = _why_unallocatable(node, partitions, settings, spare_cpus, spare_memory, spare_gpus)
    return Capacity(
        allocated_cpus=cpus,
        allocated_memory_mib=memory,
        allocated_gpus=use.gpu_counts,
        allocated_shards=use.shards or 0,
        reserved_cpus=reserved_cpus,
        spare_cpus=spare_cpus - reserved_cpus,
        spare_memory_mib=spare_memory,
        spare_gpus=spare_gpus,
        spare_class=spare_class or ("unallocatable" if cause else "idle"),
        cause=cause,
        overallocated_cpus=use.overallocated_cpus,
    )


def _why_unallocatable(
    node: Node,
    partitions: Sequence[Partition],
    settings: CapacitySettings,
    spare_cpus: int,
    spare_memory: int,
    spare_gpus: Sequence[int],
) -> Cause | None:
    """Gives the reason why no job can use the rest of a busy node, if there is one."""
    config, use = node.config, node.use
    full = not spare_cpus or node.state.state == "ALLOCATED"
    if use.exclusive or (full and partitions and all(partition.exclusive for partition in partitions)):
        return "exclusive"
    # Where memory is not scheduled, none is ever allocated.
    if spare_cpus and (use.memory_mib or 0) > 0 and config.memory_mib:
        wanted = settings.memory_factor * _default_memory_per_cpu(config, partitions, settings)
        if not spare_memory or spare_memory < wanted:
            return "memory"
    if full:
        return "cpus"
    return "gpus" if is_blocked_by_gpus(config, spare_gpus, settings) else None


def spare_cpus_of(config: NodeConfig, allocated: int) -> int:
    return max(config.cpus - config.system_cpus - allocated, 0)


def spare_memory_of(config: NodeConfig, allocated_mib: int) -> int:
    return max((config.memory_mib or 0) - config.system_memory_mib - allocated_mib, 0)


def is_blocked_by_gpus(config: NodeConfig, spare_gpus: Sequence[int], settings: CapacitySettings) -> bool:
    """Whether the site counts the rest of this node as lost, because all its GPUs are taken."""
    return settings.full_gpus_block_node and config.gpus > 0 and not any(spare_gpus)


def unavailability(state: NodeState) -> CapacityClass | None:
    """Why the node takes no ordinary job, if it takes none."""
    flags = set(state.flags)
    if "MAINTENANCE" in flags:
        return "maintenance"
    if "POWERING_UP" in flags:
        # Silence is normal while a node boots.
        flags.discard("NOT_RESPONDING")
    # Power saving can leave a node DOWN. Only one that also fails to answer did not resume.
    if (
        state.state == "FUTURE"
        or "POWERING_DOWN" in flags
        or ("POWERED_DOWN" in flags and not flags & _FAULTS)
    ):
        return "powered_down"
    if state.state in _FAULTY_STATES or flags & _FAULTS:
        return "down"
    return "reserved" if "RESERVED" in flags else None


def other_in_sinfo(state: NodeState) -> bool:
    """Whether sinfo calls the node's unallocated CPUs "other" and not "idle"."""
    return state.state == "DOWN" or "DRAIN" in state.flags


def _default_memory_per_cpu(
    config: NodeConfig, partitions: Sequence[Partition], settings: CapacitySettings
) -> float:
    defaults = (
        partition.default_memory_per_cpu_mib
        or (partition.default_memory_per_node_mib or 0) / max(config.cpus, 1)
        or settings.default_memory_per_cpu_mib
        for partition in partitions
    )
    return min(filter(None, defaults), default=settings.default_memory_per_cpu_mib or 0)
