"""Converts the schema slurm: jobs, what they held, and the nodes' samples and states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monster.collect.conversion.converter import (
    ALREADY_STORED,
    STORED,
    UNKNOWN_NODE,
    Converter,
    ImportTarget,
    Tally,
)
from monster.parse.conversion.node_polls import NodePolls
from monster.parse.conversion.sightings import JobFollower, Minutes
from monster.records.old_jobs import SeenJob, SlurmLayout
from monster.records.old_samples import STATE
from monster.sources.monster_db.catalogue import EpochPeriod, OldTable
from monster.sources.monster_db.database import OldDatabase
from monster.sources.monster_db.slurm_jobs import JobRows, JobTable
from monster.sources.monster_db.slurm_samples import (
    JOBS,
    NODE_JOBS,
    Sightings,
    read_node_slice,
    read_sightings,
    slurm_layout,
    slurm_tables,
)
from monster.store import timescale
from monster.store.accounting import imports
from monster.store.accounting.merger import AccountingMerger
from monster.store.bulk import Bulk
from monster.store.conversion.node_polls import NodePollWriter, Outcomes
from monster.store.series import SAMPLES
from monster.store.session import Session

POLLED = "monster polled that time itself"
PRUNED = "older than retention keeps"
REPEATED = "repeats another row"
NO_JOBS = "names no job"
# Converting a job is as much work as so many samples.
_ROWS_PER_JOB = 200
_JOBS_PER_BATCH = 5000


class _Slice(NamedTuple):
    polls: NodePolls
    minutes: Minutes
    sightings: Sightings
    jobs: list[SeenJob]
    # The ids of the rows of slurm.jobs that count with this slice, and of the jobs that outlast it.
    counted: list[int]
    running: set[int]


def find_slurm_converters(old: OldDatabase) -> Sequence["SlurmConverter"]:
    layout = slurm_layout(old)
    return [SlurmConverter(old, layout)] if layout else []


class SlurmConverter(Converter[_Slice]):
    def __init__(self, old: OldDatabase, layout: SlurmLayout) -> None:
        super().__init__(old, "Slurm's jobs and nodes", slurm_tables(old))
        self._layout = layout
        self._job_table = JobTable(old) if JOBS in old.tables else None
        self._follower: JobFollower | None = None
        # The jobs that this import has written, and that are still running in the last slice.
        self._written: set[int] = set()
        recent = EpochPeriod(old.opened_time - self.settle_seconds, old.opened_time + 1)
        sampled = (table for table in self.tables if table.name in (STATE, NODE_JOBS) and table.readable)
        self._current_since = recent.since if any(old.extent(table, recent) for table in sampled) else None

    def extent(self, table: OldTable, within: EpochPeriod) -> EpochPeriod | None:
        if self._job_table and table.name == JOBS:
            return self._job_table.extent(within)
        return super().extent(table, within)

    def count_undated(self, table: OldTable, until: int) -> int:
        if self._job_table and table.name == JOBS:
            return self._job_table.count_undated()
        return super().count_undated(table, until)

    def is_too_large(self, period: EpochPeriod, parts: int) -> bool:
        if self._job_table and self._job_table.has_more_than(3 * self.slice_rows // _ROWS_PER_JOB, period):
            return True
        return super().is_too_large(period, parts)

    def size(self, tally: Tally) -> int:
        return sum(rows * _ROWS_PER_JOB if table == JOBS else rows for (table, _), rows in tally.items())

    def read(self, target: ImportTarget, period: EpochPeriod) -> _Slice:
        old = self.old
        nodes = read_node_slice(old, period)
        whole_until = period.until
        if STATE in old.tables and self._current_since:
            # MonSter may be in the middle of storing a poll.
            last = int(nodes.tables[STATE].times.max()) if STATE in nodes.tables else 0
            whole_until = max(last + 1, self._current_since)
        polls = NodePolls(nodes, self._layout, target.node_ids, whole_until)
        sightings = read_sightings(old, period)
        with_jobs = polls.minutes_with_jobs(period.since, sightings.minutes) if NODE_JOBS in old.tables else 0
        minutes = Minutes(period.since, polls.poll_times(*period), with_jobs)

        if self._follower is None:
            self._follower = JobFollower(self._layout, old.opened_time, target.node_names, target.slurm_names)
        follower, seen = self._follower, sightings.minutes_of_jobs
        rows = JobRows({}, [])
        if self._job_table:
            rows = self._job_table.read(period, seen.keys() | follower.running.keys())
        jobs = follower.follow(rows.by_id, seen, minutes)
        return _Slice(polls, minutes, sightings, jobs, rows.of_period, set(follower.running))

    def store(self, bulk: Bulk, target: ImportTarget, period: EpochPeriod, read: _Slice) -> Tally:
        merger = AccountingMerger(bulk, target.cluster)
        for first in range(0, len(read.jobs), _JOBS_PER_BATCH):
            changes = merger.merge_old_jobs(read.jobs[first : first + _JOBS_PER_BATCH], self._current_since)
            changes.write()
            self._written |= changes.job_ids()
        self.runs += merger.counts
        tally = self._count_jobs(read, target)
        self._written &= read.running

        writer = NodePollWriter(bulk, target.cluster_id, *period)
        writer.add_spans(list(read.minutes.stretches(read.minutes.with_jobs)))
        outcomes = writer.write(read.polls, read.minutes.with_jobs, self.old.opened_time)
        return tally + _count_samples(read.polls, outcomes)

    def after_slice(self, session: Session, target: ImportTarget, period: EpochPeriod) -> None:
        timescale.compress_before(session, [SAMPLES.table], period.until)

    def finish(self, bulk: Bulk, target: ImportTarget) -> None:
        imports.analyze(bulk, self.runs["added"])

    def _count_jobs(self, read: _Slice, target: ImportTarget) -> Tally:
        def outcome(job_id: int) -> str:
            return STORED if job_id in self._written else ALREADY_STORED

        tally = Tally((JOBS, outcome(job_id)) for job_id in read.counted)
        for (job_id, nodeid), rows in read.sightings.rows.items():
            if nodeid not in target.node_ids:
                tally[NODE_JOBS, UNKNOWN_NODE] += rows
            else:
                tally[NODE_JOBS, NO_JOBS if job_id < 0 else outcome(job_id)] += rows
        return tally


def _count_samples(polls: NodePolls, outcomes: Outcomes) -> Tally:
    tally = Tally()
    for table, rows in polls.rows.items():
        present = polls.present[table]
        stored = outcomes.new_states if table == STATE else outcomes.new
        for outcome, cells in {
            STORED: stored,
            ALREADY_STORED: outcomes.imported,
            POLLED: outcomes.polled | (outcomes.new & ~stored),
            PRUNED: outcomes.pruned,
        }.items():
            tally[table, outcome] = int(np.count_nonzero(present & cells))
        tally[table, UNKNOWN_NODE] = polls.unknown_rows[table]
        tally[table, REPEATED] = rows - polls.unknown_rows[table] - int(np.count_nonzero(present))
    return tally
