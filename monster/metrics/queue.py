"""Jobs by state, reason, partition, account and user, with arrays expanded as by `squeue -r`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from monster.metrics.capacity import partition_names
from monster.metrics.family import Family, gauge
from monster.records import Run, Snapshot

_LIVE = ("pending", "running", "suspended", "completing", "configuring")
_ENDED = ("completed", "cancelled", "failed", "timeout", "preempted", "node_fail")


def queue_families(snapshot: Snapshot) -> Iterator[Family]:
    if snapshot.jobs is None:
        return
    runs = [job.run for job in snapshot.jobs.values()]
    states: Counter[str] = Counter()
    for run in runs:
        states[_state(run)] += _tasks(run)
    for state in (*_LIVE, *_ENDED):
        window = ", until slurmctld forgets them (MinJobAge)" if state in _ENDED else ""
        yield gauge(f"slurm_queue_{state}", f"Jobs in state {state.upper()}{window}.", states[state])
    yield from _pending(snapshot)
    # v0.0.36 leaves the name out of most pending jobs.
    names = {run.user_id: run.user_name for run in runs if run.user_name}
    yield from _by_owner("user", runs, lambda run: run.user_name or names.get(run.user_id, str(run.user_id)))
    yield from _by_owner("account", runs, lambda run: run.account or "(null)")


def _state(run: Run) -> str:
    """These two flags have series of their own, and hide the state in squeue too."""
    return next((flag for flag in ("COMPLETING", "CONFIGURING") if flag in run.flags), run.state).lower()


def _tasks(run: Run) -> int:
    return run.array_task_count or 1


def _pending(snapshot: Snapshot) -> Iterator[Family]:
    in_cluster: Counter[tuple[str, ...]] = Counter()
    in_partitions: Counter[tuple[str, ...]] = Counter()
    sums: Counter[tuple[str, ...]] = Counter({(name,): 0 for name in partition_names(snapshot)})
    for total in snapshot.queue_totals:
        if total.state != "PENDING":
            continue
        reason = total.reason or "None"
        if total.partition is None:
            in_cluster[reason,] += total.jobs
        else:
            in_partitions[total.partition, reason] += total.jobs
            sums[total.partition,] += total.jobs
    yield gauge("slurm_queue_pending_dependency", "Jobs pending for Dependency.", in_cluster["Dependency",])
    yield Family("slurm_queue_pending_by_reason", "Pending jobs.", ("reason",), in_cluster)
    meaning = "Pending jobs. One that waits in several partitions counts in each."
    yield Family("slurm_partition_jobs_pending", meaning, ("partition",), sums)
    yield Family("slurm_partition_jobs_pending_by_reason", meaning, ("partition", "reason"), in_partitions)


def _by_owner(label: str, runs: Sequence[Run], owner_of: Callable[[Run], str]) -> Iterator[Family]:
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for run in runs:
        own, state = sums[owner_of(run)], _state(run)
        own[f"jobs_{state}"] += _tasks(run)
        own[f"cpus_{state}"] += run.cpus or 0
    for name, meaning in {
        "jobs_pending": "Pending jobs.",
        "jobs_running": "Running jobs.",
        "jobs_suspended": "Suspended jobs.",
        "cpus_running": "CPUs of running jobs.",
    }.items():
        yield Family(
            f"slurm_{label}_{name}", meaning, (label,), {(key,): own[name] for key, own in sums.items()}
        )
