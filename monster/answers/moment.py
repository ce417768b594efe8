"""The cluster at one poll, live or stored."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from monster.answers.rows import natural, require_known
from monster.errors import MonsterError
from monster.parse.fleet import partly_reserved
from monster.parse.totals import CapacityTotals
from monster.records import Capacity, CapacityTotal, Node, Snapshot
from monster.settings import CapacitySettings

Members = Sequence[tuple[Node, Capacity]]


class JobsNeed(enum.Enum):
    """What a live command wants of the jobs, which are slow to fetch from a large queue."""

    NONE = enum.auto()
    # They would fill in figures that can also be shown as unknown.
    IF_QUICK = enum.auto()
    REQUIRED = enum.auto()


NeedRule = Callable[["Moment"], JobsNeed]


@dataclass(frozen=True)
class Moment:
    snapshot: Snapshot
    settings: CapacitySettings
    saw_jobs: bool
    rejected: int
    is_live: bool = False

    @property
    def lacks_jobs(self) -> bool:
        """Whether what only the jobs tell is unknown. In a stored poll, the last ones seen stand in."""
        return self.is_live and not self.saw_jobs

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
        if not self.snapshot.capacity_totals:
            return False
        capacities = (self.snapshot.capacities or {}).values()
        by_node = sum(each.allocated_cpus + each.overallocated_cpus for each in capacities)
        return by_node != sum(total.allocated + total.overallocated for total in whole)

    def partition_names(self) -> set[str]:
        """Before v0.0.40, a hidden partition is named only by its nodes and jobs."""
        names = {name for node in self.nodes.values() for name in node.config.partitions}
        names.update(self.snapshot.partitions or ())
        return names | {total.partition for total in self.snapshot.queue_totals if total.partition}

    def capacities(self) -> Mapping[str, Capacity]:
        if self.snapshot.capacities is None:
            raise MonsterError(
                f"this poll, in {self.snapshot.api_version}, does not tell what is allocated. "
                f"{self.snapshot.error or ''}".rstrip()
            )
        return self.snapshot.capacities

    def members(self, partitions: list[str] | None) -> Members:
        """The nodes of any of these partitions, in order, each once."""
        require_known("partition", partitions or (), self.partition_names() if partitions else ())
        capacities = self.capacities()
        nodes = [self.nodes[name] for name in sorted(self.nodes, key=natural)]
        if partitions:
            nodes = [node for node in nodes if not set(partitions).isdisjoint(node.config.partitions)]
        return [(node, capacities[node.name]) for node in nodes]

    def all_totals(self) -> Sequence[CapacityTotal]:
        """Those of the cluster and of every partition."""
        if self.capacities() and not self.snapshot.capacity_totals:
            raise MonsterError(
                "the totals of this poll are unknown, because a node's record could not be read. "
                "'monster nodes' shows the other nodes."
            )
        return self.snapshot.capacity_totals

    def totals(self, partitions: list[str] | None) -> list[CapacityTotal]:
        """The poll's own totals. Those of several partitions are added up from their nodes, each once."""
        totals = self.all_totals()
        if partitions and len(set(partitions)) > 1:
            sums = CapacityTotals()
            for node, capacity in self.members(partitions):
                sums.add(node, capacity)
            return [total for total in sums.rows() if total.partition is None]
        scope = partitions[0] if partitions else None
        return [total for total in totals if total.partition == scope]

    def uses_reserved_cores(self, members: Members) -> bool:
        """Whether a node is busy and partly reserved. Only its jobs tell which free CPUs are reserved."""
        reserved = partly_reserved(self.snapshot.reservations or {}, self.snapshot.time)
        return any(node.name in reserved and capacity.allocated_cpus for node, capacity in members)

    def allows_oversubscription(self, members: Members) -> bool:
        """Whether a busy node is in a partition that is known to let jobs share CPUs."""
        partitions = (self.snapshot.partitions or {}).items()
        sharing = {name for name, each in partitions if (each.max_jobs_per_cpu or 1) > 1}
        return any(
            capacity.allocated_cpus and not sharing.isdisjoint(node.config.partitions)
            for node, capacity in members
        )
