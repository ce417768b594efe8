"""Reads the nodes of an old database."""

from monster.records.old_nodes import OldNode
from monster.sources.monster_db.database import SQL, OldDatabase

NODES = "public.nodes"
# MonSter stores Python's None as this text.
_MISSING = ("", "None")


def read_nodes(old: OldDatabase) -> list[OldNode]:
    if NODES not in old.tables:
        return []
    nodes = []
    for (row,) in old.rows(SQL["nodes"]):
        texts = {name: str(row.get(name)).strip() for name in OldNode.__struct_fields__[1:]}
        nodes.append(OldNode(row["nodeid"], **{k: text for k, text in texts.items() if text not in _MISSING}))
    return nodes
