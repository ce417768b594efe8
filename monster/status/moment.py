"""The cluster at one poll, live or stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from monster.errors import MonsterError
from monster.parse.capacity import node_capacity
from monster.parse.fleet import partly_reserved
from monster.records import Capacity, Node, Snapshot
from monster.settings import CapacitySettings
from monster.status.rows import natural, require_known


@dataclass(frozen=True)
class Moment:
    snapshot: Snapshot
    settings: CapacitySettings
    saw_jobs: bool
    rejected: int

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.snapshot.time, UTC)

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self.snapshot.nodes or {}

    @property
    def is_patched(self) -> bool:
        """A poll that arrives after a later one adds its totals and samples, but changes no interval."""
        whole = (t for t in self.snapshot.capacity_totals if t.partition is None and t.resource == "cpu")
        by_node = sum(capacity.allocated_cpus for capacity in (self.snapshot.capacities or {}).values())
        return by_node != sum(total.allocated + total.overallocated for total in whole)

    def partition_names(self) -> set[str]:
        """Before v0.0.40, a hidden partition is named only by its nodes and jobs."""
        names = {name for node in self.nodes.values() for name in node.config.partitions}
        names.update(self.snapshot.partitions or ())
        return names | {total.partition for total in self.snapshot.queue_totals if total.partition}

    def capacities(self) -> Mapping[str, Capacity]:
        if self.snapshot.capacities is None:
            raise MonsterError(
                f"in {self.snapshot.api_version} only the jobs tell what is allocated, "
                f"and this poll did not get them. {self.snapshot.error or ''}".rstrip()
            )
        return self.snapshot.capacities

    def members(self, partitions: list[str] | None, *, exact: bool) -> list[tuple[Node, Capacity]]:
        """The nodes of any of these partitions, in order, each once.

        Unless `exact`, what only the jobs can tell is left aside, so that a stored poll reads as a live
        one that fetched no jobs.
        """
        require_known("partition", partitions or (), self.partition_names() if partitions else ())
        capacities = self.capacities()
        nodes = [self.nodes[name] for name in sorted(self.nodes, key=natural)]
        if partitions:
            nodes = [node for node in nodes if not set(partitions).isdisjoint(node.config.partitions)]
        if exact:
            return [(node, capacities[node.name]) for node in nodes]
        cores = self._reserved_cores()
        return [
            (node, self._without_jobs(node, capacities[node.name], cores.get(node.name))) for node in nodes
        ]

    def busy_with_reserved_cores(self) -> list[str]:
        """The nodes on which only the jobs tell how many of the free CPUs are reserved."""
        return [name for name in self._reserved_cores() if name in self.nodes and self.nodes[name].use.cpus]

    def capacity_if(
        self, node: Node, *, exclusive: bool, reserved_cpus: int | None, settings: CapacitySettings
    ) -> Capacity:
        known = self.snapshot.partitions or {}
        use = replace(node.use, exclusive=exclusive, reserved_cpus=reserved_cpus)
        own = [known[name] for name in node.config.partitions if name in known]
        return node_capacity(replace(node, use=use), own, settings)

    def _reserved_cores(self) -> dict[str, dict[str, int]]:
        return partly_reserved(self.snapshot.reservations or {}, self.snapshot.time)

    def _without_jobs(self, node: Node, capacity: Capacity, cores: Mapping[str, int] | None) -> Capacity:
        held = capacity.cause == "exclusive"
        # An --exclusive job takes every CPU, so its node looks like any other full one.
        full = node.state.state == "ALLOCATED" or not capacity.spare_cpus + capacity.reserved_cpus
        if not cores and not (held and full):
            return capacity
        reserved = sum(cores.values()) * node.config.cpus_per_core if cores else None
        return self.capacity_if(
            node, exclusive=held and not full, reserved_cpus=reserved, settings=self.settings
        )
