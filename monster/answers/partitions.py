"""`monster partitions`: each partition's member nodes as sinfo counts them, and its pending jobs."""

from collections import Counter, defaultdict

from monster.answers.moment import Moment
from monster.answers.rows import Row, Rows, natural, require_known
from monster.answers.utilization import UNTYPED_GPUS
from monster.records import CapacityTotal

_PARTS = ("allocated", "idle", "other", "total")
FIELDS = (
    *("partition", *(f"cpus_{part}" for part in _PARTS), "jobs_pending"),
    *(*(f"gpus_{part}" for part in _PARTS), "gpus_by_model"),
)


def partition_rows(moment: Moment, wanted: list[str] | None) -> Rows:
    names = moment.partition_names()
    require_known("partition", wanted or (), names)
    cpus: dict[str | None, dict[str, int]] = {}
    gpus: defaultdict[str | None, dict[str, dict[str, int]]] = defaultdict(dict)
    for total in moment.all_totals():
        if total.resource == "cpu":
            cpus[total.partition] = _as_sinfo(total)
        elif total.resource == "gpu":
            gpus[total.partition][total.gpu_model or UNTYPED_GPUS] = _as_sinfo(total)
    pending: Counter[str | None] = Counter()
    for queued in moment.snapshot.queue_totals:
        if queued.state == "PENDING":
            pending[queued.partition] += queued.jobs
    rows = []
    for name in sorted(set(wanted or names), key=natural):
        row: Row = {"partition": name, "jobs_pending": pending[name] if moment.saw_jobs else None}
        for part in _PARTS:
            row[f"cpus_{part}"] = cpus.get(name, {}).get(part, 0)
            row[f"gpus_{part}"] = sum(model[part] for model in gpus[name].values())
        rows.append(row | {"gpus_by_model": dict(sorted(gpus[name].items()))})
    return Rows(FIELDS, rows)


def _as_sinfo(total: CapacityTotal) -> dict[str, int]:
    return dict(zip(_PARTS, total.as_sinfo(), strict=True))
