"""Reads the dossiers that a batch of accounting rows concerns, and works out what the rows change."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from monster.errors import SettingsError
from monster.records import NO_NODE, Allocation, Run, Segment, Step, Usage
from monster.store.accounting.changes import ACCOUNTING, HELD, JOB, KEY, STEP, Changes
from monster.store.accounting.dossier import Dossier, Runs, merge
from monster.store.accounting.frozen import FrozenHours
from monster.store.accounting.holdings import Held
from monster.store.accounting.zones import WIDEST_ZONES, file_offset, redate
from monster.store.bulk import Bulk, table_name
from monster.store.node_history import NodeIds
from monster.store.pruned_runs import unpack_near
from monster.store.snapshot_writer import lock_cluster
from monster.store.statements import column_list

_RUN_FIELDS = len(Run.__struct_fields__)


class Ledger:
    """For one transaction, in which it holds the cluster's lock."""

    def __init__(self, bulk: Bulk, cluster: str) -> None:
        self._bulk = bulk
        self.cluster_id = lock_cluster(bulk, cluster).cluster_id
        self.import_id: int | None = None
        # How many runs were "added" and "changed", and how many of those ran in hours that are "sealed".
        self.counts: Counter[str] = Counter()
        self.frozen = FrozenHours(bulk, self.cluster_id)
        self._node_ids = NodeIds(bulk, self.cluster_id)
        self._node_ids[NO_NODE] = 0
        # Of the runs last read, since a run that changes is written anew.
        self._details_times: dict[tuple[int, int], int | None] = {}

    def changes(self, segments: Sequence[Segment]) -> Changes:
        """They must be written before the next batch is asked for."""
        given = [segment.row.run for segment in segments]
        if (until := self.frozen.until) and (
            early := [r for r in given if r.submit_time < until + WIDEST_ZONES]
        ):
            unpack_near(self._bulk, self.cluster_id, early, WIDEST_ZONES)
        stored = self._in_one_zone(given)
        self._node_ids.register([name for segment in segments for name in segment.shares])
        merged = merge(stored, segments, self._node_ids)
        changes = Changes(self._bulk, self.cluster_id, self.import_id, self._details_times, self.frozen)
        for job_id, runs in merged.items():
            if not (before := stored.get(job_id)):
                changes.added += runs.values()
                continue
            changes.added += [new for key, new in runs.items() if key not in before]
            for key, old in before.items():
                if key not in runs:
                    changes.absorbed.append((old, runs[max(earlier for earlier in runs if earlier < key)]))
                elif not old.says_the_same(runs[key]):
                    changes.changed.append((old, runs[key]))
        if self.import_id is None:
            changes.confirmed = [
                same for run in given if (same := stored.get(run.job_id, {}).get(run.submit_time))
            ]
        self.counts += Counter(added=len(changes.added), changed=len(changes.changed))
        if self.frozen.until:
            written = changes.added + [new for _, new in changes.changed]
            self.counts += Counter(sealed=self.frozen.count_sealed(each.run for each in written))
        return changes

    def _in_one_zone(self, given: Sequence[Run]) -> Runs:
        """What is stored. Slurm's own times mend those of an import, and a file must agree with either."""
        stored = self._stored(given)
        known = [dossier.run for runs in stored.values() for dossier in runs.values()]
        if self.import_id is None:
            keys = {run.key for run in given}
            movable = (run for run in known if not run.polled and run.key not in keys)
            with self.frozen.recounting((run.job_id, run.submit_time - WIDEST_ZONES) for run in movable):
                moved = redate(self._bulk, self.cluster_id, given, known)
            return self._stored(given) if moved else stored
        if known and (offset := file_offset(given, known)):
            raise SettingsError(
                f"the file's times are {offset} from those stored for its jobs, so nothing was imported. "
                "Give the zone in which sacct ran with --timezone, or undo the import that had it wrong."
            )
        return stored

    def _stored(self, given: Sequence[Run]) -> Runs:
        since = min([run.submit_time for run in given]) - WIDEST_ZONES
        until = max([run.end_time or run.submit_time for run in given]) + WIDEST_ZONES
        job_ids = {run.job_id for run in given}
        rows = self._select("runs_near", "jobs", (*JOB, "details_time"), job_ids, since, until)
        self._details_times = {row[:2]: row[-1] for row in rows}
        if not rows:
            return {}
        found = {row[0] for row in rows}, min([row[1] for row in rows]), until
        steps: defaultdict[tuple[int, ...], list[Step]] = defaultdict(list)
        for row in self._select("parts_of_runs", "steps", KEY + STEP, *found):
            steps[row[:2]].append(Step(*row[2:]))
        held: defaultdict[tuple[int, ...], list[Held]] = defaultdict(list)
        parts = self._select("parts_of_runs", "allocations", KEY + HELD, *found)
        shares = self._bulk.records(Allocation, "allocations_open", [row[6:] for row in parts])
        for share, row in zip(shares, parts, strict=True):
            held[row[:2]].append(Held(row[2], row[3], row[4], row[5], share))
        stored: Runs = defaultdict(dict)
        runs = self._bulk.records(Run, "jobs", [row[:_RUN_FIELDS] for row in rows])
        for run, row in zip(runs, rows, strict=True):
            usage, key = Usage(*row[_RUN_FIELDS:-1]), row[:2]
            stored[run.job_id][run.submit_time] = Dossier(run, usage, tuple(steps[key]), tuple(held[key]))
        return stored

    def _select(
        self, statement: str, table: str, columns: Sequence[str], job_ids: set[int], since: int, until: int
    ) -> list[tuple[Any, ...]]:
        query = ACCOUNTING[statement].format(table=table_name(table), columns=column_list(columns))
        return self._bulk.rows(query, self.cluster_id, list(job_ids), since, until)
