"""Slurm's spellings of resources: TRES, GRES, index lists and array ranges."""

from collections import Counter
from collections.abc import Iterable, Sequence

from monster.demo.hardware import GIB, NodeKind
from monster.demo.nodes import Allocation, Node, NodeRequest
from monster.sources.slurm.hostlists import fold

# Slurm writes a stepped range as first-last:step only when it is longer than this.
_LONGEST_LISTED = 10


def host_list(nodes: Sequence[Node]) -> str:
    names = [node.name for node in nodes]
    return fold(names) if len(names) > 1 else "".join(names)


def index_list(indexes: Iterable[int]) -> str:
    """Writes rising indexes as ranges, such as ``0-2,5``."""
    ranges: list[tuple[int, int]] = []
    for index in indexes:
        if ranges and index == ranges[-1][1] + 1:
            ranges[-1] = (ranges[-1][0], index)
        else:
            ranges.append((index, index))
    return ",".join(f"{first}-{last}" if last > first else str(first) for first, last in ranges)


def task_string(tasks: range, throttle: int) -> str:
    if not tasks:
        return ""
    if len(tasks) > _LONGEST_LISTED:
        text = f"{tasks[0]}-{tasks[-1]}" + (f":{tasks.step}" if tasks.step > 1 else "")
    else:
        text = index_list(tasks)
    return f"{text}%{throttle}" if throttle else text


def memory(mib: int) -> str:
    """Writes memory as Slurm does, which moves to the next unit only while half of it divides the amount."""
    amount, units = float(mib), "MGTP"
    while amount >= GIB and amount % (GIB // 2) == 0:
        amount, units = amount / GIB, units[1:]
    return f"{amount:.{0 if amount.is_integer() else 2}f}{units[0]}"


def tres(
    cpus: int,
    memory_mib: int,
    *,
    nodes: int = 0,
    billed: bool = True,
    gpus: Sequence[str | None] = (),
    shards: int = 0,
) -> str:
    """Writes a TRES string. `gpus` holds each device's model, or None for any. What is zero is left out."""
    counts = [("cpu", cpus), ("mem", memory(memory_mib) if memory_mib else ""), ("node", nodes)]
    counts += [("billing", cpus if billed else 0), ("gres/gpu", len(gpus))]
    counts += [(f"gres/gpu:{model}", gpus.count(model)) for model in sorted(filter(None, set(gpus)))]
    counts.append(("gres/shard", shards))
    return ",".join([f"{name}={count}" for name, count in counts if count])


def held_tres(allocations: Sequence[Allocation], cpus: int, *, nodes: int = 0, billed: bool = True) -> str:
    gpus = [allocation.node.kind.gpus[gpu] for allocation in allocations for gpu in allocation.gpus]
    memory_mib, shards = (
        sum(allocation.memory_mib for allocation in allocations),
        sum(allocation.shards for allocation in allocations),
    )
    return tres(cpus, memory_mib, nodes=nodes, billed=billed, gpus=gpus, shards=shards)


def configured_tres(kinds: Sequence[NodeKind], *, nodes: int = 0) -> str:
    gpus = [model for kind in kinds for model in kind.gpus]
    shards = sum(len(kind.gpus) * kind.shards_per_gpu for kind in kinds)
    cpus, memory_mib = sum(kind.cpus for kind in kinds), sum(kind.memory_mib for kind in kinds)
    return tres(cpus, memory_mib, nodes=nodes, gpus=gpus, shards=shards)


def requested_gres(need: NodeRequest) -> str:
    if need.shards:
        return f"shard:{need.shards}"
    return ":".join(filter(None, ("gpu", need.model, str(need.gpus)))) if need.gpus else ""


def configured_gres(kind: NodeKind) -> str:
    entries = [f"gpu:{model}:{count}(S:0-1)" for model, count in Counter(kind.gpus).items()]
    if kind.shards_per_gpu:
        entries.append(f"shard:{len(kind.gpus) * kind.shards_per_gpu}(S:0-1)")
    return ",".join(entries)


def used_gres(node: Node) -> str:
    entries = _gpu_entries(node.kind, node.allocations, dict.fromkeys(node.kind.gpus), no_index="N/A")
    if node.kind.shards_per_gpu:
        entries.append(_shard_entry(node.kind, node.allocations))
    return ",".join(entries)


def gres_detail(allocation: Allocation, need: NodeRequest) -> str:
    kind = allocation.node.kind
    if allocation.shards:
        return _shard_entry(kind, [allocation])
    # A request for any model gets an entry for each of the node's models, even those it was not given.
    models = [need.model] if need.model else dict.fromkeys(kind.gpus)
    return ",".join(_gpu_entries(kind, [allocation], models, no_index=""))


def _gpu_entries(
    kind: NodeKind, allocations: Sequence[Allocation], models: Iterable[str], no_index: str
) -> list[str]:
    entries = []
    for model in models:
        gpus = sorted(gpu for allocation in allocations for gpu in allocation.gpus if kind.gpus[gpu] == model)
        entries.append(f"gpu:{model}:{len(gpus)}(IDX:{index_list(gpus) or no_index})")
    return entries


def _shard_entry(kind: NodeKind, allocations: Sequence[Allocation]) -> str:
    used = [sum(s.shards for s in allocations if s.sharded_gpu == gpu) for gpu in range(len(kind.gpus))]
    return f"shard:{sum(used)}({','.join(f'{count}/{kind.shards_per_gpu}' for count in used)})"
