"""Works out what batches of accounting rows change, by applying the rules of merging to the stored runs."""

from collections import Counter
from collections.abc import Sequence

from monster.errors import SettingsError
from monster.parse.accounting.differences import find_differences
from monster.parse.accounting.intervals import NO_NODE_ID
from monster.parse.accounting.merge import merge
from monster.parse.accounting.stored_run import RunsByJob
from monster.parse.accounting.time_zones import MAX_OFFSET_SECONDS, file_offset, format_offset
from monster.parse.conversion.runs import OldRunMerger, runs_concerned
from monster.records import NO_NODE, Run, Segment
from monster.records.old_jobs import SeenJob
from monster.store.accounting.changes import Changes
from monster.store.accounting.frozen_hours import FrozenHours
from monster.store.accounting.reading import NearbyRuns, read_nearby_runs
from monster.store.accounting.time_zones import correct_time_zones
from monster.store.bulk import Bulk
from monster.store.job_history import WRITER
from monster.store.node_history import NodeIds
from monster.store.pruned_runs import unpack_near
from monster.store.snapshot_writer import lock_cluster


class AccountingMerger:
    """Merges rows into one cluster's history. It lasts one transaction, and holds the cluster's lock."""

    def __init__(self, bulk: Bulk, cluster: str) -> None:
        self._bulk = bulk
        self.cluster_id = lock_cluster(bulk, cluster).cluster_id
        # Set while the rows are those of a file. Otherwise they are slurmdbd's.
        self.import_id: int | None = None
        # How many runs were "added" and "changed", and how many of those ran in hours that are "sealed".
        self.counts: Counter[str] = Counter()
        self._frozen = FrozenHours(bulk, self.cluster_id)
        self._node_ids = NodeIds(bulk, self.cluster_id)
        self._node_ids[NO_NODE] = NO_NODE_ID

    def merge_batch(self, segments: Sequence[Segment]) -> Changes:
        """Gives the changes that a batch makes. They must be written before the next batch is merged."""
        given = [segment.row.run for segment in segments]
        self._unpack_pruned_runs(given)
        stored = read_nearby_runs(self._bulk, self.cluster_id, given)
        confirmed = []
        if self.import_id is None:
            if self._correct_time_zones(given, stored):
                stored = read_nearby_runs(self._bulk, self.cluster_id, given)
            confirmed = [run.key for run in given if run.submit_time in stored.by_job.get(run.job_id, ())]
        else:
            _refuse_other_time_zone(given, stored)
        self._node_ids.register([name for segment in segments for name in segment.shares])
        return self._changes(stored, merge(stored.by_job, segments, self._node_ids), confirmed)

    def merge_old_jobs(self, jobs: Sequence[SeenJob], current_since: int | None) -> Changes:
        """Does the same for the jobs of an old database. `current_since` is as for OldRunMerger."""
        concerned = runs_concerned(jobs)
        self._unpack_pruned_runs(concerned)
        stored = read_nearby_runs(self._bulk, self.cluster_id, concerned)
        given = [job.run for job in jobs if job.run]
        if stored.by_job and self._correct_time_zones(given, stored):
            stored = read_nearby_runs(self._bulk, self.cluster_id, concerned)
        confirmed = [run.key for run in given if run.submit_time in stored.by_job.get(run.job_id, ())]
        self._node_ids.register(name for job in jobs for name in job.nodes)
        queue_time = self._bulk.rows(WRITER["queue_time"], self.cluster_id)[0][0]
        merged = OldRunMerger(self._node_ids, current_since, queue_time).merge(stored.by_job, jobs)
        return self._changes(stored, merged, confirmed)

    def _changes(self, stored: NearbyRuns, merged: RunsByJob, confirmed: list[tuple[int, int]]) -> Changes:
        differences = find_differences(stored.by_job, merged)
        self.counts += Counter(
            added=len(differences.added),
            changed=len(differences.changed),
            sealed=self._frozen.count_sealed(each.run for each in differences.runs_to_write()),
        )
        return Changes(
            self._bulk,
            self.cluster_id,
            self.import_id,
            self._frozen,
            differences=differences,
            confirmed=confirmed,
            details_times=stored.details_times,
        )

    def _unpack_pruned_runs(self, given: Sequence[Run]) -> None:
        """Brings back the runs that retention has deleted and that the rows may concern."""
        if self._frozen.until is None:
            return
        early = [run for run in given if run.submit_time < self._frozen.until + MAX_OFFSET_SECONDS]
        if early:
            unpack_near(self._bulk, self.cluster_id, early, MAX_OFFSET_SECONDS)

    def _correct_time_zones(self, given: Sequence[Run], stored: NearbyRuns) -> bool:
        """Moves imported runs to the times that slurmdbd gives. Says whether there were any."""
        runs = stored.runs()
        given_keys = {run.key for run in given}
        movable = (run for run in runs if not run.polled and run.key not in given_keys)
        with self._frozen.recounting((run.job_id, run.submit_time - MAX_OFFSET_SECONDS) for run in movable):
            return correct_time_zones(self._bulk, self.cluster_id, given, runs)


def _refuse_other_time_zone(given: Sequence[Run], stored: NearbyRuns) -> None:
    if stored.by_job and (offset := file_offset(given, stored.runs())):
        raise SettingsError(
            f"the file's times are {format_offset(offset)} from those stored for its jobs, so nothing was "
            "imported. Give the zone in which sacct ran with --timezone, or undo the import that had it "
            "wrong."
        )
