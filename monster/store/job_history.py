"""A cluster's runs over time: their rows, why they waited and what they held."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import astuple, replace

from monster.records import VANISHED, Job, Run, Snapshot, Wait, changed_keys
from monster.sources.slurm.states import FINAL_JOB_STATES
from monster.store.accounting.changes import RUN_TABLES
from monster.store.accounting.chosen import CHOSEN, chosen_runs, delete_runs
from monster.store.accounting.zones import redate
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
    def __init__(self, bulk: Bulk, cluster_id: int, node_ids: NodeIds) -> None:
        self._bulk, self._cluster_id, self._node_ids = bulk, cluster_id, node_ids
        self._allocations = AllocationHistory(bulk, cluster_id, node_ids)
        self._waits = Intervals(bulk, cluster_id, "waits", ["job_id", "submit_time"], Wait, split=True)
        rows = bulk.rows(WRITER["listed_runs"].format(columns=_RUN_COLUMNS), cluster_id)
        # By job id, as stored: the runs that Slurm listed in the last poll.
        self.listed = {run.job_id: run for run in bulk.records(Run, "jobs", [row[2:] for row in rows])}
        self._priorities: dict[int, int | None] = {row[2]: row[0] for row in rows}
        # When the whole queue was last read, and when each job was that has been read at another time.
        self.queue_time: int | None = bulk.rows(WRITER["queue_time"], cluster_id)[0][0]
        self._details_times: dict[int, int] = {row[2]: row[1] for row in rows if row[1] is not None}
        self._seen: Mapping[int, Job] = {}
        self._seen_late: Mapping[int, Job] = {}
        self._unwritten: dict[tuple[int, int], _JobRow] = {}
        # What accounting stored before any poll saw these runs.
        self._first_polled: list[tuple[int, int, int]] = []
        self._fragments: list[tuple[int, int]] = []
        self._first_look: int | None = None
        self._relisted: set[int] = set()
        self._unlisted: set[int] = set()

    def apply(self, snapshot: Snapshot, now: Boundary, last_seen: int | None) -> None:
        """`last_seen` is the time of the last poll that gave jobs."""
        jobs, priorities = snapshot.jobs, snapshot.priorities
        assert jobs is not None
        assert priorities is not None
        if not self._seen:
            self._first_look = now.time
        seen, self._seen, self._seen_late = self._seen, jobs, {}
        last_seen = last_seen or now.time
        missing = self.listed.keys() - jobs.keys()
        unreadable = set(map(int, snapshot.unreadable("job", map(str, missing))))
        for job_id in missing:
            run = self.listed[job_id]
            # A run that has ended loses nothing by leaving the list.
            if job_id not in unreadable or run.end_time is not None:
                self._unlist(run, None, last_seen)
        changed = [jobs[job_id] for job_id in changed_keys(seen, jobs)]
        for job in changed:
            if (old := self.listed.get(job.run.job_id)) and old.submit_time != job.run.submit_time:
                self._unlist(old, job.run, last_seen)
        self._note_details_times(snapshot, unreadable & self.listed.keys())
        known = self._priorities
        moved = {
            job_id: priority for job_id, priority in priorities.items() if known.get(job_id, -1) != priority
        }
        known.update(moved)
        self._relisted.update(moved)
        self._node_ids.register(name for job in changed for name in job.allocations)
        unlisted = [job.run for job in changed if job.run.job_id not in self.listed]
        returning = self._stored([run.job_id for run in unlisted])
        if redate(self._bulk, self._cluster_id, unlisted, returning.values()):
            returning = self._stored([run.job_id for run in unlisted])
        for job in changed:
            before = self.listed.get(job.run.job_id) or returning.get(job.run.key)
            if job.run.resize_time:
                self._fragments += [key for key, run in returning.items() if _is_fragment(run, job.run)]
            self.listed[job.run.job_id] = self._follow(before, job, now, last_seen)

    def _note_details_times(self, snapshot: Snapshot, unreadable: set[int]) -> None:
        before = self._details_times
        # A poll in a spool of release 0.1 does not say.
        after = dict(snapshot.details_times or {})
        for job_id in unreadable:
            if time := before.get(job_id, self.queue_time):
                after[job_id] = time
        self._relisted.update(job_id for job_id, _ in before.items() ^ after.items())
        self._details_times, self.queue_time = after, snapshot.queue_time

    def finish_late(self, snapshot: Snapshot) -> bool:
        """Takes the endings from a poll that came late: they are Slurm's own, whenever it was made."""
        seen, self._seen_late = self._seen_late, snapshot.jobs or {}
        changed = (self._seen_late[job_id] for job_id in changed_keys(seen, self._seen_late))
        ended = [job for job in changed if job.run.end_time]
        stored, news = self._stored([job.run.job_id for job in ended]), False
        for job in ended:
            run, before = job.run, stored.get(job.run.key)
            if before is None or before.end_time is None or before.state == VANISHED or not before.polled:
                self._node_ids.register(job.allocations)
                run, news = self._follow(before, job, Boundary(snapshot.time), snapshot.time), True
                if (listed := self.listed.get(run.job_id)) and listed.key == run.key:
                    self.listed[run.job_id] = run
                else:
                    priority = (snapshot.priorities or {}).get(run.job_id)
                    self._unwritten[run.key] = _JobRow(priority, snapshot.time, run)
        return news

    def flush(self) -> int | None:
        """Gives the earliest time of which the record of allocations or endings changed."""
        bulk, cluster_id = self._bulk, self._cluster_id
        ends = [row.run.end_time for row in self._unwritten.values()]
        if self._unlisted:
            bulk.connection.execute(WRITER["unlist_runs"], [cluster_id, list(self._unlisted)])
        if self._unwritten:
            columns = ["cluster_id", "priority", "details_time", *Run.__struct_fields__]
            rows = [(cluster_id, *row[:-1], *astuple(row.run)) for row in self._unwritten.values()]
            upsert = WRITER["upsert_runs"].format(
                columns=column_list(columns),
                excluded=column_list(columns, "excluded"),
                stage=bulk.stage("jobs", columns, rows),
            )
            bulk.connection.execute(upsert)
        if self._relisted:
            listed = [
                (cluster_id, i, self.listed[i].submit_time, self._priorities[i], self._details_times.get(i))
                for i in self._relisted & self.listed.keys()
            ]
            columns = ["cluster_id", "job_id", "submit_time", "priority", "details_time"]
            stage = bulk.stage("listed_jobs", columns, listed)
            bulk.connection.execute(WRITER["list_runs"].format(stage=stage))
        self._unwritten, self._relisted, self._unlisted = {}, set(), set()
        self._supersede_accounting()
        if self._first_look:
            ends += [end for (end,) in bulk.rows(WRITER["end_unlisted"], cluster_id, self._first_look)]
            self._first_look = None
        self._waits.flush()
        return min(filter(None, [self._allocations.flush(), *ends]), default=None)

    def _supersede_accounting(self) -> None:
        bulk, cluster_id = self._bulk, self._cluster_id
        if self._first_polled:
            seen = chosen_runs(bulk, cluster_id, [(job_id, time) for job_id, time, _ in self._first_polled])
            seen["node_ids"] = [node_id for *_, node_id in self._first_polled]
            drop = WRITER["drop_accounted_allocations"].format(narrowed=CHOSEN["between_ends"])
            bulk.connection.execute(drop, seen)
        delete_runs(bulk, cluster_id, RUN_TABLES, self._fragments)
        self._first_polled, self._fragments = [], []

    def _stored(self, job_ids: Sequence[int]) -> dict[tuple[int, int], Run]:
        """Runs can come back: Slurm hid them for a while, or its controller restored an older state."""
        if not job_ids:
            return {}
        rows = self._bulk.rows(WRITER["runs_by_id"].format(columns=_RUN_COLUMNS), self._cluster_id, job_ids)
        wanted = set(job_ids)
        runs = {run.key: run for run in self._bulk.records(Run, "jobs", rows)}
        return runs | {key: row.run for key, row in self._unwritten.items() if key[0] in wanted}

    def _follow(self, before: Run | None, job: Job, now: Boundary, last_seen: int) -> Run:
        run = job.run
        if before and not before.polled and (run.end_time or before.state not in FINAL_JOB_STATES):
            self._first_polled += [(*run.key, self._node_ids[name]) for name in job.allocations]
            before = None
        if run.end_time is None and run.state in ("REQUEUED", "COMPLETING"):
            # It has ended, but Slurm no longer says when it ran.
            if before and before.end_time is not None:
                return before
            known = before if before and before.start_time else run
            known = replace(known, flags=run.flags, restarts=run.restarts)
            return self._close(known, run.state, now.time, now.time)
        if before and before.start_time and run.end_time and run.resize_time == before.resize_time:
            # A finished job no longer says which GPUs it had.
            run = replace(
                run,
                gpus=before.gpus,
                gpu_models=before.gpu_models,
                gpu_counts=before.gpu_counts,
                shards=before.shards,
            )
        if before is None or before.end_time is None or _may_go_on(before):
            self._allocations.follow(before, job, now, last_seen)
            self._wait(before, run, now, last_seen)
        elif run.end_time is None or (before.state in FINAL_JOB_STATES and run.state not in FINAL_JOB_STATES):
            return before
        if run != before:
            self._write(run)
        return run

    def _wait(self, before: Run | None, run: Run, now: Boundary, last_seen: int) -> None:
        if run.state != "PENDING":
            self._waits.set(run.key, None, Boundary(run.start_time or run.end_time or now.time))
        elif before is None and run.submit_time >= last_seen and not now.estimated:
            self._waits.set(run.key, Wait(run.reason), Boundary(run.submit_time))
        else:
            self._waits.set(run.key, Wait(run.reason), now)

    def _unlist(self, run: Run, successor: Run | None, last_seen: int) -> None:
        """Slurm no longer lists this run. `successor` is the run that now has its id."""
        if run.state not in FINAL_JOB_STATES and run.state not in ("REQUEUED", "REVOKED"):
            # A job counts its restart as soon as it begins to complete.
            counted = (successor and successor.restarts) or 0
            restarts = counted - (run.restarts or 0) + (run.state == "COMPLETING")
            requeued = restarts > 0 and counted > 0
            # A requeue sets the next run's submit time once the epilog is over.
            end = successor.submit_time if successor and requeued and restarts == 1 else last_seen
            self._close(replace(run, flags=()), "REQUEUED" if requeued else VANISHED, end, last_seen)
        del self.listed[run.job_id], self._priorities[run.job_id]
        self._relisted.discard(run.job_id)
        self._unlisted.add(run.job_id)

    def _close(self, run: Run, state: str, end: int, last_seen: int) -> Run:
        """With an end that Slurm did not give."""
        end = run.end_time or max(end, run.start_time or run.submit_time)
        run = replace(run, state=state, end_time=end, estimated=True)
        self._write(run)
        self._allocations.release(run, Boundary(end, estimated=True))
        self._waits.set(run.key, None, Boundary(last_seen, estimated=True))
        return run

    def _write(self, run: Run) -> None:
        details_time = self._details_times.get(run.job_id, self.queue_time)
        self._unwritten[run.key] = _JobRow(self._priorities.get(run.job_id), details_time, run)


def _may_go_on(run: Run) -> bool:
    """Whether a run's end may prove wrong: it was lost from sight, or waited only on other clusters."""
    return run.state == VANISHED or (run.state == "REVOKED" and run.estimated)


def _is_fragment(stored: Run, run: Run) -> bool:
    """Accounting's row for what followed a resize, stored without the row before it."""
    later = run.submit_time < stored.submit_time <= (run.resize_time or 0)
    return later and stored.job_id == run.job_id and not stored.polled
