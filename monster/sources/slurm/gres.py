"""Reads Slurm's GRES and TRES strings, and its lists of indexes and array tasks."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from monster.records import UNTYPED, Gpus

MAX_GPU_INDEX = 4096
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50}
_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d+)?)([KMGTP]?)", re.IGNORECASE)
# Commas also occur inside the brackets.
_ENTRY = re.compile(r"([^,(]+)((?:\([^)]*\))*)")
_RANGE = re.compile(r"(\d{1,10})(?:-(\d{1,10})(?::([1-9]\d{0,9}))?)?")
_NOT_MODELS = frozenset({"(null)", "no_consume"})
SHARED_GPUS = ("shard", "mps")


class Gres(NamedTuple):
    name: str
    model: str
    amount: int
    # The cards involved, where Slurm names them.
    indexes: tuple[int, ...] | None


class Tres(NamedTuple):
    cpus: int | None
    memory_mib: int | None
    nodes: int | None
    gpus: Gpus
    billing: float | None


@functools.lru_cache(4096)
def parse_gres(text: str | None) -> tuple[Gres, ...]:
    """Reads `gpu:a100:2(IDX:0,3),shard:1(1/4,0/4)`, and requests such as `gres/gpu=2`."""
    entries = []
    for spelling, detail in _ENTRY.findall((text or "").replace(":(null)", "").replace(";", ",")):
        name, *parts = re.split("[:=]", re.sub("^gres[/:]", "", spelling.strip()))
        if parts and _AMOUNT.fullmatch(parts[-1]):
            amount = _amount(parts.pop())
        elif counted := re.search(r"CNT:(\w+)", detail):
            amount = _amount(counted[1])
        else:
            amount = 1
        model = next((part for part in parts if part not in _NOT_MODELS), UNTYPED)
        entries.append(Gres(name, model, amount or 0, _indexes(detail)))
    return tuple(entries)


@functools.lru_cache(4096)
def gpus_in(text: str | None) -> Gpus:
    """Adds up the GPUs and shards of a GRES string."""
    entries = [entry for entry in parse_gres(text) if entry.amount]
    whole: Counter[str] = Counter()
    indexes: set[int] = set()
    for entry in entries:
        if entry.name == "gpu":
            whole[entry.model] += entry.amount
        if entry.name == "gpu" or entry.name in SHARED_GPUS:
            indexes.update(entry.indexes or ())
    shards = sum(entry.amount for entry in entries if entry.name == "shard")
    return counted_gpus(whole, shards, tuple(sorted(indexes)))


def counted_gpus(by_model: Counter[str], shards: int = 0, indexes: tuple[int, ...] = ()) -> Gpus:
    models = sorted(model for model, count in by_model.items() if count > 0)
    return Gpus(tuple(models), tuple(by_model[model] for model in models), indexes, shards)


@functools.lru_cache(4096)
def parse_tres(text: str | None) -> Tres:
    """Reads `cpu=8,mem=62.50G,node=1,gres/gpu=2,gres/gpu:a100=2`."""
    amounts = {name: value for name, _, value in (part.partition("=") for part in (text or "").split(","))}
    gpus, shards = (_by_model(amounts, name) for name in ("gres/gpu", "gres/shard"))
    memory = amounts.get("mem", "")
    memory_bytes = _amount(memory + "M" if memory[-1:].isdigit() else memory)
    billing = _amount(amounts.get("billing", ""))
    return Tres(
        cpus=_amount(amounts.get("cpu", "")),
        memory_mib=None if memory_bytes is None else min(round(memory_bytes / 2**20), 2**63 - 1),
        nodes=_amount(amounts.get("node", "")),
        gpus=counted_gpus(gpus, shards.total()),
        billing=None if billing is None else float(billing),
    )


def billing_units(allocated: Tres, billable: float | None) -> float | None:
    """What accounting charges: the whole part of slurmctld's `billable`, which a TRES list omits if 0."""
    if allocated.billing is not None:
        return allocated.billing
    return float(math.floor(billable)) if billable is not None and math.isfinite(billable) else None


def count_tasks(text: str) -> tuple[int, bool]:
    """How many tasks `1-9,12,20-98:2%5` names, and whether Slurm cut the list short."""
    ranges, cut = task_ranges(text)
    certain = sum(map(len, ranges))
    return (certain + 1 if cut else certain), cut


def task_ranges(text: str) -> tuple[list[range], bool]:
    """The tasks that are certain, and whether there are more."""
    ranges = text.partition("%")[0].strip("[]")
    if cut := ranges.endswith("..."):
        # The cut may fall inside a number, so the last range is only good for one task.
        ranges = ranges.rpartition(",")[0]
    return list(parse_ranges(ranges)), cut


def tasks_in_mask(mask: str) -> str:
    """Spells slurmdb's `0x2E` as `1-3,5`."""
    runs = (found.span() for found in re.finditer("1+", f"{int(mask, 16):b}"[::-1]))
    return ",".join(f"{first}-{stop - 1}" if stop - first > 1 else str(first) for first, stop in runs)


def parse_ranges(text: str) -> Iterator[range]:
    """Reads `1-9,12,20-98:2`. Raises ValueError on anything else."""
    for part in filter(None, text.split(",")):
        if not (match := _RANGE.fullmatch(part)):
            raise ValueError(f"{part[:40]!r} is not a number or a range")
        first, last, step = match.groups()
        yield range(int(first), int(last or first) + 1, int(step or 1))


def _amount(text: str) -> int | None:
    if not (match := _AMOUNT.fullmatch(text)):
        return None
    number, unit = match.groups()
    return round((float(number) if "." in number else int(number)) * _UNITS[unit.upper()])


def _by_model(amounts: dict[str, str], name: str) -> Counter[str]:
    """Counts by model. Typed counts repeat the untyped one, which may be missing or cover more models."""
    counts = Counter(
        {key.split(":", 1)[1]: _amount(n) or 0 for key, n in amounts.items() if key.startswith(f"{name}:")}
    )
    counts[UNTYPED] = (_amount(amounts.get(name, "")) or 0) - counts.total()
    return Counter({model: count for model, count in counts.items() if count > 0})


def _indexes(detail: str) -> tuple[int, ...] | None:
    if listed := re.search(r"IDX:([\d,-]*)", detail):
        ranges = list(parse_ranges(listed[1]))
        if sum(map(len, ranges)) > MAX_GPU_INDEX:
            return None
        return tuple(index for indexes in ranges for index in indexes)
    if taken := re.findall(r"(\d+)/\d+", detail):
        return tuple(index for index, count in enumerate(taken) if count.strip("0"))
    return None
