"""Reads the dossiers that a batch of accounting rows concerns, and writes back what changed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple

from monster.records import NO_NODE, Allocation, Run, Segment, Step, Usage
from monster.store.accounting.dossier import Dossier, merge
from monster.store.accounting.holdings import Held
from monster.store.bulk import Bulk, table_name
from monster.store.node_history import NodeIds
from monster.store.statements import column_list, statements
from monster.store.writer import lock_cluster

ACCOUNTING = statements("accounting")
RUN_TABLES = ("jobs", "steps", "allocations_closed")
_RUN, _USAGE, _STEP, _SHARE = (kind.__struct_fields__ for kind in (Run, Usage, Step, Allocation))
_PERIOD = ("start_time", "end_time", "end_estimated", "node_id")
_KEY = ("job_id", "submit_time")

Runs = dict[int, dict[int, Dossier]]


class Ledger:
    """For one transaction, in which it holds the cluster's lock."""

    def __init__(self, bulk: Bulk, cluster: str) -> None:
        self._bulk = bulk
        self.cluster_id = lock_cluster(bulk, cluster).cluster_id
        self.import_id: int | None = None
        # How many runs were "added" and "changed".
        self.counts: Counter[str] = Counter()
        self._node_ids = NodeIds(bulk, self.cluster_id)
        self._node_ids[NO_NODE] = 0

    def stored(self, segments: Sequence[Segment]) -> Runs:
        """By job id and submit time."""
        runs: Runs = defaultdict(dict)
        job_ids = list({segment.row.run.job_id for segment in segments})
        rows = self._select("jobs", _RUN + _USAGE, job_ids)
        for run, row in zip(
            self._bulk.records(Run, "jobs", [r[: len(_RUN)] for r in rows]), rows, strict=True
        ):
            runs[run.job_id][run.submit_time] = Dossier(run, Usage(*row[len(_RUN) :]))
        parts: defaultdict[tuple[Any, ...], tuple[list[Step], list[Held]]] = defaultdict(lambda: ([], []))
        for row in self._select("steps", _KEY + _STEP, list(runs)):
            parts[row[:2]][0].append(Step(*row[2:]))
        rows = self._select("allocations", _KEY + _PERIOD + _SHARE, list(runs))
        for share, row in zip(
            self._bulk.records(Allocation, "allocations_open", [r[6:] for r in rows]), rows, strict=True
        ):
            parts[row[:2]][1].append(Held(row[2], row[3], row[4], row[5], share))
        for (job_id, submit_time), (steps, held) in parts.items():
            if dossier := runs[job_id].get(submit_time):
                dossier.steps, dossier.held = tuple(steps), tuple(held)
        return runs

    def add(self, segments: Sequence[Segment], stored: Runs) -> None:
        self._node_ids.register(name for segment in segments for name in segment.shares)
        merged: Runs = {}
        for segment in sorted(segments, key=lambda segment: segment.row.run.submit_time):
            job_id = segment.row.run.job_id
            if job_id not in merged:
                merged[job_id] = dict(stored.get(job_id, ()))
            merge(merged[job_id], segment, self._node_ids)
        changes: list[tuple[Dossier | None, Dossier]] = []
        absorbed: list[tuple[Dossier, Dossier]] = []
        for job_id, runs in merged.items():
            before = stored.get(job_id, {})
            changes += [
                (before.get(key), new) for key, new in runs.items() if not _same(before.get(key), new)
            ]
            for key in before.keys() - runs.keys():
                absorbed.append((before[key], runs[max(earlier for earlier in runs if earlier < key)]))
        if self.import_id is None:
            # What slurmdbd confirms is no longer an import's to take back.
            confirmed = (
                stored.get(each.row.run.job_id, {}).get(each.row.run.submit_time) for each in segments
            )
            self._on_runs("confirm_runs", "jobs", [(each, each) for each in confirmed if each])
        if changes or absorbed:
            self._write(changes, absorbed)

    def _write(
        self, changes: list[tuple[Dossier | None, Dossier]], absorbed: list[tuple[Dossier, Dossier]]
    ) -> None:
        replaced = [(old, new) for old, new in changes if old] + absorbed
        moved = [
            (old, new) for old, new in replaced if old.run.key != new.run.key or {*old.held} != {*new.held}
        ]
        # The collector remembers these runs. Slurm's word that they are over is not for undoing.
        finished = {
            new.run.key
            for old, new in replaced
            if old.run.polled and not old.run.end_time and new.run.end_time
        }
        if self.import_id is not None:
            undoable = [(old, new) for old, new in replaced if new.run.key not in finished]
            for table in RUN_TABLES:
                self._on_runs("keep_for_undo", table, undoable)
        for table, runs in (
            ("jobs", replaced),
            ("steps", replaced),
            ("allocations_closed", moved),
            ("allocations_open", moved),
        ):
            self._on_runs("delete_runs", table, runs)
        self._on_runs("end_waits", "waits_open", [pair for pair in replaced if pair[1].run.key in finished])
        moved_keys = {old.run.key for old, _ in moved}
        reheld = [new for old, new in changes if old is None or old.run.key in moved_keys]
        self._insert([new for _, new in changes], reheld, finished)
        self.counts.update("changed" if old else "added" for old, _ in changes)
        # Rollups count allocations over their time, and whole runs at their end.
        touched = [each.start_time for new in reheld for each in new.held]
        touched += [each.start_time for old, _ in moved for each in old.held]
        touched += [each.run.end_time for pair in changes for each in pair if each and each.run.end_time]
        position = {
            "cluster_id": self.cluster_id,
            "since": min(touched, default=None),
            "job_ids": [
                old.run.job_id for old, new in replaced if old.run != new.run or old.run.key in moved_keys
            ],
            "unfinished": any(new.run.end_time is None and not new.run.polled for _, new in changes),
        }
        self._bulk.connection.execute(ACCOUNTING["note_change"], position)

    def _insert(
        self, dossiers: list[Dossier], reheld: list[Dossier], not_undoable: set[tuple[int, int]]
    ) -> None:
        bulk, cluster_id, import_id = self._bulk, self.cluster_id, self.import_id
        jobs = [
            (cluster_id, None if d.run.key in not_undoable else import_id, *astuple(d.run), *astuple(d.usage))
            for d in dossiers
        ]
        bulk.copy("jobs", ("cluster_id", "import_id", *_RUN, *_USAGE), jobs)
        steps = [(cluster_id, *d.run.key, *astuple(step)) for d in dossiers for step in d.steps]
        bulk.copy("steps", ("cluster_id", *_KEY, *_STEP), steps)
        held = [(cluster_id, *d.run.key, *each[:4], *astuple(each.share)) for d in reheld for each in d.held]
        columns = ("cluster_id", *_KEY, *_PERIOD, *_SHARE)
        bulk.copy("allocations_closed", columns, [row for row in held if row[4] is not None])
        bulk.copy("allocations_open", columns, [row for row in held if row[4] is None])

    def _select(self, table: str, columns: Sequence[str], job_ids: list[int]) -> list[tuple[Any, ...]]:
        query = ACCOUNTING["by_job_id"].format(table=table_name(table), columns=column_list(columns))
        return self._bulk.rows(query, self.cluster_id, job_ids) if job_ids else []

    def _on_runs(self, statement: str, table: str, pairs: Sequence[tuple[Dossier, Dossier]]) -> None:
        if pairs:
            parameters = {
                "cluster_id": self.cluster_id,
                "import_id": self.import_id,
                "job_ids": [old.run.job_id for old, _ in pairs],
                "submit_times": [old.run.submit_time for old, _ in pairs],
                "now_submit_times": [new.run.submit_time for _, new in pairs],
            }
            query = ACCOUNTING[statement].format(table=table_name(table), name=table)
            self._bulk.connection.execute(query, parameters)


def _same(old: Dossier | None, new: Dossier) -> bool:
    return old is not None and (old.run, old.usage, {*old.steps}, {*old.held}) == (
        new.run,
        new.usage,
        {*new.steps},
        {*new.held},
    )
