"""What a row of accounting says that a job asked for, and what it held."""

import functools

from msgspec import Struct

from monster.records import Gpus
from monster.sources.accounting.rows import NO_NODES, JobRow
from monster.sources.slurm import hostlists
from monster.sources.slurm.values import INT8_MAX


class Size(Struct, gc=False):
    """None is unknown."""

    cpus: int | None
    nodes: int | None
    memory_mib: int | None
    gpus: Gpus | None
    # Some of it is only what the job asked for.
    estimated: bool = False


def sizes(row: JobRow, elapsed: int | None, *, started: bool) -> tuple[Size, Size]:
    """What was asked for, and what was held. A job that has not started has its request as both."""
    asked, given = row.requested.tres, row.allocated.tres
    asked_cpus = asked.cpus or row.requested_cpus or (None if started else row.cpus) or None
    asked_nodes = asked.nodes or row.requested_nodes or row.nodes or None
    cpus = nodes = None
    if started:
        cpus = given.cpus or row.cpus or cpus_from_time(row, elapsed)
        nodes = given.nodes or row.nodes or (asked_nodes and nodes_in(row.node_list))
    # A job gets more than it asked for with --exclusive, whole cores or a range of nodes.
    estimated = bool((asked_cpus and not cpus) or (asked_nodes and not nodes))
    cpus, nodes = cpus or asked_cpus, nodes or asked_nodes

    amount, per = row.requested_memory or (0, "")
    scaled = min(amount * ((cpus if per == "c" else nodes if per else 1) or 0), INT8_MAX) or None
    request = Size(asked_cpus, asked_nodes, asked.memory_mib or scaled, _asked_gpus(row, nodes))
    if not started:
        return request, request

    if row.allocated.text:
        memory = given.memory_mib or None
    elif per and scaled:
        # Slurm gives exactly this much for each CPU or node, however many it allocates.
        memory = scaled
    else:
        memory = request.memory_mib
        estimated = estimated or memory is not None
    gpus = _given_gpus(row)
    if request.gpus and (gpus is None or (_has_any(request.gpus) and not _has_any(gpus))):
        gpus, estimated = request.gpus, True
    return request, Size(cpus, nodes, memory, gpus, estimated or row.size_estimated)


def cpus_from_time(row: JobRow, elapsed: int | None) -> int | None:
    """sacct's CPUTime is the allocated CPUs times Elapsed."""
    if not row.held_cpu_seconds or not elapsed or row.held_cpu_seconds % elapsed:
        return None
    return int(row.held_cpu_seconds // elapsed)


@functools.lru_cache(2**10)
def nodes_in(node_list: str) -> int | None:
    try:
        return None if node_list in NO_NODES else len(set(hostlists.expand(node_list))) or None
    except ValueError:
        return None


def _asked_gpus(row: JobRow, nodes: int | None) -> Gpus | None:
    """None if no column says. Up to Slurm 20.02, GPUs may be in the GRES columns alone."""
    listed, each = row.requested.tres.gpus, row.gres_per_node
    if each is None or _has_any(listed):
        return listed if row.requested.text else None
    return Gpus(each.models, tuple(count * (nodes or 1) for count in each.counts))


def _given_gpus(row: JobRow) -> Gpus | None:
    listed = row.allocated.tres.gpus
    if row.gres and not _has_any(listed):
        return row.gres
    return listed if row.allocated.text else None


def _has_any(gpus: Gpus) -> bool:
    return bool(gpus.counts or gpus.shards)
