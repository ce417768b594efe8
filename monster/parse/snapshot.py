"""Assembles Slurm's answers into a Snapshot, reworking only what changed since the last one."""

from typing import Any

import structlog

from monster.parse.clamp import Clamps
from monster.parse.fleet import Fleet
from monster.parse.mapping import Mapping as HostMapping
from monster.parse.queue import Queue
from monster.records import Alias, Node, Sample, Snapshot
from monster.settings import CapacitySettings
from monster.slurm.answers import Answers, Entry, Reply
from monster.slurm.hostlists import fold

log = structlog.get_logger()


class Assembler:
    def __init__(self, settings: CapacitySettings) -> None:
        self._clamps = Clamps()
        self._queue = Queue(self._clamps)
        self._fleet = Fleet(self._clamps, settings)
        self._samples: dict[str, Sample] = {}
        self._mapped: tuple[HostMapping | None, dict[str, str | None]] = (None, {})
        self._aliases: dict[str, Alias] = {}

    def fill(self, snapshot: Snapshot, answers: Answers, mapping: HostMapping | None) -> None:
        snapshot.api_version, snapshot.slurm_version = answers.api_version, answers.release
        snapshot.error = " ".join(answers.errors) or None
        replies = (answers.nodes, answers.partitions, answers.reservations, answers.jobs)
        snapshot.rejections = tuple(each for reply in replies if reply for each in reply.rejections)
        _count_unreadable_fields(snapshot, [reply for reply in replies if reply])
        if answers.nodes is None:
            return
        nodes = _records(answers.nodes)
        snapshot.diagnostics, snapshot.fair_shares = answers.diagnostics, answers.fair_shares
        passing = Clamps()
        if answers.partitions:
            partitions = _records(answers.partitions).items()
            snapshot.partitions = {name: passing.fit(("partition", name), each) for name, each in partitions}
        if answers.reservations:
            reservations = _records(answers.reservations).items()
            snapshot.reservations = {
                name: passing.fit(("reservation", name), each) for name, each in reservations
            }
            self._queue.touched_nodes |= self._fleet.reserve(snapshot.reservations, snapshot.time)
        if answers.jobs:
            self._queue.update(_records(answers.jobs), nodes, answers.sorts_node_names)
            snapshot.jobs, snapshot.priorities = self._queue.jobs, _values(answers.jobs)
            snapshot.queue_time, snapshot.details_times = answers.queue_time, answers.details_times
            snapshot.queue_totals = self._queue.totals.rows()
        self._fleet.update(nodes, snapshot.partitions, self._queue)
        snapshot.nodes = self._fleet.nodes
        # In v0.0.36 only the jobs tell what is allocated.
        if answers.jobs or all(node.use.is_known for node in nodes.values()):
            snapshot.capacities = self._fleet.capacities
            # A sum that lacks a node would show a smaller cluster.
            if len(answers.nodes.stand_ins) == len(answers.nodes.rejections):
                totals = self._fleet.totals.rows()
                if any(map(_has_unknown_gpus, answers.nodes.entries.values())):
                    totals = tuple(total for total in totals if total.resource != "gpu")
                snapshot.capacity_totals = totals
        # A sample that had to be clamped is another object, so it is counted again in the next poll.
        before, self._samples = self._samples, _values(answers.nodes)
        for name, sample in self._samples.items():
            if before.get(name) is not sample:
                self._samples[name] = passing.fit(("node", name), sample)
        snapshot.samples = self._samples
        if mapping:
            self._map(snapshot, mapping, {name: node.config.hostname for name, node in nodes.items()})
        snapshot.clamped = self._clamps.total() + passing.total()
        if news := self._clamps.take_news() | passing.take_news():
            examples = [f"{kind} {key}: {', '.join(values[:5])}" for (kind, key), values in news.items()]
            log.warning("clamped values that do not fit INT4", records=len(news), first=examples[:3])

    def _map(self, snapshot: Snapshot, mapping: HostMapping, hostnames: dict[str, str | None]) -> None:
        if changed := (mapping, hostnames) != self._mapped:
            self._mapped, self._aliases = (mapping, hostnames), mapping.resolve(hostnames)
        snapshot.aliases = self._aliases
        if changed and (unmapped := snapshot.unmapped()):
            log.warning("nodes without a BMC name", count=len(unmapped), nodes=fold(unmapped)[:2000])


def _count_unreadable_fields(snapshot: Snapshot, replies: list[Reply[Any, Any]]) -> None:
    fields = [
        field
        for reply in replies
        for entry in reply.entries.values()
        if entry.unreadable or entry.unreadable_values
        for field in entry.unreadable + entry.unreadable_values
    ]
    snapshot.unreadable_fields = len(fields)
    snapshot.field_rejections = tuple({(each.kind, each.identity): each for each in fields}.values())


def _has_unknown_gpus(node: Entry[Node, Sample]) -> bool:
    if not node.unreadable or node.record.config.gres:
        return False
    return any(field.identity == "gres" for field in node.unreadable)


def _records(reply: Reply[Any, Any]) -> dict[Any, Any]:
    return {key: entry.record for key, entry in reply.entries.items()}


def _values(reply: Reply[Any, Any]) -> dict[Any, Any]:
    return {key: entry.values for key, entry in reply.entries.items()}
