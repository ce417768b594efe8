"""Answers `monster partitions`: each partition's nodes as sinfo counts them, and its pending jobs."""

from collections import Counter, defaultdict
from typing import NamedTuple, TypedDict

from monster.answers.cluster_state import ClusterState
from monster.answers.names import natural_key, require_known
from monster.answers.rows import ResultSet, fields_of
from monster.answers.utilization import UNTYPED_GPUS


class PartitionRow(TypedDict):
    partition: str
    cpus_allocated: int
    cpus_idle: int
    cpus_other: int
    cpus_total: int
    jobs_pending: int | None
    gpus_allocated: int
    gpus_idle: int
    gpus_other: int
    gpus_total: int
    gpus_by_model: dict[str, dict[str, int]]


class _SinfoCounts(NamedTuple):
    allocated: int = 0
    idle: int = 0
    other: int = 0
    total: int = 0


def partition_rows(cluster: ClusterState, wanted: list[str] | None) -> ResultSet:
    names = cluster.partition_names()
    require_known("partition", wanted or (), names)
    cpus: defaultdict[str | None, _SinfoCounts] = defaultdict(_SinfoCounts)
    gpus: defaultdict[str | None, dict[str, _SinfoCounts]] = defaultdict(dict)
    for total in cluster.all_totals():
        if total.resource == "cpu":
            cpus[total.partition] = _SinfoCounts(*total.as_sinfo())
        elif total.resource == "gpu":
            gpus[total.partition][total.gpu_model or UNTYPED_GPUS] = _SinfoCounts(*total.as_sinfo())
    pending: Counter[str | None] = Counter()
    for queued in cluster.snapshot.queue_totals:
        if queued.state == "PENDING":
            pending[queued.partition] += queued.jobs
    rows = [
        _row(name, cpus[name], gpus[name], pending[name] if cluster.saw_jobs else None)
        for name in sorted(set(wanted or names), key=natural_key)
    ]
    return ResultSet(fields_of(PartitionRow), rows)


def _row(name: str, cpus: _SinfoCounts, gpus: dict[str, _SinfoCounts], pending: int | None) -> PartitionRow:
    return PartitionRow(
        partition=name,
        cpus_allocated=cpus.allocated,
        cpus_idle=cpus.idle,
        cpus_other=cpus.other,
        cpus_total=cpus.total,
        jobs_pending=pending,
        gpus_allocated=sum(each.allocated for each in gpus.values()),
        gpus_idle=sum(each.idle for each in gpus.values()),
        gpus_other=sum(each.other for each in gpus.values()),
        gpus_total=sum(each.total for each in gpus.values()),
        gpus_by_model={model: gpus[model]._asdict() for model in sorted(gpus)},
    )
