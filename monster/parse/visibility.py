"""Notices when Slurm hides jobs, which it does without a word."""

from collections import Counter

from monster.records import Snapshot
from monster.sources.slurm.hostlists import fold
from monster.sources.slurm.private_data import BECOME_OPERATOR


def held_by_nobody(snapshot: Snapshot) -> set[str]:
    """The nodes that have more CPUs allocated than their visible jobs hold."""
    allocated = sum(
        t.allocated for t in snapshot.capacity_totals if t.partition is None and t.resource == "cpu"
    )
    running = sum(t.cpus for t in snapshot.queue_totals if t.partition is None and t.state == "RUNNING")
    if snapshot.jobs is None or allocated <= running:
        return set()
    held: Counter[str] = Counter()
    for job in snapshot.jobs.values():
        if job.run.end_time is None:
            for name, allocation in job.allocations.items():
                held[name] += allocation.cpus or 0
    # Slurm counts every thread of a core, even where a job holds one.
    nodes = (snapshot.nodes or {}).items()
    return {name for name, node in nodes if (node.use.cpus or 0) > held[name] * node.config.cpus_per_core}


def hidden_jobs_message(nodes: set[str]) -> str:
    return (
        f"{fold(nodes)[:200]} hold CPUs that no visible job has, so PrivateData hides jobs from this user. "
        f"To see them, {BECOME_OPERATOR}"
    )
