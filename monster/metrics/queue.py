"""Jobs by state, reason, partition, account and user, with arrays expanded as by `squeue -r`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from monster.metrics.capacity import partition_names
from monster.metrics.family import Family, gauge
from monster.records import Run, Snapshot

_LIVE_STATES = ("pending", "running", "suspended", "completing", "configuring")
_ENDED_STATES = ("completed", "cancelled", "failed", "timeout", "preempted", "node_fail")
# The end of the name of each metric by user and by account, and its meaning.
_OWNER_METRICS = {
    "jobs_pending": "Pending jobs.",
    "jobs_running": "Running jobs.",
    "jobs_suspended": "Suspended jobs.",
    "cpus_running": "CPUs of running jobs.",
}


def queue_families(snapshot: Snapshot) -> Iterator[Family]:
    if snapshot.jobs is None:
        return
    runs = [job.run for job in snapshot.jobs.values()]
    states: Counter[str] = Counter()
    for run in runs:
        states[_state(run)] += _task_count(run)
    for state in (*_LIVE_STATES, *_ENDED_STATES):
        window = ", until slurmctld forgets them (MinJobAge)" if state in _ENDED_STATES else ""
        yield gauge(f"slurm_queue_{state}", f"Jobs in state {state.upper()}{window}.", states[state])
    yield from _pending(snapshot)
    # v0.0.36 leaves the name out of most pending jobs.
    names = {run.user_id: run.user_name for run in runs if run.user_name}
    yield from _by_owner("user", runs, lambda run: run.user_name or names.get(run.user_id, str(run.user_id)))
    yield from _by_owner("account", runs, lambda run: run.account or "(null)")


def _state(run: Run) -> str:
    """Gives a job's state. Two flags have series of their own, and hide the state in squeue too."""
    return next((flag for flag in ("COMPLETING", "CONFIGURING") if flag in run.flags), run.state).lower()


def _task_count(run: Run) -> int:
    return run.array_task_count or 1


def _pending(snapshot: Snapshot) -> Iterator[Family]:
    by_reason: Counter[tuple[str, ...]] = Counter()
    by_partition_and_reason: Counter[tuple[str, ...]] = Counter()
    by_partition: Counter[tuple[str, ...]] = Counter({(name,): 0 for name in partition_names(snapshot)})
    for total in snapshot.queue_totals:
        if total.state != "PENDING":
            continue
        reason = total.reason or "None"
        if total.partition is None:
            by_reason[reason,] += total.jobs
        else:
            by_partition_and_reason[total.partition, reason] += total.jobs
            by_partition[total.partition,] += total.jobs
    yield gauge("slurm_queue_pending_dependency", "Jobs pending for Dependency.", by_reason["Dependency",])
    yield Family("slurm_queue_pending_by_reason", "Pending jobs.", ("reason",), by_reason)
    meaning = "Pending jobs. One that waits in several partitions counts in each."
    yield Family("slurm_partition_jobs_pending", meaning, ("partition",), by_partition)
    yield Family(
        "slurm_partition_jobs_pending_by_reason", meaning, ("partition", "reason"), by_partition_and_reason
    )


def _by_owner(label: str, runs: Sequence[Run], owner_of: Callable[[Run], str]) -> Iterator[Family]:
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for run in runs:
        own, state = sums[owner_of(run)], _state(run)
        own[f"jobs_{state}"] += _task_count(run)
        own[f"cpus_{state}"] += run.cpus or 0
    for name, meaning in _OWNER_METRICS.items():
        series: dict[tuple[str, ...], int] = {(owner,): own[name] for owner, own in sums.items()}
        yield Family(f"slurm_{label}_{name}", meaning, (label,), series)
