"""Renders metrics in Prometheus's text format, for one cluster or several."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from monster.collect.collector import Collector
from monster.collect.polled.shares import SharesSource
from monster.collect.worker import Worker
from monster.metrics.capacity import capacity_families
from monster.metrics.family import Family
from monster.metrics.health import collector_families, is_fresh
from monster.metrics.nodes import node_families
from monster.metrics.queue import queue_families
from monster.metrics.scheduler import scheduler_families, share_families
from monster.records import Snapshot
from monster.records.polls import P

# By the value of the label `cluster`. None is for no such label.
FamiliesByCluster = Mapping[str | None, Iterable[Family]]


def cluster_families(snapshot: Snapshot) -> Iterator[Family]:
    """Gives the metrics of one poll of slurmctld. What the poll could not tell has no series."""
    if snapshot.nodes is not None:
        yield from node_families(snapshot)
        yield from capacity_families(snapshot)
        yield from queue_families(snapshot)
        yield from scheduler_families(snapshot.diagnostics)


def render(clusters: FamiliesByCluster) -> bytes:
    """Writes the families in the order given, and each one's series in the order of their labels."""
    return generate_latest(_MergedClusters(clusters))


class _MergedClusters:
    """Puts the clusters' series of each metric together, as the format demands."""

    def __init__(self, clusters: FamiliesByCluster) -> None:
        self._clusters = clusters

    def collect(self) -> list[Metric]:
        metrics: dict[str, GaugeMetricFamily | CounterMetricFamily] = {}
        for cluster, families in self._clusters.items():
            cluster_label = ("cluster",) if cluster else ()
            cluster_value = (cluster,) if cluster else ()
            for family in families:
                kind = CounterMetricFamily if family.kind == "counter" else GaugeMetricFamily
                metric = metrics.setdefault(
                    family.name, kind(family.name, family.help, labels=cluster_label + family.labels)
                )
                for key, number in sorted(family.series.items()):
                    if number is not None:
                        metric.add_metric(cluster_value + key, number)
        return [metric for metric in metrics.values() if metric.samples]


class Exporter:
    """Answers scrapes from what the collectors hold in memory, and renders each poll only once."""

    def __init__(self, collectors: Sequence[Collector], *, labelled: bool) -> None:
        self._collectors = {each.settings.cluster if labelled else None: each for each in collectors}
        self._lock = threading.Lock()
        self._rendered_polls: dict[str | None, Snapshot] = {}
        self._rendered_text = b""

    def text(self) -> bytes:
        with self._lock:
            health, polls, shares = {}, {}, {}
            for name, collector in self._collectors.items():
                snapshot = _servable(collector.slurm) if collector.polls_slurm else None
                health[name] = collector_families(collector, snapshot)
                if snapshot and snapshot.nodes is not None:
                    polls[name] = snapshot
                    shares_poll = _servable(collector.workers[SharesSource.name])
                    shares[name] = share_families(shares_poll.accounts if shares_poll else None)
            # Comparing snapshots is quick, as it stops at one that is the same object or of another time.
            if polls != self._rendered_polls:
                self._rendered_text = render({name: cluster_families(each) for name, each in polls.items()})
                self._rendered_polls = polls
            return b"".join((render(health), self._rendered_text, render(shares)))


def _servable(worker: Worker[P]) -> P | None:
    """Gives the last poll, unless it is stale or a standby's, which would be counted twice."""
    poll = worker.latest
    if poll is None or worker.health.standing_by:
        return None
    return poll if is_fresh(poll, worker.source.clock()) else None
