"""The sets of hardware that can run out: the cluster, each partition's nodes and each GPU model."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Resource = Literal["cpu", "memory", "gpu"]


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
    """With a `partition`, only its nodes count. A pool of GPUs has no other resource."""

    kind: Literal["cluster", "partition", "gpu_model"]
    partition: str | None = None
    gpu_model: str | None = None

    @property
    def resources(self) -> tuple[Resource, ...]:
        return ("gpu",) if self.kind == "gpu_model" else ("cpu", "memory", "gpu")

    def counts(self, gpu_model: str | None) -> bool:
        return self.kind != "gpu_model" or gpu_model == self.gpu_model

    def members(self, inventory: Iterable[NodeType]) -> list[NodeType]:
        within = (each for each in inventory if self.partition in (None, *each.partitions))
        return [each for each in within if self.kind != "gpu_model" or self.gpu_model in each.gpu_models]

    def per_node(self, node: NodeType, resource: Resource) -> float:
        """Memory is in GiB."""
        if resource == "gpu":
            return sum(
                n for model, n in zip(node.gpu_models, node.gpu_counts, strict=True) if self.counts(model)
            )
        return node.cpus if resource == "cpu" else (node.memory_mib or 0) / 1024

    def installed(self, inventory: Iterable[NodeType], resource: Resource) -> float:
        return sum(each.nodes * self.per_node(each, resource) for each in self.members(inventory))

    def share_of(self, partition: str | None, inventory: list[NodeType], resource: Resource) -> float:
        """How much of what a partition's jobs hold is on this pool's nodes, if they spread evenly."""
        if self.partition in (None, partition):
            return 1
        theirs = self._replace(partition=partition).members(inventory) if partition else []
        return self.installed(theirs, resource) / (
            self._replace(partition=None).installed(theirs, resource) or 1
        )
