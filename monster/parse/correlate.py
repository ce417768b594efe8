"""Works out what a job holds on each of its nodes, and says when that is an estimate."""

import functools
import itertools
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from monster.parse.apportion import apportion
from monster.records import UNTYPED, Allocation, Gpus, Grant, Job, Node, NodeConfig, ReportedJob, Run
from monster.sources.slurm.gres import billing_units, parse_tres

_NO_GPUS = Gpus()


def correlate(job: ReportedJob, nodes: Mapping[str, Node]) -> dict[str, Allocation]:
    """Gives the job's allocation on each node, by the node's name."""
    run, grants = job.run, job.grants
    if not grants:
        return {}
    configs = [node.config if (node := nodes.get(grant.node)) else None for grant in grants]
    cpus, cpus_exact = _cpus(run, grants, configs)
    memory, memory_exact = _memory(run, grants, cpus)
    gpus, gpus_exact = _gpus(job, configs)
    estimated = not (cpus_exact and memory_exact and gpus_exact)
    return {
        grant.node: Allocation(
            cpus=cpus[i],
            cpu_ids=_cpu_ids(grant, configs[i]),
            memory_mib=memory[i],
            gpus=sum(gpus[i].counts),
            gpu_models=gpus[i].models,
            gpu_counts=gpus[i].counts,
            gpu_indexes=gpus[i].indexes,
            shards=gpus[i].shards,
            suspended=False,
            estimated=estimated,
        )
        for i, grant in enumerate(grants)
    }


def _cpus(
    run: Run, grants: Sequence[Grant], configs: Sequence[NodeConfig | None]
) -> tuple[Sequence[int | None], bool]:
    """Gives the CPUs on each node, and whether they are exact."""
    given = [grant.cpus for grant in grants]
    counts = [count for count in given if count is not None]
    if len(counts) < len(given):
        if run.cpus is None and not grants[0].cores:
            return given, True
        # v0.0.38 to v0.0.40 list only cores, of which a job may hold every thread or just one.
        counts = [grant.core_count for grant in grants]
        if run.cpus is None:
            return _threads(grants, configs), False
    if run.cpus is None or run.cpus == sum(counts):
        return counts, True
    # Slurm accounts for whole sockets or nodes, even where it lists only the CPUs that the job may use.
    for whole in (_threads, _whole_sockets, _whole_nodes):
        if sum(cpus := whole(grants, configs)) == run.cpus and all(cpus):
            return cpus, True
    return apportion(run.cpus, counts), len(grants) == 1


def _threads(grants: Sequence[Grant], configs: Sequence[NodeConfig | None]) -> list[int]:
    return [
        grant.core_count * (config.cpus_per_core if config else 1)
        for grant, config in zip(grants, configs, strict=True)
    ]


def _whole_sockets(grants: Sequence[Grant], configs: Sequence[NodeConfig | None]) -> list[int]:
    return [
        _sockets_used(grant) * (config.cpus // (config.sockets or 1)) if config else 0
        for grant, config in zip(grants, configs, strict=True)
    ]


def _sockets_used(grant: Grant) -> int:
    return len([cores for cores in (grant.cores or {}).values() if cores])


def _whole_nodes(grants: Sequence[Grant], configs: Sequence[NodeConfig | None]) -> list[int]:
    return [config.cpus - config.system_cpus if config else 0 for config in configs]


def as_accounted(job: Job) -> Job:
    """Gives a job that was polled and spooled earlier the billing and the CPUs that accounting charges."""
    run, shares = job.run, job.allocations
    if run.start_time is not None:
        run = replace(run, billing=billing_units(parse_tres(run.allocated_tres), run.billing))
    counts = [share.cpus for share in shares.values() if share.cpus is not None]
    if run.cpus is not None and len(counts) == len(shares) > 0 and sum(counts) != run.cpus:
        shares = {
            node: replace(share, cpus=cpus, estimated=share.estimated or len(counts) > 1)
            for (node, share), cpus in zip(shares.items(), apportion(run.cpus, counts), strict=True)
        }
    return job if (run, shares) == (job.run, job.allocations) else Job(run, shares)


def _cpu_ids(grant: Grant, config: NodeConfig | None) -> str | None:
    """As scontrol's CPU_IDs: Slurm's own numbering, every thread of each core held."""
    if not (grant.cores and config and config.cores and config.threads):
        return None
    return _cpu_id_ranges(tuple(grant.cores.items()), config.cores, config.threads)


@functools.lru_cache(4096)
def _cpu_id_ranges(
    sockets: tuple[tuple[int, tuple[int, ...]], ...], cores_per_socket: int, threads: int
) -> str | None:
    cores = sorted(socket * cores_per_socket + core for socket, held in sockets for core in held)
    parts = []
    for _, adjacent in itertools.groupby(enumerate(cores), lambda pair: pair[1] - pair[0]):
        span = [core for _, core in adjacent]
        first, last = span[0] * threads, (span[-1] + 1) * threads - 1
        parts.append(f"{first}-{last}" if last > first else str(first))
    return ",".join(parts) or None


def _memory(
    run: Run, grants: Sequence[Grant], cpus: Sequence[int | None]
) -> tuple[Sequence[int | None], bool]:
    """Gives the MiB on each node, and whether they are exact."""
    given = [grant.memory_mib for grant in grants]
    if None not in given or run.memory_mib is None:
        return given, True
    weights = [max(count or 0, 0) if run.memory_per_cpu_mib else 1 for count in cpus]
    return apportion(run.memory_mib, weights), len(grants) == 1 or bool(run.memory_per_node_mib)


def _gpus(job: ReportedJob, configs: Sequence[NodeConfig | None]) -> tuple[Sequence[Gpus], bool]:
    """Gives the GPUs on each node, and whether they are exact."""
    run = job.run
    details = [grant.gpus for grant in job.grants]
    exact = True
    if None in details:
        if not (run.gpus or run.shards):
            return [_NO_GPUS] * len(details), True
        # Slurm drops the details when a job ends, so one that no poll saw running has only totals.
        by_model = zip(run.gpu_models, run.gpu_counts, strict=True)
        splits = [apportion(count, _installed(configs, model)) for model, count in by_model]
        shards = apportion(run.shards or 0, [config.shards if config else 0 for config in configs])
        if job.gpus_per_node and len(splits) == 1 and job.gpus_per_node * len(details) == run.gpus:
            splits = [[job.gpus_per_node] * len(details)]
        else:
            installed = sum(config.gpus for config in configs if config)
            exact = len(details) == 1 or (run.gpus == installed and not run.shards)
        details = [
            Gpus(
                tuple(model for model, split in zip(run.gpu_models, splits, strict=True) if split[i]),
                tuple(split[i] for split in splits if split[i]),
                shards=shards[i],
            )
            for i in range(len(details))
        ]
    return [
        _with_model(gpus or _NO_GPUS, config) for gpus, config in zip(details, configs, strict=True)
    ], exact


def _installed(configs: Sequence[NodeConfig | None], model: str) -> list[int]:
    """Counts each node's GPUs of this model, or of any model for an untyped request."""
    return [
        sum(n for m, n in zip(config.gpu_models, config.gpu_counts, strict=True) if model in (m, UNTYPED))
        if config
        else 0
        for config in configs
    ]


def _with_model(gpus: Gpus, config: NodeConfig | None) -> Gpus:
    """Names an untyped GPU after the node's model, if the node has only one."""
    if gpus.models == (UNTYPED,) and config and len(config.gpu_models) == 1:
        return Gpus(config.gpu_models, gpus.counts, gpus.indexes, gpus.shards)
    return gpus
