"""Writes the history of a cluster's runs: their rows, why they waited and what they held.

The rules for what becomes of a run are in `parse.runs`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import astuple, replace

from monster.parse.last_known import completed_run
from monster.parse.runs import (
    after_leaving,
    after_sighting,
    is_misdated_copy,
    is_resize_fragment,
    lacks_polled_end,
    replaces_accounting,
)
from monster.records import Job, Run, Snapshot, WaitReason, changed_keys
from monster.store.accounting.changes import RUN_TABLES
from monster.store.accounting.frozen_hours import FrozenHours
from monster.store.accounting.run_filter import bounded_run_filter, delete_runs
from monster.store.accounting.time_zones import correct_time_zones
from monster.store.allocation_history import AllocationHistory
from monster.store.bulk import Bulk
from monster.store.intervals import Boundary, Intervals
from monster.store.node_history import NodeIds
from monster.store.statements import column_list, statements

WRITER = statements("writer")
_RUN_COLUMNS = column_list(Run.__struct_fields__)


class _JobRow(NamedTuple):
    priority: int | None
    details_time: int | None
    run: Run


class JobHistory:
    """Remembers the runs that Slurm last listed, and collects each poll's changes until `flush`."""

    def __init__(self, bulk: Bulk, cluster_id: int, node_ids: NodeIds) -> None:
        self._bulk, self._cluster_id, self._node_ids = bulk, cluster_id, node_ids
        self._allocations = AllocationHistory(bulk, cluster_id, node_ids)
        self._waits = Intervals(bulk, cluster_id, "waits", ["job_id", "submit_time"], WaitReason, split=True)
        # A row is the priority, the time of the details, and then the run, which begins with its job id.
        rows = bulk.rows(WRITER["listed_runs"].format(columns=_RUN_COLUMNS), cluster_id)
        # By job id, as stored: the runs that Slurm listed in the last poll.
        self.listed = {run.job_id: run for run in bulk.records(Run, "jobs", [row[2:] for row in rows])}
        self._priorities: dict[int, int | None] = {row[2]: row[0] for row in rows}
        # When the whole queue was last read, and when each job was that has been read at another time.
        self.queue_time: int | None = bulk.rows(WRITER["queue_time"], cluster_id)[0][0]
        self._details_times: dict[int, int] = {row[2]: row[1] for row in rows if row[1] is not None}
        # The jobs of the last poll, and of the last late one, for `changed_keys`.
        self._seen: Mapping[int, Job] = {}
        self._seen_late: Mapping[int, Job] = {}
        self._unwritten: dict[tuple[int, int], _JobRow] = {}
        # The runs and nodes for which accounting stored allocations before any poll saw them.
        self._first_polled: list[tuple[int, int, int]] = []
        # Accounting's rows that have turned out to be parts of a resized run, and MonSter's copies of runs.
        self._fragments: list[tuple[int, int]] = []
        # The time of this object's first poll, until that is written.
        self._first_look: int | None = None
        # The starts of the runs that are now booked otherwise than before.
        self._rebooked: list[int] = []
        # The job ids and starts of those, and of the runs with another comment, which frozen hours hold too.
        self._relabelled: list[tuple[int, int]] = []
        # The job ids whose rows of listed_jobs are to be written, and to be deleted.
        self._relisted: set[int] = set()
        self._unlisted: set[int] = set()

    def apply(self, snapshot: Snapshot, now: Boundary, last_seen: int | None) -> None:
        """Collects the changes of the newest poll. `last_seen` is the time of the last one that gave jobs."""
        jobs = snapshot.jobs
        assert jobs is not None
        if not self._seen:
            self._first_look = now.time
        changed = [jobs[job_id] for job_id in changed_keys(self._seen, jobs)]
        self._seen, self._seen_late = jobs, {}
        last_seen = last_seen or now.time
        missing = self.listed.keys() - jobs.keys()
        rejected = set(map(int, snapshot.unreadable("job", map(str, missing))))
        for job_id in missing:
            run = self.listed[job_id]
            # A run that has ended loses nothing by leaving the list.
            if job_id not in rejected or run.end_time is not None:
                self._unlist(run, None, last_seen)
        for job in changed:
            old = self.listed.get(job.run.job_id)
            if old and old.submit_time != job.run.submit_time:
                self._unlist(old, job.run, last_seen)
        self._note_details_times(snapshot, rejected & self.listed.keys())
        self._note_priorities(snapshot.priorities or {})
        self._follow_all(changed, now, last_seen)

    def _follow_all(self, changed: Sequence[Job], now: Boundary, last_seen: int) -> None:
        self._node_ids.register(name for job in changed for name in job.allocations)
        unlisted = [job.run for job in changed if job.run.job_id not in self.listed]
        unlisted_ids = [run.job_id for run in unlisted]
        self._relisted.update(unlisted_ids)
        returning = self._stored(unlisted_ids)
        if correct_time_zones(self._bulk, self._cluster_id, unlisted, returning.values()):
            returning = self._stored(unlisted_ids)
        guessed = [run for run in returning.values() if run.start_estimated and not run.polled]
        for job in changed:
            before = self.listed.get(job.run.job_id) or returning.get(job.run.key)
            if job.run.resize_time:
                self._fragments += [key for key, run in returning.items() if is_resize_fragment(run, job.run)]
            if job.run.restarts:
                self._fragments += [run.key for run in guessed if is_misdated_copy(run, job.run)]
            self.listed[job.run.job_id] = self._follow(before, job, now, last_seen)

    def _note_priorities(self, priorities: Mapping[int, int | None]) -> None:
        """Notes those that changed. A job whose priority could not be read is not among them."""
        known = self._priorities
        moved = {job_id: priority for job_id, priority in priorities.items() if known.get(job_id) != priority}
        known.update(moved)
        self._relisted.update(moved)

    def _note_details_times(self, snapshot: Snapshot, rejected: set[int]) -> None:
        before = self._details_times
        # A poll in a spool of release 0.1 does not say.
        after = dict(snapshot.details_times or {})
        for job_id in rejected:
            if time := before.get(job_id, self.queue_time):
                after[job_id] = time
        self._relisted.update(job_id for job_id, _ in before.items() ^ after.items())
        self._details_times, self.queue_time = after, snapshot.queue_time

    def finish_late(self, snapshot: Snapshot) -> bool:
        """Takes the endings from a poll that came late, and says whether any was new.

        They are Slurm's own, whenever the poll was made.
        """
        jobs = snapshot.jobs or {}
        ended = [jobs[job_id] for job_id in changed_keys(self._seen_late, jobs) if jobs[job_id].run.end_time]
        self._seen_late = jobs
        stored = self._stored([job.run.job_id for job in ended])
        news = [job for job in ended if lacks_polled_end(stored.get(job.run.key))]
        for job in news:
            self._node_ids.register(job.allocations)
            run = self._follow(stored.get(job.run.key), job, Boundary(snapshot.time), snapshot.time)
            listed = self.listed.get(run.job_id)
            if listed and listed.key == run.key:
                self.listed[run.job_id] = run
            else:
                priority = (snapshot.priorities or {}).get(run.job_id)
                self._unwritten[run.key] = _JobRow(priority, snapshot.time, run)
        return bool(news)

    def flush(self) -> int | None:
        """Writes the changes, and gives the earliest time whose rollups they change."""
        bulk, cluster_id = self._bulk, self._cluster_id
        ends = [row.run.end_time for row in self._unwritten.values()]
        rebooked, self._rebooked = self._rebooked, []
        if self._unlisted:
            bulk.connection.execute(WRITER["unlist_runs"], [cluster_id, list(self._unlisted)])
        if self._relabelled:
            with FrozenHours(bulk, cluster_id).recounting(self._relabelled):
                self._upsert_runs()
            self._relabelled = []
        elif self._unwritten:
            self._upsert_runs()
        if self._relisted:
            self._list_runs()
        self._unwritten, self._relisted, self._unlisted = {}, set(), set()
        self._supersede_accounting()
        if self._first_look:
            ends += [end for (end,) in bulk.rows(WRITER["end_unlisted"], cluster_id, self._first_look)]
            self._first_look = None
        self._waits.flush()
        return min(filter(None, [self._allocations.flush(), *ends, *rebooked]), default=None)

    def _upsert_runs(self) -> None:
        columns = ["cluster_id", "priority", "details_time", *Run.__struct_fields__]
        rows = [
            (self._cluster_id, row.priority, row.details_time, *astuple(row.run))
            for row in self._unwritten.values()
        ]
        upsert = WRITER["upsert_runs"].format(
            columns=column_list(columns),
            excluded=column_list(columns, "excluded"),
            stage=self._bulk.stage("jobs", columns, rows),
        )
        self._bulk.connection.execute(upsert)

    def _list_runs(self) -> None:
        columns = ["cluster_id", "job_id", "submit_time", "priority", "details_time"]
        rows = [
            (
                self._cluster_id,
                *self.listed[job_id].key,
                self._priorities.get(job_id),
                self._details_times.get(job_id),
            )
            for job_id in self._relisted & self.listed.keys()
        ]
        stage = self._bulk.stage("listed_jobs", columns, rows)
        self._bulk.connection.execute(WRITER["list_runs"].format(stage=stage))

    def _supersede_accounting(self) -> None:
        """Deletes the allocations and rows from accounting that a poll now knows better."""
        bulk, cluster_id = self._bulk, self._cluster_id
        if self._first_polled:
            seen = bounded_run_filter(
                bulk, cluster_id, [(job_id, time) for job_id, time, _ in self._first_polled]
            )
            seen["node_ids"] = [node_id for *_, node_id in self._first_polled]
            bulk.connection.execute(WRITER["drop_accounted_allocations"], seen)
        delete_runs(bulk, cluster_id, RUN_TABLES, self._fragments)
        self._first_polled, self._fragments = [], []

    def _stored(self, job_ids: Sequence[int]) -> dict[tuple[int, int], Run]:
        """Loads the runs of these ids. One comes back if Slurm hid it, or restored an older state."""
        if not job_ids:
            return {}
        rows = self._bulk.rows(WRITER["runs_by_id"].format(columns=_RUN_COLUMNS), self._cluster_id, job_ids)
        wanted = set(job_ids)
        runs = {run.key: run for run in self._bulk.records(Run, "jobs", rows)}
        return runs | {key: row.run for key, row in self._unwritten.items() if key[0] in wanted}

    def _follow(self, before: Run | None, job: Job, now: Boundary, last_seen: int) -> Run:
        """Collects the changes of one job, which is stored as `before`. Gives its run as now stored."""
        if job.in_doubt:
            job = replace(job, run=completed_run(before, job, now.time, last_seen))
        if before and replaces_accounting(before, job.run):
            self._first_polled += [(*before.key, self._node_ids[name]) for name in job.allocations]
            before = None
        run, goes_on, cut_off = after_sighting(before, job.run, now.time)
        if before and before.start_time and run is not before:
            is_rebooked = run.booking != before.booking
            if is_rebooked:
                self._rebooked.append(before.start_time)
            if is_rebooked or run.comment != before.comment:
                self._relabelled.append((run.job_id, before.start_time))
        if goes_on:
            self._allocations.follow(before, job, now, last_seen)
            self._note_wait(before, run, now, last_seen)
        if cut_off:
            self._cut_off(run, now.time)
        elif run != before:
            self._write(run)
        return run

    def _note_wait(self, before: Run | None, run: Run, now: Boundary, last_seen: int) -> None:
        if run.state != "PENDING":
            self._waits.set(run.key, None, Boundary(run.start_time or run.end_time or now.time))
        elif before is None and run.submit_time >= last_seen and not now.estimated:
            # It was submitted since the last poll, so it has waited for this reason from the beginning.
            self._waits.set(run.key, WaitReason(run.reason), Boundary(run.submit_time))
        else:
            self._waits.set(run.key, WaitReason(run.reason), now)

    def _unlist(self, run: Run, successor: Run | None, last_seen: int) -> None:
        """Drops a run that Slurm no longer lists. `successor` is the run that now has its id."""
        if ended := after_leaving(run, successor, last_seen):
            self._cut_off(ended, last_seen)
        del self.listed[run.job_id]
        self._priorities.pop(run.job_id, None)
        self._relisted.discard(run.job_id)
        self._unlisted.add(run.job_id)

    def _cut_off(self, run: Run, last_seen: int) -> None:
        """Stores a run with an end that Slurm did not give, and ends its allocations and its wait."""
        assert run.end_time is not None
        self._write(run)
        self._allocations.release(run, Boundary(run.end_time, estimated=True))
        self._waits.set(run.key, None, Boundary(last_seen, estimated=True))

    def _write(self, run: Run) -> None:
        details_time = self._details_times.get(run.job_id, self.queue_time)
        self._unwritten[run.key] = _JobRow(self._priorities.get(run.job_id), details_time, run)
