"""Draws what the simulated users ask for."""

import itertools
import math
from dataclasses import replace

from monster.demo.hardware import GIB, NodeKind, partitions_of
from monster.demo.jobs import Request, User
from monster.demo.nodes import NodeRequest
from monster.demo.pools import Pool
from monster.demo.rates import MINUTE, Rates
from monster.demo.timeline import Timeline

_ACCOUNTS = ("physics", "chemistry", "biology", "climate", "engineering", "economics")
USERS = [User(f"user{n + 1:02}", 1001 + n, _ACCOUNTS[n % len(_ACCOUNTS)]) for n in range(24)]
# A few users submit most of the jobs.
_ACTIVITY = list(itertools.accumulate(1 / (rank + 2) for rank in range(len(USERS))))

_CPU_JOB_NAMES = ("relax", "align", "mesh", "sweep", "forecast", "assemble", "fit", "postprocess")
_GPU_JOB_NAMES = ("train", "finetune", "infer", "dynamics", "render")
_LIMIT_MINUTES = (10, 30, 60, 120, 240, 480, 720, 1440, 2880, 10080)
_NODE_FRACTIONS = (0.03, 0.06, 0.125, 0.125, 0.25, 0.25, 0.25, 0.375, 0.5)
# A few jobs run many times as long as the others.
_LONG_SHARE, _LONG_FACTOR = 0.02, 10
# The shares of jobs that name every partition that suits them, and that name an amount of memory.
_ALL_PARTITIONS_SHARE, _OWN_MEMORY_SHARE = 0.15, 0.25
# The shares of GPU jobs that ask for shards where there are any, and that name a model.
_SHARDS_SHARE, _MODEL_SHARE = 0.7, 0.6


def _cores(kind: NodeKind, cpus: int, exclusive: bool) -> int:
    return kind.cores if exclusive else math.ceil(cpus / kind.threads)


class RequestGenerator:
    """Draws requests. `size` scales their CPUs, so that any number of jobs can fill the nodes."""

    def __init__(self, timeline: Timeline, rates: Rates, size: float) -> None:
        self._timeline = timeline
        self._random = timeline.random
        self._rates = rates
        self._size = size

    def request(self, pool: Pool, *, one_node: bool) -> Request:
        kind, random, chance = pool.kind, self._random, self._timeline.chance
        work_seconds = self._work_seconds()
        overruns = chance(self._rates.timeout)
        limit_minutes = self._limit_minutes(work_seconds, overruns)
        allowed = [p for p in partitions_of(kind) if limit_minutes <= (p.max_minutes or math.inf)]
        partitions = allowed if chance(_ALL_PARTITIONS_SHARE) else [random.choice(allowed)]

        node_count = 1
        if not one_node and chance(self._rates.multi_node):
            node_count = min(random.choice((2, 2, 2, 3, 4)), math.ceil(len(pool.nodes) / 2))
        cpus = tuple(sorted((self._cpus(kind) for _ in range(node_count)), reverse=True))
        exclusive = not kind.gpus and chance(self._rates.exclusive)

        per_cpu, per_node = partitions[0].memory_per_cpu, partitions[0].memory_per_node
        if chance(_OWN_MEMORY_SHARE) or not (per_cpu or per_node):
            fair_gib = kind.memory_mib / GIB * cpus[0] / kind.cpus
            wanted_mib = math.ceil(fair_gib * random.uniform(0.3, 1.8)) * GIB
            per_cpu, per_node = None, min(wanted_mib, kind.memory_mib)

        needs = []
        devices = self._devices(kind)
        for count in cpus:
            cores = _cores(kind, count, exclusive)
            needs.append(NodeRequest(cores, per_node or cores * kind.threads * (per_cpu or 0), *devices))

        return Request(
            kind=kind,
            user=random.choices(USERS, cum_weights=_ACTIVITY)[0],
            name=random.choice(_GPU_JOB_NAMES if kind.gpus else _CPU_JOB_NAMES),
            partitions=tuple(partition.name for partition in partitions),
            cpus=cpus,
            needs=tuple(needs),
            memory_per_cpu=per_cpu,
            memory_per_node=per_node,
            exclusive=exclusive,
            limit_minutes=limit_minutes,
            work_seconds=work_seconds,
            overruns=overruns,
            effort=1 - random.random() ** 3,
            priority=random.randrange(1000, 20_000),
        )

    def component(self, leader: Request) -> Request:
        """Draws a further part of the heterogeneous job that `leader` begins."""
        cpus = self._cpus(leader.kind)
        need = leader.needs[0]._replace(cores=_cores(leader.kind, cpus, leader.exclusive))
        return replace(
            leader, cpus=(cpus,), needs=(need,), memory_per_cpu=None, memory_per_node=need.memory_mib
        )

    def tasks(self) -> range:
        """Draws the task ids of an array."""
        count = self._random.randint(2, max(2, 2 * self._rates.array_size - 2))
        first, step = self._random.choice(((0, 1), (1, 1), (1, 1), (1, 3)))
        return range(first, first + count * step, step)

    def _work_seconds(self) -> int:
        # Of the jobs found running at any one moment, few are short and many are long.
        filling = self._timeline.now < self._timeline.opening
        if not filling and self._timeline.chance(self._rates.short):
            return self._random.randint(1, MINUTE - 1)
        long_share = _LONG_SHARE * _LONG_FACTOR if filling else _LONG_SHARE
        factor = _LONG_FACTOR if self._timeline.chance(long_share) else 1
        return math.ceil(self._random.expovariate(1) * self._rates.job_seconds * factor)

    def _limit_minutes(self, work_seconds: int, overruns: bool) -> int:
        # A job that starts while the cluster fills does its work after the opening.
        longest = self._timeline.later(work_seconds) - self._timeline.now
        if overruns:
            return math.ceil(longest / MINUTE)
        wanted = math.ceil(longest * self._random.uniform(1.1, 3) / MINUTE)
        return next((limit for limit in _LIMIT_MINUTES if limit >= wanted), wanted)

    def _cpus(self, kind: NodeKind) -> int:
        cpus = round(kind.cpus * self._random.choice(_NODE_FRACTIONS) * self._size)
        return min(max(cpus, 1), kind.cpus)

    def _devices(self, kind: NodeKind) -> tuple[int, str | None, int]:
        """Draws, for each node, whole GPUs, their model if it matters, and shards."""
        if not kind.gpus:
            return 0, None, 0
        if kind.shards_per_gpu and self._timeline.chance(_SHARDS_SHARE):
            return 0, None, self._random.randint(1, kind.shards_per_gpu - 1)
        model = self._random.choice(kind.gpus) if self._timeline.chance(_MODEL_SHARE) else None
        return self._random.choice((1, 1, 1, 2)), model, 0
