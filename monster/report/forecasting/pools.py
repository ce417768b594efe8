"""The sets of hardware that can run out: the cluster, each partition's nodes and each GPU model."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

PoolResource = Literal["cpu", "memory", "gpu"]


class NodeType(NamedTuple):
    """A row of monster.inventory."""

    label: str
    partitions: list[str]
    nodes: int
    cpus: int
    memory_mib: float | None
    gpu_models: list[str | None]
    gpu_counts: list[int]


class Pool(NamedTuple):
    """A set of hardware. With a `partition`, only its nodes count. A GPU model's pool has only GPUs."""

    kind: Literal["cluster", "partition", "gpu_model"]
    partition: str | None = None
    gpu_model: str | None = None

    @property
    def resources(self) -> tuple[PoolResource, ...]:
        return ("gpu",) if self.kind == "gpu_model" else ("cpu", "memory", "gpu")

    def includes_model(self, gpu_model: str | None) -> bool:
        return self.kind != "gpu_model" or gpu_model == self.gpu_model

    def members(self, inventory: Iterable[NodeType]) -> list[NodeType]:
        within = (each for each in inventory if self.partition in (None, *each.partitions))
        return [each for each in within if self.kind != "gpu_model" or self.gpu_model in each.gpu_models]

    def per_node(self, node: NodeType, resource: PoolResource) -> float:
        """Gives how much of a resource one node adds to the pool. Memory is in GiB."""
        if resource == "gpu":
            gpus = zip(node.gpu_models, node.gpu_counts, strict=True)
            return sum(count for model, count in gpus if self.includes_model(model))
        return node.cpus if resource == "cpu" else (node.memory_mib or 0) / 1024

    def installed(self, inventory: Iterable[NodeType], resource: PoolResource) -> float:
        return sum(each.nodes * self.per_node(each, resource) for each in self.members(inventory))

    def share_of(self, partition: str | None, inventory: list[NodeType], resource: PoolResource) -> float:
        """Gives the share of a partition's jobs that is on this pool's nodes, if they spread evenly."""
        if self.partition in (None, partition):
            return 1
        their_nodes = self._replace(partition=partition).members(inventory) if partition else []
        on_all_their_nodes = self._replace(partition=None).installed(their_nodes, resource)
        return self.installed(their_nodes, resource) / (on_all_their_nodes or 1)
