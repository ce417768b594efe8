"""Answers `monster nodes`: what is allocated and what a job could get, node by node."""

from collections.abc import Sequence
from typing import TypedDict

from monster.answers.cluster_state import ClusterState, JobsNeed, MemberNodes
from monster.answers.rows import ResultSet, fields_of, percent, sum_of_all
from monster.parse.capacity import is_blocked_by_gpus, unavailability
from monster.records import Capacity, Node, NodeState
from monster.settings import CapacitySettings

# Each resource, and the field of its percentage.
_PERCENT_FIELDS = {"cpus": "cpus_percent", "memory_mib": "memory_percent", "gpus": "gpus_percent"}


class NodeRow(TypedDict):
    node: str
    cpus_allocated: int
    cpus_available: int
    cpus_total: int | None
    cpus_percent: float | None
    cpu_load: float | None
    memory_mib_allocated: int
    memory_mib_available: int | None
    memory_mib_total: int | None
    memory_percent: float | None
    gpus_allocated: int
    gpus_available: int
    gpus_total: int
    gpus_percent: float | None
    state: str
    reason: str | None
    partitions: Sequence[str]


def format_state(state: NodeState) -> str:
    """Spells a state as scontrol does, such as IDLE+DRAIN."""
    return "+".join((state.state, *state.flags))


def jobs_needed_for_nodes(cluster: ClusterState, partitions: list[str] | None, *, exact: bool) -> JobsNeed:
    members = cluster.members(partitions)
    if exact or cluster.uses_reserved_cores(members):
        return JobsNeed.REQUIRED
    return JobsNeed.NONE


def node_rows(cluster: ClusterState, members: MemberNodes) -> ResultSet:
    return ResultSet(fields_of(NodeRow), [_node_row(cluster, node, capacity) for node, capacity in members])


def node_totals(nodes: ResultSet) -> ResultSet:
    """Adds up the rows of `node_rows` into one. A sum is unknown if any node's part is."""
    loads = [row["cpu_load"] for row in nodes.rows if row["cpu_load"] is not None]
    mean_load = round(sum(loads) / len(loads), 2) if loads else None
    total = {"nodes": len(nodes.rows), "cpu_load": mean_load}
    for resource, percent_field in _PERCENT_FIELDS.items():
        for key in (f"{resource}_allocated", f"{resource}_available", f"{resource}_total"):
            total[key] = sum_of_all(nodes.rows, key)
        total[percent_field] = percent(total[f"{resource}_allocated"], total[f"{resource}_total"])
    return ResultSet(list(total), [total])


def _node_row(cluster: ClusterState, node: Node, capacity: Capacity) -> NodeRow:
    config = node.config
    load = (cluster.snapshot.samples or {})[node.name].cpu_load_x100
    usable = _can_take_a_job(node, capacity, cluster.settings)
    available_memory = capacity.spare_memory_mib if usable else 0
    allocated_gpus = sum(capacity.allocated_gpus)
    return NodeRow(
        node=node.name,
        cpus_allocated=capacity.allocated_cpus,
        cpus_available=capacity.spare_cpus if usable else 0,
        cpus_total=config.cpus,
        cpus_percent=percent(capacity.allocated_cpus, config.cpus),
        cpu_load=None if load is None else load / 100,
        memory_mib_allocated=capacity.allocated_memory_mib,
        memory_mib_available=None if config.memory_mib is None else available_memory,
        memory_mib_total=config.memory_mib,
        memory_percent=percent(capacity.allocated_memory_mib, config.memory_mib),
        gpus_allocated=allocated_gpus,
        gpus_available=sum(capacity.spare_gpus) if usable else 0,
        gpus_total=config.gpus,
        gpus_percent=percent(allocated_gpus, config.gpus),
        state=format_state(node.state),
        reason=node.state.reason,
        partitions=config.partitions,
    )


def _can_take_a_job(node: Node, capacity: Capacity, settings: CapacitySettings) -> bool:
    if capacity.cause == "memory":
        # sstate's rule: a job can get the CPUs of a node as long as any memory is left.
        blocked = is_blocked_by_gpus(node.config, capacity.spare_gpus, settings)
        return capacity.spare_memory_mib > 0 and node.state.state != "ALLOCATED" and not blocked
    return capacity.spare_class == "idle" or _boots_on_demand(node.state)


def _boots_on_demand(state: NodeState) -> bool:
    return (
        state.state == "IDLE"
        and unavailability(state) == "powered_down"
        and {"POWERING_DOWN", "RESERVED"}.isdisjoint(state.flags)
    )
