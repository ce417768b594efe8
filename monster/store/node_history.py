"""Writes the history of a cluster's nodes, partitions and reservations."""

from collections.abc import Iterable, Mapping
from typing import Any

from monster.parse.last_known import completed_blanks, completed_capacity, completed_node, doubts_of
from monster.records import Alias, Capacity, Node, NodeConfig, NodeState, Partition, Reservation, Snapshot
from monster.store.bulk import Bulk
from monster.store.intervals import Boundary, Intervals, Key
from monster.store.statements import statements

WRITER = statements("writer")


class NodeIds(dict[str, int]):
    """Maps the name of every node that a cluster has ever had to its id in the database."""

    def __init__(self, bulk: Bulk, cluster_id: int) -> None:
        super().__init__(bulk.rows(WRITER["node_ids"], cluster_id))
        self._bulk, self._cluster_id = bulk, cluster_id

    def register(self, names: Iterable[str]) -> None:
        """Gives an id to each name that has none yet."""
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
        """Collects the changes of a poll until `flush`. What it could not read stays as it is stored."""
        assert snapshot.nodes is not None
        rejected = {(self._ids[name],) for name in snapshot.unreadable("node", self._ids)}
        nodes = self._by_id(snapshot.nodes)
        capacities = self._by_id(snapshot.capacities or {})
        self._complete(nodes, capacities)
        self._configs.set_all({key: node.config for key, node in nodes.items()}, moment, rejected)
        self._states.set_all({key: node.state for key, node in nodes.items()}, moment, rejected)
        if snapshot.capacities is not None:
            self._capacities.set_all(capacities, moment, rejected)
        if snapshot.aliases is not None:
            # A node that Slurm no longer lists keeps its last names, as does one with an unreadable hostname.
            absent = self._aliases.open.keys() - nodes.keys()
            absent.update(key for key, node in nodes.items() if "hostname" in node.in_doubt)
            self._aliases.set_all(self._by_id(snapshot.aliases), moment, absent)
        if snapshot.partitions is not None:
            _set_by_name(self._partitions, "partition", snapshot.partitions, snapshot, moment)
        if snapshot.reservations is not None:
            _set_by_name(self._reservations, "reservation", snapshot.reservations, snapshot, moment)

    def _complete(self, nodes: dict[Key, Node], capacities: dict[Key, Capacity]) -> None:
        """Puts the stored values in the place of those in doubt."""
        for key in [key for key, node in nodes.items() if node.in_doubt]:
            config, state = self._configs.current(key), self._states.current(key)
            if config is None or state is None:
                continue
            nodes[key] = completed_node(config, state, nodes[key])
            stored = self._capacities.current(key)
            if stored and key in capacities:
                capacities[key] = completed_capacity(stored, state, capacities[key], nodes[key])

    def listed_names(self) -> list[str]:
        """Gives the names of the last poll's nodes."""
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

    def _by_id(self, values: Mapping[str, Any]) -> dict[Key, Any]:
        ids = self._ids
        return {(ids[name],): value for name, value in values.items()}


def _set_by_name(
    intervals: Intervals[Any], kind: str, records: Mapping[str, Any], snapshot: Snapshot, moment: Boundary
) -> None:
    """Sets all the partitions, or all the reservations."""
    doubts = doubts_of(snapshot, kind)
    values = {}
    for name, record in records.items():
        stored = intervals.current((name,))
        values[name,] = completed_blanks(stored, record, doubts) if doubts and stored else record
    rejected = snapshot.unreadable(kind, (name for (name,) in intervals.open))
    intervals.set_all(values, moment, {(name,) for name in rejected})
