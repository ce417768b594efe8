"""Writes the intervals in which runs hold their allocations. The rules are in `parse.allocations`."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from monster.parse.allocations import (
    NodeAllocations,
    allocation_changes,
    billing_changed_by_resize,
    last_known_allocations,
    started_anew,
)
from monster.records import ALLOCATIONS, Allocation, Job, Run
from monster.store.bulk import Bulk
from monster.store.intervals import Boundary, Intervals


class AllocationHistory:
    """Remembers what a cluster's runs now hold, and collects the changes until `flush`."""

    def __init__(self, bulk: Bulk, cluster_id: int, node_ids: Mapping[str, int]) -> None:
        self._ids = node_ids
        keys = ["job_id", "submit_time", "node_id"]
        self._intervals = Intervals(bulk, cluster_id, "allocations", keys, Allocation, split=True)
        # By run, the ids of the nodes on which it has an open interval.
        self._nodes: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for job_id, submit_time, node_id in self._intervals.open:
            self._nodes[job_id, submit_time].append(node_id)

    def follow(self, before: Run | None, job: Job, now: Boundary, last_seen: int) -> None:
        """Brings a run's intervals from its last sighting, when it was `before`, up to this one."""
        run = job.run
        if run.start_time is None:
            self.release(run, Boundary(now.time, estimated=True))
            return
        held = self._held(run)
        reported: NodeAllocations = {self._ids[name]: each for name, each in job.allocations.items()}
        if before and ALLOCATIONS in job.in_doubt:
            reported = last_known_allocations(before, run, held, reported)
        if before and started_anew(before, run):
            for node_id in self._nodes.pop(run.key, ()):
                self._intervals.discard((*run.key, node_id))
            held = {}
        if before and billing_changed_by_resize(before, run):
            held = {
                node_id: replace(each, billing_per_cpu=before.billing_per_cpu)
                for node_id, each in held.items()
            }
            for node_id, allocation in held.items():
                self._intervals.correct((*run.key, node_id), allocation)
        for change in allocation_changes(before, run, held, reported, now.time, last_seen):
            moment = Boundary(change.time, change.estimated)
            if change.allocations:
                self._hold(run, change.allocations, moment)
            else:
                self.release(run, moment)

    def release(self, run: Run, moment: Boundary) -> None:
        """Ends all that the run holds."""
        for node_id in self._nodes.pop(run.key, ()):
            key = (*run.key, node_id)
            # A job may start and end within one second.
            is_first = self._intervals.open[key].start == run.start_time
            self._intervals.set(key, None, moment, keep_empty=is_first)

    def flush(self) -> int | None:
        """Writes the changes, and gives the earliest time of which the record changed."""
        self._intervals.flush()
        since, self._intervals.changed_since = self._intervals.changed_since, None
        return since

    def _held(self, run: Run) -> dict[int, Allocation]:
        return {
            node_id: self._intervals.open[*run.key, node_id].value for node_id in self._nodes.get(run.key, ())
        }

    def _hold(self, run: Run, allocations: NodeAllocations, moment: Boundary) -> None:
        for node_id in {*self._nodes[run.key], *allocations}:
            self._intervals.set((*run.key, node_id), allocations.get(node_id), moment)
        self._nodes[run.key] = list(allocations)
