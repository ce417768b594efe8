"""Keeps the nodes of the last good reply, with their capacity."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import zip_longest

from msgspec.structs import replace

from monster.parse.capacity import node_capacity
from monster.parse.clamp import ClampCounter
from monster.parse.node_use import with_jobs
from monster.parse.queue import Queue
from monster.parse.totals import CapacityTotals
from monster.records import Capacity, Node, Partition, Reservation
from monster.settings import CapacitySettings


class Fleet:
    def __init__(self, clamps: ClampCounter, settings: CapacitySettings) -> None:
        self.nodes: dict[str, Node] = {}
        self.capacities: dict[str, Capacity] = {}
        self.totals = CapacityTotals()
        self._clamps = clamps
        self._settings = settings
        self._reported: Mapping[str, Node] = {}
        self._partitions: Mapping[str, Partition] = {}
        self._reserved_cores: dict[str, dict[str, int]] = {}
        self._memberships: dict[str, tuple[str, ...]] = {}

    def note_reservations(self, reservations: Mapping[str, Reservation], now: int) -> set[str]:
        """Notes the nodes of which only some cores are reserved. Gives those for which that changed."""
        before = self._reserved_cores
        after = self._reserved_cores = partly_reserved(reservations, now)
        return {node for node in before.keys() | after.keys() if before.get(node) != after.get(node)}

    def update(
        self, reported: Mapping[str, Node], partitions: Mapping[str, Partition] | None, queue: Queue
    ) -> None:
        """Works out anew the nodes that changed, or whose jobs did.

        If the poll gave no partitions, those of the last poll that did are used.
        """
        before, self._reported = self._reported, reported
        if partitions is not None and partitions != self._partitions:
            self._partitions, self._memberships = partitions, _memberships(partitions)
            changed = list(reported)
        else:
            touched = queue.touched_nodes
            # The same object means unchanged.
            changed = [
                name for name, node in reported.items() if before.get(name) is not node or name in touched
            ]
        queue.touched_nodes.clear()
        # The last snapshot still holds the old dictionaries.
        self.nodes, self.capacities = dict(self.nodes), dict(self.capacities)
        nodes, capacities = self.nodes, self.capacities
        for name in [*(before.keys() - reported.keys()), *changed]:
            if old := nodes.pop(name, None):
                self.totals.add(old, capacities.pop(name), -1)
                self._clamps.forget(("node", name))
        for name in changed:
            node = with_jobs(reported[name], queue.holders(name), self._reserved_cores.get(name))
            if not node.config.partitions:
                # v0.0.36 does not list them with the node.
                node = replace(node, config=replace(node.config, partitions=self._memberships.get(name, ())))
            node = nodes[name] = self._clamps.fit(("node", name), node)
            own = [self._partitions[each] for each in node.config.partitions if each in self._partitions]
            capacities[name] = node_capacity(node, own, self._settings)
            self.totals.add(node, capacities[name])


def partly_reserved(reservations: Mapping[str, Reservation], now: int) -> dict[str, dict[str, int]]:
    """Gives the nodes of which only some cores are reserved, with each reservation's count."""
    cores: defaultdict[str, dict[str, int]] = defaultdict(dict)
    if any(each.node_cores for each in reservations.values()):
        for name, each in reservations.items():
            if (each.reserved_from or 0) <= now:
                for node, count in zip_longest(each.nodes, each.node_cores, fillvalue=0):
                    cores[str(node)][name] = int(count)
    # A count of 0 stands for the whole node.
    return {node: counts for node, counts in cores.items() if all(counts.values())}


def _memberships(partitions: Mapping[str, Partition]) -> dict[str, tuple[str, ...]]:
    names = defaultdict(list)
    for name, partition in partitions.items():
        for node in partition.nodes:
            names[node].append(name)
    return {node: tuple(sorted(own)) for node, own in names.items()}
