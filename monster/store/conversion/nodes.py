"""Reads the nodes that those of an old database may be, and stores which they are."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from monster.parse.conversion.holdings import node_list_of
from monster.parse.conversion.node_names import NodeMatches
from monster.records.old_nodes import KnownNode, OldNode
from monster.sources.slurm import hostlists
from monster.store.bulk import Bulk
from monster.store.database import Connection
from monster.store.node_history import NodeIds
from monster.store.statements import statements

_SQL = statements("conversion")


def stored_nodes(connection: Connection, cluster: str, identity: str) -> list[KnownNode]:
    """Gives a cluster's nodes. `identity` is the old database's."""
    rows = connection.execute(_SQL["stored_nodes"], [identity, cluster])
    return [replace(KnownNode(*row), nodeids=tuple(row[-1])) for row in rows]


def store_nodes(
    bulk: Bulk, cluster_id: int, old_database: int, nodes: Sequence[OldNode], matches: NodeMatches, since: int
) -> NodeIds:
    """Adds the nodes, with their BMC addresses and tags from `since` on. The caller holds the lock."""
    connection = bulk.connection
    if matches.renamed:
        _rename(connection, cluster_id, matches.renamed)
    ids = NodeIds(bulk, cluster_id)
    ids.register(matches.names[node.nodeid] for node in nodes)
    node_ids = [ids[matches.names[node.nodeid]] for node in nodes]
    connection.execute(_SQL["note_matches"], [cluster_id, old_database, [n.nodeid for n in nodes], node_ids])
    latest = dict(zip(node_ids, nodes, strict=True))
    aliases = {
        "cluster_id": cluster_id,
        "since": since,
        "node_ids": list(latest),
        "addresses": [node.bmc_ip_addr for node in latest.values()],
        "tags": [node.servicetag for node in latest.values()],
    }
    if connection.execute(_SQL["add_aliases"], aliases).rowcount or matches.renamed:
        connection.execute(_SQL["count_change"], [cluster_id])
    return ids


def _rename(connection: Connection, cluster_id: int, names: Mapping[str, str]) -> None:
    """Gives nodes new names, also in the node lists of the runs that were imported."""
    for before, name in names.items():
        connection.execute(_SQL["rename_node"], [name, cluster_id, before])
    lists = {}
    for (before,) in connection.execute(_SQL["imported_node_lists"], [cluster_id]):
        if not names.keys().isdisjoint(nodes := hostlists.expand(before)):
            lists[before] = node_list_of(tuple(names.get(node, node) for node in nodes))
    connection.execute(_SQL["replace_node_lists"], [list(lists), list(lists.values()), cluster_id])
