"""Nodes, partitions and reservations as slurmrestd describes them."""

from collections.abc import Iterator

from monster.demo import notation
from monster.demo.api_versions import INFINITE, ApiVersion, Record
from monster.demo.cluster import Cluster
from monster.demo.hardware import PARTITIONS, Partition, partitions_of
from monster.demo.nodes import Node
from monster.demo.outages import NOT_RESPONDING

# Marks a raw memory limit as per CPU, and makes it negative in JSON.
_PER_CPU_BIT = -(2**63)
# Slurm's NO_VAL, which v0.0.38 passes on as an unsigned or a signed number.
_NO_VAL, _SIGNED_NO_VAL = 2**32 - 2, -2
_RESERVATION_FLAGS = ["IGNORE_JOBS", "SPEC_NODES"]


def node_records(cluster: Cluster, api: ApiVersion) -> Iterator[Record]:
    for node in cluster.nodes:
        # The releases that speak v0.0.38 hide powered-down cloud nodes.
        if not (api.is_v38 and node.powered_down(cluster.now)):
            yield api.record("node", _node(node, cluster.now, api))


def partition_records(cluster: Cluster, api: ApiVersion) -> Iterator[Record]:
    for partition in PARTITIONS:
        if nodes := [node for node in cluster.nodes if node.kind.prefix in partition.prefixes]:
            describe = _v38_partition if api.is_v38 else _partition
            yield api.record("partition", {"name": partition.name, **describe(partition, nodes, api)})


def reservation_records(cluster: Cluster, api: ApiVersion) -> Iterator[Record]:
    for reservation in cluster.reservations:
        nodes, maintenance = reservation.nodes, reservation.maintenance
        values = {
            "name": reservation.name,
            "flags": ["MAINT", *_RESERVATION_FLAGS] if maintenance else _RESERVATION_FLAGS,
            "users": "root" if maintenance else "user01",
            "start_time": api.number(reservation.start_time),
            "end_time": api.number(reservation.end_time),
            "node_list": notation.host_list(nodes),
            "node_count": len(nodes),
            "core_count": sum(node.kind.cores for node in nodes),
            "tres": f"cpu={sum(node.kind.cpus for node in nodes)}",
        }
        yield api.record("reservation", values)


def _node(node: Node, now: int, api: ApiVersion) -> Record:
    kind, number, reading = node.kind, api.number, node.reading(now)
    cpus = sum(allocation.held_cpus for allocation in node.allocations)
    state = _base_state(node, cpus)
    flags = _flags(node, now)
    features = ",".join(kind.features) if api.is_v38 else kind.features
    no_text = None if api.is_v38 else ""
    no_load = _NO_VAL if api.is_v38 else 0
    watts = reading.watts if reading else 0
    return {
        "name": node.name,
        "hostname": node.hostname,
        "address": node.hostname,
        "partitions": [partition.name for partition in partitions_of(kind)],
        "features": features,
        "active_features": features,
        "sockets": kind.sockets,
        "cores": kind.cores_per_socket,
        "threads": kind.threads,
        "cpus": kind.cpus,
        "effective_cpus": kind.cpus,
        "real_memory": kind.memory_mib,
        "gres": notation.configured_gres(kind),
        "tres": notation.configured_tres([kind]),
        "state": state.lower() if api.is_v38 else [state, *flags],
        "state_flags": flags,
        "reason": node.reason,
        "reason_changed_at": number(node.reason_time),
        "reason_set_by_user": _reason_author(node) or no_text,
        "reservation": node.reservation.name if node.reservation else "",
        "boot_time": number(node.boot_time),
        "slurmd_start_time": number(node.boot_time),
        "last_busy": number(node.last_busy),
        "alloc_cpus": cpus,
        "idle_cpus": kind.cpus - cpus,
        "alloc_idle_cpus": kind.cpus - cpus,
        "alloc_memory": kind.memory_mib - node.free_memory_mib,
        "gres_used": notation.used_gres(node) or ("gpu:0" if api.is_v38 else ""),
        "tres_used": notation.held_tres(node.allocations, cpus, billed=False) or no_text,
        "tres_weighted": float(cpus),
        # Each version has its own way to say that there is no reading.
        "cpu_load": round(reading.load * 100) if reading else no_load,
        "free_memory": reading.free_memory_mib if reading else _SIGNED_NO_VAL,
        "free_mem": number(reading.free_memory_mib if reading else None),
        "energy": {
            "average_watts": watts,
            "base_consumed_energy": 0,
            "consumed_energy": 0,
            "current_watts": number(watts),
            "previous_consumed_energy": 0,
            "last_collected": 0,
        },
    }


def _base_state(node: Node, allocated_cpus: int) -> str:
    if node.down:
        return "DOWN"
    if allocated_cpus == node.kind.cpus:
        return "ALLOCATED"
    return "MIXED" if allocated_cpus else "IDLE"


def _reason_author(node: Node) -> str | None:
    if not node.reason:
        return None
    return "slurm" if node.reason == NOT_RESPONDING else "root"


def _flags(node: Node, now: int) -> list[str]:
    flags = {
        "CLOUD": node.kind.cloud,
        "RESERVED": node.reservation is not None,
        "DRAIN": node.drain,
        "NOT_RESPONDING": node.reason == NOT_RESPONDING,
        "POWERED_DOWN": node.powered_down(now),
        "MAINTENANCE": node.maintenance,
    }
    return [flag for flag, raised in flags.items() if raised]


def _partition(partition: Partition, nodes: list[Node], api: ApiVersion) -> Record:
    number, kinds = api.number, [node.kind for node in nodes]
    per_cpu, per_node = partition.memory_per_cpu, partition.memory_per_node or 0
    return {
        "nodes": {"allowed_allocation": "", "configured": notation.host_list(nodes), "total": len(nodes)},
        "tres": {"billing_weights": "", "configured": notation.configured_tres(kinds, nodes=len(nodes))},
        "cpus": {"task_binding": 0, "total": sum(kind.cpus for kind in kinds)},
        "defaults": {
            "memory_per_cpu": _PER_CPU_BIT + per_cpu if per_cpu else per_node,
            "partition_memory_per_cpu": number(per_cpu),
            "partition_memory_per_node": number(None if per_cpu else per_node),
            "time": number(None),
            "job": "",
        },
        "maximums": {
            "cpus_per_node": INFINITE,
            "cpus_per_socket": INFINITE,
            "memory_per_cpu": 0,
            "partition_memory_per_cpu": number(None),
            "partition_memory_per_node": number(0),
            "nodes": INFINITE,
            "shares": 1,
            "oversubscribe": {"jobs": 1, "flags": []},
            "time": number(partition.max_minutes) if partition.max_minutes else INFINITE,
            "over_time_limit": number(None),
        },
    }


def _v38_partition(partition: Partition, nodes: list[Node], api: ApiVersion) -> Record:
    kinds = [node.kind for node in nodes]
    return {
        "flags": ["default"] if partition.default else [],
        "nodes": notation.host_list(nodes),
        "total_nodes": len(nodes),
        "total_cpus": sum(kind.cpus for kind in kinds),
        "tres": notation.configured_tres(kinds, nodes=len(nodes)),
        "default_memory_per_cpu": api.number(partition.memory_per_cpu),
        "default_memory_per_node": api.number(partition.memory_per_node),
        "max_time_limit": partition.max_minutes or -1,
    }
