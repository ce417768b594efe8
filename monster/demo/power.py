"""What a simulated node draws. Its BMC, Slurm's readings and the jobs' joules all follow from this."""

from random import Random

from monster.demo.hardware import NodeKind

STANDBY_WATTS = 14
_BOARD_WATTS, _IDLE_SOCKET_WATTS, _IDLE_CARD_WATTS = 110, 20, 25
_BUSY_CORE_WATTS, _BUSY_CARD_WATTS = 10, 220
# The share of jobs that hold GPUs and never use them.
_IDLE_GPU_SHARE = 0.06


def idle_watts(kind: NodeKind) -> float:
    return _BOARD_WATTS + _IDLE_SOCKET_WATTS * kind.sockets + _IDLE_CARD_WATTS * kind.cards


def working_watts(kind: NodeKind, cpu_load: float, gpu_load: float) -> float:
    """Gives what work adds to the idle watts. A load is a share of the node's CPUs or GPUs."""
    return _BUSY_CORE_WATTS * kind.cores * cpu_load + _BUSY_CARD_WATTS * kind.cards * gpu_load


def usage_factors(job_id: int) -> tuple[float, float]:
    """Gives how a job's use of its memory and of its GPUs compares with its effort."""
    # Its own source of chance, so that the cluster's future does not depend on it.
    random = Random(job_id)
    return random.uniform(0.8, 1.1), 0 if random.random() < _IDLE_GPU_SHARE else random.uniform(0.6, 0.95)
