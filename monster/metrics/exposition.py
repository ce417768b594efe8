"""Renders metrics in Prometheus's text format, for one cluster or several."""

import math
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from monster.collect.collector import Collector
from monster.collect.polled.bmc import BmcSource
from monster.collect.polled.shares import SharesSource
from monster.collect.worker import Worker
from monster.metrics.capacity import capacity_families
from monster.metrics.family import Family
from monster.metrics.hardware import hardware_families
from monster.metrics.health import collector_families, is_fresh
from monster.metrics.nodes import node_families
from monster.metrics.queue import queue_families
from monster.metrics.readings import Readings, power_families
from monster.metrics.scheduler import scheduler_families, share_families
from monster.records import BmcPoll, Snapshot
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
        self._clusters = {each.settings.cluster if labelled else None: _Served(each) for each in collectors}
        self._lock = threading.Lock()
        self._slurm, self._power, self._hardware = _Rendered(), _Rendered(), _Rendered()

    def text(self) -> bytes:
        with self._lock:
            clusters = self._clusters
            for each in clusters.values():
                each.refresh()
            slurm = [each.snapshot for each in clusters.values()]
            bmcs = [each.bmc_version for each in clusters.values()]
            parts = (
                render({name: each.health() for name, each in clusters.items()}),
                self._slurm.text(slurm, {name: each.slurm() for name, each in clusters.items()}),
                render({name: each.shares() for name, each in clusters.items()}),
                self._power.text((slurm, bmcs), {name: each.power() for name, each in clusters.items()}),
                self._hardware.text(bmcs, {name: each.hardware() for name, each in clusters.items()}),
            )
            return b"".join(parts)


class _Rendered:
    """Keeps a part of the text for as long as what it was made from is the same."""

    def __init__(self) -> None:
        self._origin: object = None
        self._text = b""

    def text(self, origin: object, lazy_families: FamiliesByCluster) -> bytes:
        # Comparing polls is quick, as it stops at one that is the same object or of another time.
        if origin != self._origin:
            self._text, self._origin = render(lazy_families), origin
        return self._text


class _Served:
    """What a scrape shows of one cluster. The families are worked out only if they are iterated."""

    def __init__(self, collector: Collector) -> None:
        self._collector, self._readings, self._now = collector, Readings(), 0.0
        self.snapshot: Snapshot | None = None
        self._bmc_poll: BmcPoll | None = None
        self._expiry = math.inf
        # Goes up with each poll of the BMCs, and when a reading goes stale between two.
        self.bmc_version = 0

    def refresh(self) -> None:
        collector = self._collector
        self._now = collector.clock()
        self.snapshot = _servable(collector.slurm) if collector.polls_slurm else None
        worker = collector.workers.get(BmcSource.name)
        poll = _servable(worker) if worker else None
        if poll != self._bmc_poll or self._now > self._expiry:
            if poll:
                self._readings.update(poll, self._bmc_source.last_readings)
            else:
                self._readings = Readings()
            self._bmc_poll, self._expiry = poll, self._readings.next_expiry(self._now)
            self.bmc_version += 1

    def health(self) -> Iterator[Family]:
        return collector_families(self._collector, self.snapshot)

    def slurm(self) -> Iterator[Family]:
        if self.snapshot:
            yield from cluster_families(self.snapshot)

    def shares(self) -> Iterator[Family]:
        if self.snapshot and self.snapshot.nodes is not None:
            poll = _servable(self._collector.workers[SharesSource.name])
            yield from share_families(poll.accounts if poll else None)

    def power(self) -> Iterator[Family]:
        return power_families(self.snapshot, self._readings, self._now)

    def hardware(self) -> Iterator[Family]:
        if self._bmc_poll and self._bmc_poll.states:
            yield from hardware_families(
                self._bmc_poll, self._readings.current(self._now), self._bmc_source.aliases
            )

    @property
    def _bmc_source(self) -> BmcSource:
        return cast(BmcSource, self._collector.workers[BmcSource.name].source)


def _servable(worker: Worker[P]) -> P | None:
    """Gives the last poll, unless it is stale or a standby's, which would be counted twice."""
    poll = worker.latest
    if poll is None or worker.health.standing_by:
        return None
    return poll if is_fresh(poll, worker.source.clock()) else None
