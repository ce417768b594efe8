"""Keeps the ids of imported databases for the legacy views. The first to claim an id keeps it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from psycopg.types.json import Jsonb

from monster.store.database import Connection, one_row
from monster.store.statements import statements

LEGACY_IDS = statements("legacy_ids")
# Ids from here on are made up, and a nodeid so high would leave no room for later nodes.
_ID_LIMIT = 2**30
_SHOWN = 10


class NumberedNode(NamedTuple):
    node_id: int
    name: str
    nodeid: int
    has_old_id: bool


class OldName(NamedTuple):
    """A row of an old table fqdd, source or metrics_definition, which `list` names."""

    list: str
    name: str
    id: int | None
    row: Mapping[str, Any]


def numbered_nodes(connection: Connection) -> list[NumberedNode]:
    return list(map(NumberedNode._make, connection.execute(LEGACY_IDS["nodeids"])))


def old_names(connection: Connection) -> list[OldName]:
    return list(map(OldName._make, connection.execute(LEGACY_IDS["names"])))


def keep_old_nodes(
    connection: Connection, cluster_id: int, rows: Sequence[tuple[int, Mapping[str, Any]]]
) -> list[str]:
    """Stores the rows of an old table `nodes`, each given with its node_id. Says which ids are not kept."""
    connection.execute(LEGACY_IDS["lock_nodes"])
    # Of several rows for one node, the latest counts.
    rows = sorted(rows, key=lambda each: -each[1]["nodeid"])
    settled = {node.node_id for node in numbered_nodes(connection) if node.has_old_id}
    notes = keep_nodeids(connection, [(node_id, row["nodeid"]) for node_id, row in rows], settled)
    now = {node.node_id: node.nodeid for node in numbered_nodes(connection)}
    rows.sort(key=lambda each: each[1]["nodeid"] != now[each[0]])
    given = Jsonb([{**row, "node_id": node_id, "cluster_id": cluster_id} for node_id, row in rows])
    connection.execute(LEGACY_IDS["forget_old_nodes"], [given])
    connection.execute(LEGACY_IDS["add_old_nodes"], [given])
    return notes


def keep_nodeids(
    connection: Connection, claims: Sequence[tuple[int, int]], settled: Collection[int]
) -> list[str]:
    """Gives each node_id the nodeid that it claims, unless a settled node has it. Other nodes make way.

    The caller has locked the table of nodes. This says which claims failed, and which nodes made way.
    """
    nodes = {node.node_id: node for node in numbered_nodes(connection)}
    ids = {node_id: nodes[node_id].nodeid for node_id in settled}
    taken = set(ids.values())
    for node_id, nodeid in claims:
        if node_id not in ids and nodeid not in taken and 0 <= nodeid < _ID_LIMIT:
            ids[node_id] = nodeid
            taken.add(nodeid)
    connection.execute(LEGACY_IDS["pass_ids"], [max([*taken, *nodes], default=0)])
    displaced = [node for node in nodes.values() if node.node_id not in ids and node.nodeid in taken]
    for node in displaced:
        ids[node.node_id] = one_row(connection, LEGACY_IDS["free_id"])[0]
    changed = {node_id: nodeid for node_id, nodeid in ids.items() if nodeid != nodes[node_id].nodeid}
    # In two steps, since two nodes may swap their ids.
    for values in ([-node_id for node_id in changed], list(changed.values())):
        connection.execute(LEGACY_IDS["set_nodeids"], [list(changed), values])
    lost = [
        f"{nodeid} ({nodes[node_id].name}) is {now}"
        for node_id, nodeid in sorted(claims, key=lambda claim: claim[1])
        if (now := ids.get(node_id, nodes[node_id].nodeid)) != nodeid
    ]
    claimants = {node_id for node_id, _ in claims}
    moved = [f"{node.name} is {ids[node.node_id]}" for node in displaced if node.node_id not in claimants]
    return [
        *_listed("These nodeids clash and are not kept", lost, "public.nodes"),
        *_listed("These nodes had no old nodeid, and gave up theirs", moved, "public.nodes"),
    ]


def keep_names(connection: Connection, names: Iterable[OldName]) -> list[str]:
    """Stores the names that are new, with their ids where those are free. Says which ids are not kept."""
    ids = {(each.list, each.name): each.id for each in old_names(connection)}
    taken = {(of_list, id_) for (of_list, _), id_ in ids.items()}
    lost: dict[str, list[str]] = {}
    # Where a name is listed twice, MonSter used the later id.
    for each in sorted(names, key=lambda each: -(each.id or 0)):
        key = each.list, each.name
        if key not in ids:
            is_free = each.id is not None and each.id < _ID_LIMIT and (each.list, each.id) not in taken
            ids[key] = each.id if is_free else None
            taken.add((each.list, ids[key]))
            connection.execute(LEGACY_IDS["add_name"], [*key, ids[key], Jsonb(each.row)])
        if each.id not in (None, ids[key]):
            lost.setdefault(each.list, []).insert(0, f"{each.id} ({each.name})")
    return [
        note
        for of_list, items in sorted(lost.items())
        for note in _listed(f"These ids of {of_list} clash and are not kept", items, f"public.{of_list}")
    ]


def _listed(subject: str, items: Sequence[str], view: str) -> list[str]:
    if not items:
        return []
    more = f", and {len(items) - _SHOWN} more" if len(items) > _SHOWN else ""
    return [f"{subject}: {', '.join(items[:_SHOWN])}{more}. The view {view} has today's ids."]
