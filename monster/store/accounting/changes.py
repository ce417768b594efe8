"""Writes what a batch of accounting rows changes."""

from collections.abc import Mapping, Sequence

from msgspec.structs import astuple

from monster.parse.accounting.differences import Differences, Replacement
from monster.parse.accounting.stored_run import StoredRun
from monster.store.accounting.frozen_hours import FrozenHours
from monster.store.accounting.reading import ALLOCATION_COLUMNS, JOB_COLUMNS, STEP_COLUMNS
from monster.store.accounting.run_filter import delete_runs, run_filter
from monster.store.bulk import Bulk, table_name
from monster.store.statements import statements

_SQL = statements("accounting")
# The tables that hold a run which only accounting has given.
RUN_TABLES = ("jobs", "steps", "allocations_closed")


class Changes:
    """What one batch changes, ready to be written. A run that changes is deleted and inserted anew.

    `confirmed` has the keys of the stored runs that slurmdbd has given. An undo no longer takes those back.
    """

    def __init__(
        self,
        bulk: Bulk,
        cluster_id: int,
        import_id: int | None,
        frozen: FrozenHours,
        *,
        differences: Differences,
        confirmed: Sequence[tuple[int, int]],
        details_times: Mapping[tuple[int, int], int | None],
    ) -> None:
        self._bulk = bulk
        self._cluster_id = cluster_id
        self._import_id = import_id
        self._frozen = frozen
        self._differences = differences
        self._confirmed = confirmed
        self._details_times = details_times

    def job_ids(self) -> set[int]:
        """Gives the jobs that have a run to write."""
        return {each.run.job_id for each in self._differences.runs_to_write()}

    def write(self) -> None:
        added, changed, absorbed = self._differences
        with self._frozen.recounting(self._differences.earliest_times()):
            if self._confirmed:
                confirmed = run_filter(self._cluster_id, self._confirmed)
                self._bulk.connection.execute(_SQL["confirm_runs"], confirmed)
            if added or changed or absorbed:
                self._write_differences()

    def _write_differences(self) -> None:
        bulk, cluster_id = self._bulk, self._cluster_id
        added, changed, absorbed = self._differences
        replaced = changed + absorbed
        reallocated = [each for each in changed if each.changes_intervals]
        # The collector remembers these runs. Slurm's word that they are over is not for undoing.
        ended = [each for each in replaced if each.ends_polled_run]
        permanent = {each.new.run.key for each in ended}

        self._save_for_undo([each for each in replaced if each.new.run.key not in permanent])
        delete_runs(bulk, cluster_id, ["jobs", "steps"], _old_keys(replaced))
        delete_runs(
            bulk, cluster_id, ["allocations_closed", "allocations_open"], _old_keys(reallocated + absorbed)
        )
        if ended:
            bulk.connection.execute(_SQL["end_waits"], run_filter(cluster_id, _old_keys(ended)))
        self._insert_runs(self._differences.runs_to_write(), permanent)
        self._insert_intervals(added + [each.new for each in reallocated])
        self._note_change(reallocated)

    def _save_for_undo(self, replaced: Sequence[Replacement]) -> None:
        if self._import_id is None or not replaced:
            return
        parameters = run_filter(self._cluster_id, _old_keys(replaced)) | {
            "import_id": self._import_id,
            "now_submit_times": [each.new.run.submit_time for each in replaced],
        }
        for table in RUN_TABLES:
            query = _SQL["save_for_undo"].format(table=table_name(table), name=table)
            self._bulk.connection.execute(query, parameters)

    def _insert_runs(self, runs: Sequence[StoredRun], permanent: set[tuple[int, int]]) -> None:
        """Inserts jobs and steps. The runs in `permanent` do not count as the import's."""
        cluster_id = self._cluster_id
        jobs, steps = [], []
        for each in runs:
            key = each.run.key
            import_id = None if key in permanent else self._import_id
            details_time = self._details_times.get(key)
            jobs.append((cluster_id, import_id, details_time, *astuple(each.run), *astuple(each.usage)))
            for step in each.steps:
                steps.append((cluster_id, *key, *astuple(step)))
        self._bulk.copy("jobs", ("cluster_id", "import_id", "details_time", *JOB_COLUMNS), jobs)
        self._bulk.copy("steps", ("cluster_id", *STEP_COLUMNS), steps)

    def _insert_intervals(self, runs: Sequence[StoredRun]) -> None:
        closed, still_open = [], []
        for each in runs:
            key = each.run.key
            for interval in each.intervals:
                times = (interval.start_time, interval.end_time, interval.end_estimated)
                row = (self._cluster_id, *key, *times, interval.node_id, *astuple(interval.share))
                if interval.end_time is None:
                    still_open.append(row)
                else:
                    closed.append(row)
        columns = ("cluster_id", *ALLOCATION_COLUMNS)
        self._bulk.copy("allocations_closed", columns, closed)
        self._bulk.copy("allocations_open", columns, still_open)

    def _note_change(self, reallocated: Sequence[Replacement]) -> None:
        """Notes from when the rollups are out of date, and whether a collector must reload."""
        added, changed, absorbed = self._differences
        written = self._differences.runs_to_write()
        # Rollups count whole runs at their end, and allocations over their time.
        times = [each.run.end_time for each in written] + [each.old.run.end_time for each in changed]
        with_other_intervals = added + [each.old for each in absorbed]
        with_other_intervals += [new for old, new in changed if old.run.booking != new.run.booking]
        for old, new in reallocated:
            with_other_intervals += [old, new]
        times += [interval.start_time for each in with_other_intervals for interval in each.intervals]
        job_ids = [old.run.job_id for old, new in changed + absorbed if old.run != new.run]
        job_ids += [each.old.run.job_id for each in reallocated]
        parameters = {
            "cluster_id": self._cluster_id,
            "since": min(filter(None, times), default=None),
            "job_ids": job_ids,
            "unfinished": any(each.run.end_time is None and not each.run.polled for each in written),
        }
        self._bulk.connection.execute(_SQL["note_change"], parameters)


def _old_keys(replaced: Sequence[Replacement]) -> list[tuple[int, int]]:
    return [each.old.run.key for each in replaced]
