"""A job's share of each node, down to the core, as slurmrestd describes it."""

import functools

import msgspec
from msgspec import Raw

from monster.demo.dialects import UNSET, Dialect, Record
from monster.demo.hardware import Kind
from monster.demo.jobs import Job


def job_resources(job: Job, nodes: str, dialect: Dialect) -> Record:
    # This field changed its shape one version later than the rest.
    return _resources(job, nodes) if dialect.version > 40 else _old_resources(job, nodes, dialect)


def _requested_cpus(job: Job) -> int:
    """Slurm's counter in job_resources follows the request, so it is wrong for SMT and whole nodes."""
    return sum(job.request.cpus[: len(job.shares)])


def _resources(job: Job, nodes: str) -> Record:
    allocation = [
        {
            "index": index,
            "name": share.node.name,
            "cpus": {"count": share.cpus, "used": 0},
            "memory": {"used": 0, "allocated": share.memory_mib},
            "sockets": _core_map(share.node.kind, share.cores),
        }
        for index, share in enumerate(job.shares)
    ]
    return {
        "select_type": ["CORE"],
        "nodes": {
            "count": len(allocation),
            "select_type": ["ONE_ROW"],
            "list": nodes,
            "whole": job.request.exclusive,
            "allocation": allocation,
        },
        "cpus": _requested_cpus(job),
        "threads_per_core": UNSET,
    }


def _old_resources(job: Job, nodes: str, dialect: Dialect) -> Record:
    allocation = [
        {
            "sockets": _old_core_map(share.node.kind, share.cores),
            "nodename": share.node.name,
            "cpus_used": 0,
            "memory_used": 0,
            "memory_allocated": share.memory_mib,
        }
        for share in job.shares
    ]
    return {
        "nodes": nodes,
        "allocated_cores": _requested_cpus(job),
        **({} if dialect.old else {"allocated_cpus": 0}),
        "allocated_hosts": len(allocation),
        "allocated_nodes": allocation,
    }


@functools.lru_cache(maxsize=1024)
def _core_map(kind: Kind, cores: tuple[int, ...]) -> Raw:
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


def _old_core_map(kind: Kind, cores: tuple[int, ...]) -> dict[int, dict[str, dict[int, str]]]:
    sockets: dict[int, dict[str, dict[int, str]]] = {}
    for core in cores:
        socket, index = divmod(core, kind.cores_per_socket)
        sockets.setdefault(socket, {"cores": {}})["cores"][index] = "allocated"
    return sockets
