"""Reads one record of /nodes."""

import functools
import math
import re
from collections.abc import Set

from pydantic import AliasChoices, AliasPath, Field

from monster.records import Node, NodeConfig, NodeState, NodeUse, Sample
from monster.sources.slurm.gres import SHARED_GPUS, Gres, gpus_in, parse_gres, parse_tres
from monster.sources.slurm.states import node_state
from monster.sources.slurm.unreadable import NODE, fields_in_doubt
from monster.sources.slurm.values import Count, Name, NonzeroCount, Number, Payload, Text, Time, Words

# Load and free memory come from slurmd. Without it Slurm repeats the last reading, or says 0.
SILENT_STATES = frozenset({"NOT_RESPONDING", "POWERED_DOWN", "POWERING_UP", "FUTURE"})
# Slurm 22.05 counts the cards that lend shards, not the shards.
_COUNTS_CARDS = re.compile(r"\bshard:[^,]*\(IDX:\d")


class NodeReading(Payload):
    """A node's readings, which are read apart because they change for many nodes in every poll."""

    cpu_load: Count = None
    free_memory: Count = Field(None, validation_alias=AliasChoices("free_mem", "free_memory"))
    watts: NonzeroCount = Field(None, validation_alias=AliasPath("energy", "current_watts"))

    def sample(self, node: Node) -> Sample:
        if node.state.state in SILENT_STATES or not SILENT_STATES.isdisjoint(node.state.flags):
            return Sample(None, None, None)
        total, free = node.config.memory_mib, self.free_memory
        # From v0.0.40 an unknown load is 0, and only the missing free memory tells.
        load = None if free is None and self.cpu_load == 0 else self.cpu_load
        # Slurm gives no real total. Once all of the configured one is free, as with its default of 1 MiB,
        # the node has more than that, and how much is in use cannot be told.
        used = total - free if total is not None and free is not None and free < total else None
        return Sample(load, used, self.watts)


class NodePayload(Payload):
    name: Name
    state: Words
    cpus: Count
    state_flags: Words = ()
    hostname: Text = None
    address: Text = None
    effective_cpus: Count = None
    tres: Text = None
    sockets: Count = None
    cores: Count = None
    threads: Count = None
    real_memory: Count = None
    specialized_memory: Count = None
    gres: Text = None
    gres_used: Text = None
    features: Words = ()
    weight: Number = None
    partitions: Words = ()
    architecture: Text = None
    operating_system: Text = None
    version: Text = Field(None, validation_alias=AliasChoices("version", "slurmd_version"))
    boot_time: Time = None
    reason: Text = None
    reason_changed_at: Time = None
    reason_set_by_user: Text = None
    reservation: Text = None
    alloc_cpus: Count = None
    alloc_memory: Count = None
    owner: Text = None
    mcs_label: Text = None

    def record(self, unreadable: Set[str] = frozenset()) -> Node:
        """Makes monster's record of the node. The `unreadable` fields of the payload were made null."""
        cpus = parse_tres(self.tres).cpus if self.cpus is None else self.cpus
        if cpus is None:
            raise ValueError("cpus: the number of CPUs is not given")
        state, flags = node_state(self.state + self.state_flags)
        if (
            self.reason
            and state != "DOWN"
            and self.model_fields_set.isdisjoint({"state_flags", "alloc_cpus"})
        ):
            # v0.0.36 has no flags, but Slurm keeps a reason only on a node that is down or drained.
            flags = flags or ("DRAIN",)
        cpus, gpus = max(cpus, 0), gpus_in(self.gres)
        config = NodeConfig(
            hostname=self.hostname,
            address=self.address,
            cpus=cpus,
            system_cpus=max(cpus - (self.effective_cpus or cpus), 0),
            sockets=self.sockets,
            cores=self.cores,
            threads=self.threads,
            memory_mib=self.real_memory,
            system_memory_mib=self.specialized_memory or 0,
            gpus=sum(gpus.counts),
            gpu_models=gpus.models,
            gpu_counts=gpus.counts,
            shards=gpus.shards,
            gres=self.gres,
            features=self.features,
            weight=self.weight,
            partitions=tuple(sorted(self.partitions)),
            architecture=self.architecture,
            operating_system=self.operating_system,
            slurm_version=self.version,
            boot_time=self.boot_time,
            shard_gpus=_cards_with_shards(self.gres_used),
        )
        reason_time = self.reason_changed_at if self.reason else None
        return Node(
            self.name,
            config,
            NodeState(state, flags, self.reason, reason_time, self.reason_set_by_user, self.reservation),
            NodeUse(
                cpus=self.alloc_cpus,
                memory_mib=self.alloc_memory,
                gpu_counts=_cards_in_use(self.gres, self.gres_used),
                shards=None if _COUNTS_CARDS.search(self.gres_used or "") else gpus_in(self.gres_used).shards,
                exclusive=bool(self.owner or self.mcs_label),
                gpus_known=bool(self.gres_used) or not gpus.counts or state not in ("ALLOCATED", "MIXED"),
            ),
            fields_in_doubt(NODE, unreadable),
        )


@functools.lru_cache(4096)
def _cards_in_use(gres: str | None, gres_used: str | None) -> tuple[int, ...]:
    """Counts by configured model. A card that lends a shard cannot be given out whole, so is in use."""
    gpus = gpus_in(gres)
    # In the order of the configuration, which is that of the indexes.
    cards = [
        entry.model
        for entry in parse_gres(gres)
        if entry.name == "gpu"
        for _ in range(min(entry.amount, 256))
    ]
    free = dict(zip(gpus.models, gpus.counts, strict=True))
    for entry in parse_gres(gres_used):
        if entry.name == "gpu":
            _take(free, entry.model, entry.amount)
        elif entry.name in SHARED_GPUS and entry.indexes:
            for index in entry.indexes:
                _take(free, entry.model or (cards[index] if index < len(cards) else ""), 1)
        elif entry.name in SHARED_GPUS:
            _take(free, entry.model, _fewest_cards(entry, gres))
    return tuple(count - free[model] for model, count in zip(gpus.models, gpus.counts, strict=True))


@functools.lru_cache(4096)
def _cards_with_shards(gres_used: str | None) -> int | None:
    """Counts the cards that can lend shards, where Slurm lists them, as in `shard:0(0/8,0/0)`."""
    lists = re.findall(r"\bshard:[^(,]*\(([\d/,]+)\)", gres_used or "")
    return sum(len(re.findall(r"/[1-9]", each)) for each in lists) or None


def _take(free: dict[str, int], model: str, amount: int) -> None:
    """Takes cards from `free`. Slurm may name a model in the configuration or the use alone."""
    for candidate in [model] if model in free else list(free):
        taken = min(amount, free[candidate])
        free[candidate] -= taken
        amount -= taken


def _fewest_cards(shared: Gres, gres: str | None) -> int:
    """Gives the fewest cards that could lend this many shards."""
    configured = sum(entry.amount for entry in parse_gres(gres) if entry.name == shared.name)
    return math.ceil(shared.amount * sum(gpus_in(gres).counts) / configured) if configured else 0
