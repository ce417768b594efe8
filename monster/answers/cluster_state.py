"""Describes the cluster as one poll saw it, live or stored."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from monster.answers.names import natural_key, require_known
from monster.errors import MonsterError
from monster.parse.fleet import partly_reserved
from monster.parse.totals import CapacityTotals
from monster.records import Capacity, CapacityTotal, Node, Snapshot
from monster.settings import CapacitySettings

# The nodes of some partitions, each with its capacity.
MemberNodes = Sequence[tuple[Node, Capacity]]


class JobsNeed(enum.Enum):
    """Says how much a live command needs the jobs, which are slow to fetch from a large queue."""

    NONE = enum.auto()
    # They would fill in figures that can also be shown as unknown.
    IF_QUICK = enum.auto()
    REQUIRED = enum.auto()


# Decides that need from a state that has only the nodes.
JobsNeedRule = Callable[["ClusterState"], JobsNeed]


@dataclass(frozen=True)
class ClusterState:
    """Wraps one poll's snapshot with the look-ups that `nodes`, `util` and `partitions` share."""

    snapshot: Snapshot
    settings: CapacitySettings
    saw_jobs: bool
    # The number of records that could not be read.
    rejected: int
    is_live: bool = False

    @property
    def lacks_jobs(self) -> bool:
        """Tells whether the jobs' figures are unknown. In a stored poll, the last jobs seen stand in."""
        return self.is_live and not self.saw_jobs

    @property
    def name(self) -> str:
        return self.snapshot.cluster or ""

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.snapshot.time, UTC)

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self.snapshot.nodes or {}

    @property
    def was_stored_late(self) -> bool:
        """Tells whether this poll was stored after a later one.

        Such a poll adds its totals and samples but changes no interval, so the two disagree.
        """
        totals = self.snapshot.capacity_totals
        if not totals:
            return False
        cpu_totals = (total for total in totals if total.partition is None and total.resource == "cpu")
        capacities = (self.snapshot.capacities or {}).values()
        by_node = sum(each.allocated_cpus + each.overallocated_cpus for each in capacities)
        return by_node != sum(total.allocated + total.overallocated for total in cpu_totals)

    def partition_names(self) -> set[str]:
        """Returns every partition's name. Before v0.0.40, only its nodes and jobs name a hidden one."""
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

    def members(self, partitions: list[str] | None) -> MemberNodes:
        """Returns the nodes of any of these partitions, or for None all nodes, in order and each once."""
        if partitions:
            require_known("partition", partitions, self.partition_names())
        capacities = self.capacities()
        nodes = [self.nodes[name] for name in sorted(self.nodes, key=natural_key)]
        if partitions:
            nodes = [node for node in nodes if not set(partitions).isdisjoint(node.config.partitions)]
        return [(node, capacities[node.name]) for node in nodes]

    def all_totals(self) -> Sequence[CapacityTotal]:
        """Returns the totals of the cluster and of every partition."""
        if self.capacities() and not self.snapshot.capacity_totals:
            raise MonsterError(
                "the totals of this poll are unknown, because a node's record could not be read. "
                "'monster nodes' shows the other nodes."
            )
        return self.snapshot.capacity_totals

    def totals(self, partitions: list[str] | None) -> list[CapacityTotal]:
        """Returns the totals of these partitions together, or for None those of the cluster.

        Those of several partitions are added up from their nodes, so that each node counts once.
        """
        totals = self.all_totals()
        if partitions and len(set(partitions)) > 1:
            sums = CapacityTotals()
            for node, capacity in self.members(partitions):
                sums.add(node, capacity)
            return [total for total in sums.rows() if total.partition is None]
        scope = partitions[0] if partitions else None
        return [total for total in totals if total.partition == scope]

    def uses_reserved_cores(self, members: MemberNodes) -> bool:
        """Tells whether a node is busy and partly reserved. Only its jobs show which free CPUs are."""
        reserved = partly_reserved(self.snapshot.reservations or {}, self.snapshot.time)
        return any(node.name in reserved and capacity.allocated_cpus for node, capacity in members)

    def allows_oversubscription(self, members: MemberNodes) -> bool:
        """Tells whether a busy node is in a partition that is known to let jobs share CPUs."""
        partitions = (self.snapshot.partitions or {}).items()
        sharing = {name for name, each in partitions if (each.max_jobs_per_cpu or 1) > 1}
        return any(
            capacity.allocated_cpus and not sharing.isdisjoint(node.config.partitions)
            for node, capacity in members
        )
