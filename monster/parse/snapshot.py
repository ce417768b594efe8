"""Assembles the results of a poll into a Snapshot, reworking only what changed since the last one."""

from typing import Any

import structlog
from msgspec.structs import replace

from monster.parse.clamp import ClampCounter, Owner
from monster.parse.fleet import Fleet
from monster.parse.mapping import HostMapping
from monster.parse.queue import Queue
from monster.records import Alias, CapacityTotal, Node, ReportedJob, Sample, Snapshot, changed_keys
from monster.settings import CapacitySettings
from monster.sources.slurm.hostlists import fold
from monster.sources.slurm.results import PollResults, Reply

log = structlog.get_logger()


class Assembler:
    def __init__(self, settings: CapacitySettings) -> None:
        self._clamps = ClampCounter()
        self._queue = Queue(self._clamps)
        self._fleet = Fleet(self._clamps, settings)
        self._samples: dict[str, Sample] = {}
        self._mapped: tuple[HostMapping | None, dict[str, str | None]] = (None, {})
        self._aliases: dict[str, Alias] = {}

    def assemble(self, blank: Snapshot, results: PollResults, mapping: HostMapping | None) -> Snapshot:
        """Gives a copy of the blank poll with every part that Slurm gave."""
        snapshot = _with_outcome(blank, results)
        if results.nodes is None:
            return snapshot
        nodes = _records(results.nodes)
        # Jobs and nodes are kept from poll to poll, with their count of clamped values. The rest is not.
        this_poll = ClampCounter()
        partitions = _fitted(this_poll, "partition", results.partitions)
        reservations = _fitted(this_poll, "reservation", results.reservations)
        if reservations is not None:
            self._queue.touched_nodes |= self._fleet.note_reservations(reservations, snapshot.time)
        if results.jobs:
            self._queue.update(_records(results.jobs), nodes, results.sorts_node_names)
            snapshot = replace(
                snapshot,
                jobs=self._queue.jobs,
                priorities=_priorities(results.jobs),
                queue_totals=self._queue.totals.rows(),
                queue_time=results.queue_time,
                details_times=results.details_times,
            )
        self._fleet.update(nodes, partitions, self._queue)
        # In v0.0.36 only the jobs tell what is allocated.
        if results.jobs or all(node.use.is_known for node in nodes.values()):
            snapshot = replace(
                snapshot,
                capacities=self._fleet.capacities,
                capacity_totals=self._capacity_totals(results.nodes),
            )
        samples = self._fitted_samples(this_poll, results.nodes)
        _report_clamped(self._clamps.take_unreported() | this_poll.take_unreported())
        snapshot = replace(
            snapshot,
            nodes=self._fleet.nodes,
            samples=samples,
            partitions=partitions,
            reservations=reservations,
            diagnostics=results.diagnostics,
            clamped=self._clamps.total() + this_poll.total(),
        )
        return self._with_aliases(snapshot, mapping) if mapping else snapshot

    def _capacity_totals(self, nodes: Reply[Node, Sample]) -> tuple[CapacityTotal, ...]:
        """Gives no sum that lacks a node, which would show a smaller cluster."""
        if len(nodes.stand_ins) != len(nodes.rejections):
            return ()
        totals = self._fleet.totals.rows()
        if any("gres" in entry.record.in_doubt for entry in nodes.entries.values()):
            return tuple(total for total in totals if total.resource != "gpu")
        return totals

    def _fitted_samples(self, clamps: ClampCounter, nodes: Reply[Node, Sample]) -> dict[str, Sample]:
        # A sample that had to be clamped is another object, so it is counted again in the next poll.
        samples = _values(nodes)
        for name in changed_keys(self._samples, samples):
            samples[name] = clamps.fit(("node", name), samples[name])
        self._samples = samples
        return samples

    def _with_aliases(self, snapshot: Snapshot, mapping: HostMapping) -> Snapshot:
        hostnames = {name: node.config.hostname for name, node in self._fleet.nodes.items()}
        if (mapping, hostnames) == self._mapped:
            return replace(snapshot, aliases=self._aliases)
        self._mapped, self._aliases = (mapping, hostnames), mapping.resolve(hostnames)
        snapshot = replace(snapshot, aliases=self._aliases)
        if unmapped := snapshot.unmapped():
            log.warning("nodes without a BMC name", count=len(unmapped), nodes=fold(unmapped)[:2000])
        return snapshot


def _with_outcome(blank: Snapshot, results: PollResults) -> Snapshot:
    """Adds who answered, what failed and what could not be read."""
    parts = (results.nodes, results.partitions, results.reservations, results.jobs)
    replies: list[Reply[Any, Any]] = [reply for reply in parts if reply]
    fields = [
        field
        for reply in replies
        for entry in reply.entries.values()
        if entry.unreadable or entry.unreadable_values
        for field in entry.unreadable + entry.unreadable_values
    ]
    return replace(
        blank,
        api_version=results.api_version,
        slurm_version=results.release,
        error=" ".join(results.errors) or None,
        rejections=tuple(each for reply in replies for each in reply.rejections),
        unreadable_fields=len(fields),
        field_rejections=tuple({(each.kind, each.identity): each for each in fields}.values()),
    )


def _fitted(clamps: ClampCounter, kind: str, reply: Reply[Any, Any] | None) -> dict[str, Any] | None:
    """Gives a reply's records with their values clamped."""
    if reply is None:
        return None
    return {name: clamps.fit((kind, name), record) for name, record in _records(reply).items()}


def _report_clamped(unreported: dict[Owner, list[str]]) -> None:
    if unreported:
        examples = [f"{kind} {key}: {', '.join(values[:5])}" for (kind, key), values in unreported.items()]
        log.warning("clamped values that do not fit INT4", records=len(unreported), first=examples[:3])


def _priorities(jobs: Reply[ReportedJob, int | None]) -> dict[int, int | None]:
    """Leaves out the priorities that could not be read, so that the stored ones stay."""
    return {job_id: entry.values for job_id, entry in jobs.entries.items() if not entry.unreadable_values}


def _records(reply: Reply[Any, Any]) -> dict[Any, Any]:
    return {key: entry.record for key, entry in reply.entries.items()}


def _values(reply: Reply[Any, Any]) -> dict[Any, Any]:
    return {key: entry.values for key, entry in reply.entries.items()}
