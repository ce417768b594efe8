"""`monster nodes`: what is allocated and what a job could get, node by node."""

from collections.abc import Iterable

from monster.answers.moment import JobsNeed, Members, Moment
from monster.answers.rows import Row, Rows, percent
from monster.parse.capacity import is_blocked_by_gpus, unavailability
from monster.records import Capacity, Node, NodeState
from monster.settings import CapacitySettings

_RESOURCES = {"cpus": "cpus", "memory": "memory_mib", "gpus": "gpus"}
FIELDS = (
    "node",
    *("cpus_allocated", "cpus_available", "cpus_total", "cpus_percent", "cpu_load"),
    *("memory_mib_allocated", "memory_mib_available", "memory_mib_total", "memory_percent"),
    *("gpus_allocated", "gpus_available", "gpus_total", "gpus_percent"),
    *("state", "reason", "partitions"),
)


def spelt(state: str, flags: Iterable[str]) -> str:
    """As scontrol spells it."""
    return "+".join((state, *flags))


def nodes_need(moment: Moment, partitions: list[str] | None, *, exact: bool) -> JobsNeed:
    members = moment.members(partitions)
    return JobsNeed.REQUIRED if exact or moment.uses_reserved_cores(members) else JobsNeed.NONE


def node_rows(moment: Moment, members: Members) -> Rows:
    samples = moment.snapshot.samples or {}
    rows = []
    for node, capacity in members:
        usable = _can_take_a_job(node, capacity, moment.settings)
        config, load = node.config, samples[node.name].cpu_load_x100
        row: Row = {
            "node": node.name,
            "cpus_allocated": capacity.allocated_cpus,
            "cpus_available": usable * capacity.spare_cpus,
            "cpus_total": config.cpus,
            "cpu_load": None if load is None else load / 100,
            "memory_mib_allocated": capacity.allocated_memory_mib,
            "memory_mib_available": None if config.memory_mib is None else usable * capacity.spare_memory_mib,
            "memory_mib_total": config.memory_mib,
            "gpus_allocated": sum(capacity.allocated_gpus),
            "gpus_available": usable * sum(capacity.spare_gpus),
            "gpus_total": config.gpus,
            "state": spelt(node.state.state, node.state.flags),
            "reason": node.state.reason,
            "partitions": config.partitions,
        }
        rows.append(_with_percentages(row))
    return Rows(FIELDS, rows)


def node_totals(nodes: Rows) -> Rows:
    rows = list(nodes.rows)
    loads = [row["cpu_load"] for row in rows if row["cpu_load"] is not None]
    total: Row = {"nodes": len(rows), "cpu_load": round(sum(loads) / len(loads), 2) if loads else None}
    for resource in _RESOURCES.values():
        for key in (f"{resource}_allocated", f"{resource}_available", f"{resource}_total"):
            amounts = [row[key] for row in rows]
            total[key] = None if None in amounts else sum(amounts)
    return Rows(list(_with_percentages(total)), [total])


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


def _with_percentages(row: Row) -> Row:
    for name, resource in _RESOURCES.items():
        row[f"{name}_percent"] = percent(row[f"{resource}_allocated"], row[f"{resource}_total"])
    return row
