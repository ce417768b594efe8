"""How often things happen in the simulated cluster."""

from dataclasses import dataclass

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


@dataclass(frozen=True, kw_only=True)
class Rates:
    """The simulation's parameters. Shares run from 0 to 1. A share or rate of 0 turns its event off."""

    # The mean length of an ordinary job. Submissions keep pace with it.
    job_seconds: float = 4500
    # The depth of the daily and weekly swing in submissions.
    rhythm: float = 0.6
    # Scales what jobs ask for. At 1 the nodes are full, and a third of the jobs wait.
    load: float = 1
    # By what share of the opening's the number of live jobs rises in 30 days, on nodes without and with GPUs.
    growth: float = 0
    gpu_growth: float = 0

    # Shares of submissions.
    short: float = 0.12  # over within a minute
    multi_node: float = 0.15
    exclusive: float = 0.04
    heterogeneous: float = 0.02
    array: float = 0.03
    deferred: float = 0.06  # held, or waiting for a time or another job
    cancel_pending: float = 0.04
    timeout: float = 0.03

    # Shares of runs.
    failure: float = 0.08
    cancel: float = 0.04
    requeue: float = 0.01
    suspend: float = 0.01
    resize: float = 0.05  # of those on several nodes

    # Per node and day.
    node_failures: float = 0.005
    drains: float = 0.015
    # The share of failures and drains that strike the same few nodes.
    relapses: float = 0
    # Per day, in the whole cluster.
    reservations: float = 0.3
    # The mean length of a failure, a drain or a reservation.
    outage_seconds: float = 6 * HOUR

    # The mean number of tasks in an array.
    array_size: int = 16
    # The share of pending jobs whose priority moves each minute.
    priority_churn: float = 0.2

    # Slurm's MinJobAge and MaxJobId.
    min_job_age: int = 300
    max_job_id: int = 67_043_328
