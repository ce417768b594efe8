"""Works out what a job asked for and what it held, from whichever columns its row has."""

import functools

from msgspec import Struct

from monster.records import Gpus
from monster.sources.accounting.job_rows import NO_NODES, JobRow
from monster.sources.slurm import hostlists
from monster.sources.slurm.values import INT8_MAX


class RunSize(Struct, gc=False):
    """Holds what a run asked for or held. None is unknown."""

    cpus: int | None
    nodes: int | None
    memory_mib: int | None
    gpus: Gpus | None
    # Some of it is only what the job asked for.
    estimated: bool = False


def run_sizes(row: JobRow, elapsed: int | None, *, started: bool) -> tuple[RunSize, RunSize]:
    """Gives what was asked for, and what was held. A job that has not started has its request as both."""
    asked, given = row.requested.tres, row.allocated.tres
    asked_cpus = asked.cpus or row.requested_cpus or None
    asked_nodes = asked.nodes or row.requested_nodes or row.nodes or None
    if not started:
        asked_cpus = asked_cpus or row.cpus or None
        memory_mib = asked.memory_mib or _total_of_req_mem(row, asked_cpus, asked_nodes)
        request = RunSize(asked_cpus, asked_nodes, memory_mib, _asked_gpus(row, asked_nodes))
        return request, request

    cpus = given.cpus or row.cpus or cpus_from_time(row, elapsed)
    nodes = given.nodes or row.nodes
    if asked_nodes and not nodes:
        nodes = nodes_in(row.node_list)
    # A job gets more than it asked for with --exclusive, whole cores or a range of nodes.
    estimated = row.size_estimated or bool((asked_cpus and not cpus) or (asked_nodes and not nodes))
    cpus, nodes = cpus or asked_cpus, nodes or asked_nodes
    memory_mib = asked.memory_mib or _total_of_req_mem(row, cpus, nodes)
    request = RunSize(asked_cpus, asked_nodes, memory_mib, _asked_gpus(row, nodes))

    held = RunSize(cpus, nodes, given.memory_mib or None, _given_gpus(row), estimated)
    if not row.allocated.text:
        _take_memory_from_request(held, request, row)
    if request.gpus and (held.gpus is None or (_has_any(request.gpus) and not _has_any(held.gpus))):
        held.gpus, held.estimated = request.gpus, True
    return request, held


def cpus_from_time(row: JobRow, elapsed: int | None) -> int | None:
    """Derives the count of CPUs from sacct's CPUTime, which is that count times Elapsed."""
    if not row.held_cpu_seconds or not elapsed or row.held_cpu_seconds % elapsed:
        return None
    return int(row.held_cpu_seconds // elapsed)


@functools.lru_cache(2**10)
def nodes_in(node_list: str) -> int | None:
    """Counts the nodes of a host list. Gives None if it names none, or cannot be read."""
    try:
        return None if node_list in NO_NODES else len(set(hostlists.expand(node_list))) or None
    except ValueError:
        return None


def _total_of_req_mem(row: JobRow, cpus: int | None, nodes: int | None) -> int | None:
    """Gives the MiB that ReqMem comes to for so many CPUs and nodes."""
    mib, per = row.requested_memory or (0, "")
    if per:
        mib *= (cpus if per == "c" else nodes) or 0
    return min(mib, INT8_MAX) or None


def _take_memory_from_request(held: RunSize, request: RunSize, row: JobRow) -> None:
    """Fills in the memory of a run without AllocTRES."""
    _, per = row.requested_memory or (0, "")
    if per and (total := _total_of_req_mem(row, held.cpus, held.nodes)):
        # Slurm gives exactly this much for each CPU or node, however many it allocates.
        held.memory_mib = total
    elif request.memory_mib is not None:
        held.memory_mib, held.estimated = request.memory_mib, True


def _asked_gpus(row: JobRow, nodes: int | None) -> Gpus | None:
    """Gives None if no column says. Up to Slurm 20.02, GPUs may be in the GRES columns alone."""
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
