"""A cluster's nodes, partitions and reservations over time."""

from collections.abc import Iterable, Mapping
from typing import Any

from monster.records import Alias, Capacity, NodeConfig, NodeState, Partition, Reservation, Snapshot
from monster.store.bulk import Bulk
from monster.store.intervals import Boundary, Intervals
from monster.store.statements import statements

WRITER = statements("writer")


class NodeIds(dict[str, int]):
    def __init__(self, bulk: Bulk, cluster_id: int) -> None:
        super().__init__(bulk.rows(WRITER["node_ids"], cluster_id))
        self._bulk, self._cluster_id = bulk, cluster_id

    def register(self, names: Iterable[str]) -> None:
        if new := list(dict.fromkeys(name for name in names if name not in self)):
            self.update(self._bulk.rows(WRITER["add_nodes"], self._cluster_id, new))


class NodeHistory:
    def __init__(self, bulk: Bulk, cluster_id: int, node_ids: NodeIds) -> None:
        self._ids = node_ids
        self._configs = Intervals(bulk, cluster_id, "node_configs", ["node_id"], NodeConfig)
        self._aliases = Intervals(bulk, cluster_id, "node_aliases", ["node_id"], Alias)
        self._states = Intervals(bulk, cluster_id, "node_states", ["node_id"], NodeState, split=True)
        self._capacities = Intervals(bulk, cluster_id, "node_capacities", ["node_id"], Capacity, split=True)
        self._partitions = Intervals(bulk, cluster_id, "partitions", ["name"], Partition)
        self._reservations = Intervals(bulk, cluster_id, "reservations", ["name"], Reservation)

    def apply(self, snapshot: Snapshot, moment: Boundary) -> None:
        assert snapshot.nodes is not None
        ids = self._ids
        unreadable = {(ids[name],) for name in snapshot.unreadable("node", ids)}
        nodes = self._by_id(snapshot.nodes)
        self._configs.set_all({key: node.config for key, node in nodes.items()}, moment, unreadable)
        self._states.set_all({key: node.state for key, node in nodes.items()}, moment, unreadable)
        if snapshot.capacities is not None:
            self._capacities.set_all(self._by_id(snapshot.capacities), moment, unreadable)
        if snapshot.aliases is not None:
            # A node that Slurm no longer lists keeps its last names.
            absent = self._aliases.open.keys() - nodes.keys()
            self._aliases.set_all(self._by_id(snapshot.aliases), moment, absent)
        named: tuple[tuple[str, Intervals[Any], Mapping[str, Any] | None], ...] = (
            ("partition", self._partitions, snapshot.partitions),
            ("reservation", self._reservations, snapshot.reservations),
        )
        for kind, intervals, values in named:
            if values is not None:
                unknown = {(name,) for name in snapshot.unreadable(kind, (key[0] for key in intervals.open))}
                intervals.set_all({(name,): value for name, value in values.items()}, moment, unknown)

    def listed_names(self) -> list[str]:
        """The nodes of the last poll."""
        listed = self._configs.open
        return [name for name, node_id in self._ids.items() if (node_id,) in listed]

    def flush(self) -> None:
        for intervals in (
            self._configs,
            self._aliases,
            self._states,
            self._capacities,
            self._partitions,
            self._reservations,
        ):
            intervals.flush()

    def _by_id(self, values: Mapping[str, Any]) -> dict[tuple[Any, ...], Any]:
        ids = self._ids
        return {(ids[name],): value for name, value in values.items()}
