"""Imports one old database into a cluster."""

import math
from collections.abc import Callable

from monster.collect.conversion import CONVERTERS
from monster.collect.conversion.converter import STORED, Tally, Target
from monster.collect.conversion.slices import convert, unread
from monster.sources.monster_db.catalogue import Period
from monster.sources.monster_db.database import OldDatabase
from monster.sources.monster_db.nodes import NODES, read_nodes
from monster.store.conversion.progress import add_old_database, note_importing, read_until
from monster.store.node_history import NodeIds
from monster.store.rollups import roll_up
from monster.store.session import Session
from monster.store.snapshot_writer import lock_cluster


def import_old_database(
    old: OldDatabase, session: Session, cluster: str, reached: Callable[[str, Period, int], None]
) -> Tally:
    nodes = read_nodes(old)
    with session.transaction() as bulk:
        cluster_id = lock_cluster(bulk, cluster).cluster_id
        number = add_old_database(bulk, cluster_id, old.identity, old.name)
        names = {n.nodeid: n.hostname or n.os_ip_addr or n.servicetag or f"nodeid-{n.nodeid}" for n in nodes}
        ids = NodeIds(bulk, cluster_id)
        ids.register(names.values())
        marks = read_until(bulk.connection, cluster, old.identity)
    node_ids = {nodeid: ids[name] for nodeid, name in names.items()}
    tags = {node.servicetag.upper(): node_ids[node.nodeid] for node in nodes if node.servicetag}
    target = Target(cluster, cluster_id, number, node_ids, tags)
    tally = Tally({(NODES, STORED): len(nodes)})
    for converter in [each for find in CONVERTERS for each in find(old)]:
        if whole := unread(converter, marks, old.now() + 1):
            tally += convert(session, target, converter, whole, lambda t: reached(converter.name, whole, t))  # noqa: B023
    roll_up(session, cluster, math.inf)
    with session.transaction() as bulk:
        note_importing(bulk, cluster_id, number, importing=False)
    return tally
