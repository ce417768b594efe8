"""Carries an old database's ids and column types over to the views that have its tables' names."""

from typing import Any

from psycopg import sql

from monster.collect.conversion.converter import ImportTarget
from monster.sources.monster_db.database import OldDatabase
from monster.sources.monster_db.nodes import NODES
from monster.store.legacy_ids import LEGACY_IDS, OldName, keep_names, keep_old_nodes
from monster.store.legacy_layout import has_view
from monster.store.session import Session
from monster.store.views import follow_layout

# The tables that give names their ids, and the column of each that holds the name.
TABLES = {"public.fqdd": "fqdd", "public.source": "source", "public.metrics_definition": "metric_id"}


def keep_old_names(old: OldDatabase, session: Session, target: ImportTarget) -> list[str]:
    """Keeps what it can, and gives a sentence on each thing that it could not keep."""
    nodes = [
        (target.node_ids[row["nodeid"]], row) for row in _rows(old, NODES) if row["nodeid"] in target.node_ids
    ]
    names = [
        OldName(table.removeprefix("public."), row[column], row.get("id"), row)
        for table, column in TABLES.items()
        for row in _rows(old, table)
        if row.get(column) is not None
    ]
    layout = {name: table.columns for name, table in old.tables.items() if has_view(name, table.columns)}
    with session.transaction() as bulk:
        notes = keep_old_nodes(bulk.connection, target.cluster_id, nodes)
        notes += keep_names(bulk.connection, names)
    # Apart, so that no collector waits for the nodes while this waits for a query on a view.
    with session.transaction() as bulk:
        return notes + follow_layout(bulk.connection, layout)


def _rows(old: OldDatabase, name: str) -> list[dict[str, Any]]:
    if name not in old.tables:
        return []
    query: sql.Composed = LEGACY_IDS["old_rows"].format(table=old.tables[name].identifier)
    return [row for (row,) in old.rows(query)]
