"""Disk per node and poll, after two simulated days."""

import contextlib
import os

from benchmarks.figures import Figure
from benchmarks.replayed import START
from monster.demo.cluster import Cluster
from monster.store.database import Database
from monster.store.rollups import roll_up
from monster.store.session import Session
from monster.store.snapshot_writer import SnapshotWriter
from tests.harness import new_database
from tests.simulated import collecting

NODES, POLLS, MONSTER_BYTES = 500, 2 * 1440, 373
HISTORY = r"^(nodes|samples|node_.*|allocations_.*)$"


def bytes_per_node_poll(db, tables):
    sizes = """
        SELECT sum(coalesce(hypertable_size(oid), pg_total_relation_size(oid))) FROM pg_class
        WHERE relnamespace = 'monster_data'::regnamespace AND relkind = 'r' AND relname ~ %s"""
    if not db.value("SELECT count(*) FROM pg_extension WHERE extname = 'timescaledb'"):
        sizes = sizes.replace("hypertable_size(oid)", "NULL")
    return float(db.value(sizes, tables)) / NODES / POLLS


def measure(server_url, _):
    community_url = os.environ.get("MONSTER_TEST_COMMUNITY_URL")
    with contextlib.ExitStack() as stack:
        dbs = [stack.enter_context(new_database(url)) for url in (server_url, community_url) if url]
        writers = [
            SnapshotWriter(stack.enter_context(contextlib.closing(Session(Database(db.url))))) for db in dbs
        ]
        cluster = Cluster(12, start=START, nodes=NODES, jobs=5 * NODES, record=False)
        rig = stack.enter_context(collecting(dbs[0], cluster, slurm={"max_staleness": 0}))
        for rig.now in range(START, START + 60 * POLLS, 60):
            snapshot = rig.poller.poll()
            for db, writer in zip(dbs, writers, strict=True):
                writer.write(snapshot)
                # Autovacuum keeps pace with a poll a minute, not with this.
                if rig.now % 600 == 0:
                    roll_up(writer.session, cluster.name, 60)
                    db.rows("VACUUM")
        plain, everything = (bytes_per_node_poll(dbs[0], tables) for tables in (HISTORY, ""))
        yield Figure("Node and allocation history : MonSter", plain, MONSTER_BYTES, "B", 1 / 3, 1 / 5)
        yield Figure("With jobs, waits, totals and rollups too", everything, MONSTER_BYTES, "B")
        compressed = everything = None
        if community_url:
            chunk = "format('%I.%I', chunk_schema, chunk_name)::regclass"
            dbs[1].rows(f"SELECT compress_chunk({chunk}) FROM timescaledb_information.chunks")
            compressed, everything = (bytes_per_node_poll(dbs[1], tables) for tables in (HISTORY, ""))
        yield Figure(
            "Node and allocation history, compressed : MonSter",
            compressed,
            MONSTER_BYTES,
            "B",
            1 / 40,
            1 / 70,
        )
        yield Figure("With jobs, waits, totals and rollups too", everything, MONSTER_BYTES, "B")
