"""`monster nodes`: what is allocated and what a job could get, node by node."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from monster.parse.capacity import unavailability
from monster.records import Capacity, Node, NodeState
from monster.status.moment import Moment
from monster.status.rows import Row, Rows, percent

_RESOURCES = {"cpus": "cpus", "memory": "memory_mib", "gpus": "gpus"}
FIELDS = (
    "node",
    *("cpus_allocated", "cpus_available", "cpus_total", "cpus_percent", "cpu_load"),
    *("memory_mib_allocated", "memory_mib_available", "memory_mib_total", "memory_percent"),
    *("gpus_allocated", "gpus_available", "gpus_total", "gpus_percent"),
    *("state", "reason", "partitions"),
)
_OUTAGE_FIELDS = ("node", "class", "state", "since", "seconds", "reason_user", "reason", "cpus", "gpus")
_COST_FIELDS = ("reason", "nodes", "node_hours")
Members = Sequence[tuple[Node, Capacity]]


def spelt(state: str, flags: Iterable[str]) -> str:
    """As scontrol spells it."""
    return "+".join((state, *flags))


def node_rows(moment: Moment, members: Members) -> Rows:
    samples = moment.snapshot.samples or {}
    # sstate's rule: a job can get the CPUs of a node as long as any memory is left.
    lenient = moment.settings.model_copy(update={"memory_factor": 0})
    rows = []
    for node, capacity in members:
        if capacity.cause == "memory" and capacity.spare_memory_mib:
            capacity = moment.capacity_if(
                node, exclusive=False, reserved_cpus=capacity.reserved_cpus, settings=lenient
            )
        usable = capacity.spare_class == "idle" or _boots_on_demand(node.state)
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
            total[key] = sum(row[key] or 0 for row in rows)
    return Rows(list(_with_percentages(total)), [total])


def outage_rows(moment: Moment, members: Members) -> Rows:
    """The nodes that are out of service or about to be, the longest first."""
    rows: list[Row] = []
    for node, _ in members:
        state = node.state
        if is_outage(state):
            since = state.reason_time
            values = (
                node.name,
                unavailability(state),
                spelt(state.state, state.flags),
                None if since is None else datetime.fromtimestamp(since, UTC),
                None if since is None else max(moment.snapshot.time - since, 0),
                state.reason_user,
                state.reason,
                node.config.cpus,
                node.config.gpus,
            )
            rows.append(dict(zip(_OUTAGE_FIELDS, values, strict=True)))
    return Rows(_OUTAGE_FIELDS, sorted(rows, key=lambda row: -(row["seconds"] or 0)))


def present_costs(moment: Moment, members: Members) -> Rows:
    """Counted from when each reason was set."""
    now = moment.snapshot.time
    return reason_costs(
        (node.state, [node.name], max(now - since, 0) if (since := node.state.reason_time) else None)
        for node, _ in members
    )


def reason_costs(spans: Iterable[tuple[NodeState, Sequence[str], float | None]]) -> Rows:
    """From the seconds that nodes spent in each state. A node that still runs jobs costs nothing yet."""
    nodes: defaultdict[str, set[str]] = defaultdict(set)
    hours: dict[str, float] = {}
    for state, names, seconds in spans:
        if is_outage(state) and state.state not in ("ALLOCATED", "MIXED"):
            reason = state.reason or f"({unavailability(state)})"
            nodes[reason].update(names)
            if seconds is not None:
                hours[reason] = hours.get(reason, 0) + seconds / 3600
    return Rows(
        _COST_FIELDS,
        [
            {"reason": r, "nodes": len(nodes[r]), "node_hours": round(hours[r], 2) if r in hours else None}
            for r in sorted(nodes, key=lambda reason: (-hours.get(reason, 0), reason))
        ],
    )


def is_outage(state: NodeState) -> bool:
    return state.state == "DOWN" or unavailability(state) in ("down", "maintenance")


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
