"""How a scrape grows with the cluster, in CPU time."""

import contextlib
import time

from benchmarks.figures import Figure
from monster.collect.collector import Collector
from monster.demo.cluster import Cluster
from monster.demo.server import serve
from monster.metrics.exposition import Exporter
from monster.settings import Settings
from monster.store.database import Database
from tests.harness import new_database

START = 1_800_000_000


def cpu_seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def scrapes(nodes, server_url, folder):
    """The first after a poll, and one more."""
    cluster = Cluster(11, start=START, nodes=nodes, jobs=2 * nodes, record=False)
    with serve(cluster, clock=lambda: START) as server:
        settings = Settings(slurm={"url": server.url, "token_variable": ""}, data_dir=folder)
        collector = Collector(settings, lambda: START)
        with contextlib.closing(collector):
            collector.attach(Database(server_url))
            collector.slurm.latest = collector.slurm.source.poll()
    exporters = [Exporter([collector], labelled=False) for _ in range(5)]
    first, again = (min(cpu_seconds(each.text) for each in exporters) for _ in range(2))
    assert exporters[0].text().count(b"\nslurm_node_cpu_total") >= 0.9 * nodes
    return first, again


def measure(server_url, folder):
    with new_database(server_url) as db:
        times = {nodes: scrapes(nodes, db.url, folder) for nodes in (100, 1000, 10_000)}
    for fewer, more in ((100, 1000), (1000, 10_000)):
        work = f"first scrape of a poll: {more:,} nodes against {fewer:,}"
        yield Figure(work, times[more][0], times[fewer][0], must=15, aim=11)
    first, again = times[10_000]
    yield Figure(
        "another scrape of that poll against the first: 10,000 nodes", again, first, must=0.2, aim=0.05
    )
