"""A job's share of each node, down to the core, as slurmrestd describes it."""

import functools

import msgspec
from msgspec import Raw

from monster.demo.api_versions import UNSET, ApiVersion, Record
from monster.demo.hardware import NodeKind
from monster.demo.jobs import Job


def job_resources(job: Job, nodes: str, api: ApiVersion) -> Record:
    # This field changed its shape one version later than the rest.
    return _resources(job, nodes) if api.version > 40 else _resources_until_v40(job, nodes, api)


def _requested_cpus(job: Job) -> int:
    """Counts CPUs as job_resources does: by the request, which is wrong for SMT and whole nodes."""
    return sum(job.request.cpus[: len(job.allocations)])


def _resources(job: Job, nodes: str) -> Record:
    per_node = [
        {
            "index": index,
            "name": allocation.node.name,
            "cpus": {"count": allocation.cpus, "used": 0},
            "memory": {"used": 0, "allocated": allocation.memory_mib},
            "sockets": _core_map(allocation.node.kind, allocation.cores),
        }
        for index, allocation in enumerate(job.allocations)
    ]
    return {
        "select_type": ["CORE"],
        "nodes": {
            "count": len(per_node),
            "select_type": ["ONE_ROW"],
            "list": nodes,
            "whole": job.request.exclusive,
            "allocation": per_node,
        },
        "cpus": _requested_cpus(job),
        "threads_per_core": UNSET,
    }


def _resources_until_v40(job: Job, nodes: str, api: ApiVersion) -> Record:
    per_node = [
        {
            "sockets": _core_map_until_v40(allocation.node.kind, allocation.cores),
            "nodename": allocation.node.name,
            "cpus_used": 0,
            "memory_used": 0,
            "memory_allocated": allocation.memory_mib,
        }
        for allocation in job.allocations
    ]
    return {
        "nodes": nodes,
        "allocated_cores": _requested_cpus(job),
        **({} if api.is_v38 else {"allocated_cpus": 0}),
        "allocated_hosts": len(per_node),
        "allocated_nodes": per_node,
    }


@functools.lru_cache(maxsize=1024)
def _core_map(kind: NodeKind, cores: tuple[int, ...]) -> Raw:
    statuses = ["UNALLOCATED"] * kind.cores
    for core in cores:
        statuses[core] = "ALLOCATED"
    width = kind.cores_per_socket
    sockets = [
        {
            "index": socket,
            "cores": [{"index": n, "status": [statuses[socket * width + n]]} for n in range(width)],
        }
        for socket in range(kind.sockets)
    ]
    return Raw(msgspec.json.encode(sockets))


def _core_map_until_v40(kind: NodeKind, cores: tuple[int, ...]) -> dict[int, dict[str, dict[int, str]]]:
    sockets: dict[int, dict[str, dict[int, str]]] = {}
    for core in cores:
        socket, index = divmod(core, kind.cores_per_socket)
        sockets.setdefault(socket, {"cores": {}})["cores"][index] = "allocated"
    return sockets
