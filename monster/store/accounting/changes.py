"""Writes what a batch of accounting rows changes."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import astuple

from monster.records import Allocation, Run, Step, Usage
from monster.store.accounting.chosen import CHOSEN, delete_runs, run_parameters
from monster.store.accounting.dossier import Dossier
from monster.store.accounting.frozen import FrozenHours
from monster.store.bulk import Bulk, table_name
from monster.store.statements import statements

ACCOUNTING = statements("accounting")
RUN_TABLES = ("jobs", "steps", "allocations_closed")
# Their columns.
KEY = ("job_id", "submit_time")
JOB = Run.__struct_fields__ + Usage.__struct_fields__
STEP = Step.__struct_fields__
HELD = ("start_time", "end_time", "end_estimated", "node_id", *Allocation.__struct_fields__)

# What is stored, and what takes its place.
Pair = tuple[Dossier, Dossier]


class Changes:
    def __init__(
        self,
        bulk: Bulk,
        cluster_id: int,
        import_id: int | None,
        details_times: Mapping[tuple[int, int], int | None],
        frozen: FrozenHours,
    ) -> None:
        self._details_times, self._frozen = details_times, frozen
        self._bulk, self._cluster_id, self._import_id = bulk, cluster_id, import_id
        self.added: list[Dossier] = []
        self.changed: list[Pair] = []
        # Later parts of a resized run, which were stored as runs of their own.
        self.absorbed: list[Pair] = []
        # What slurmdbd confirms is no longer an import's to take back.
        self.confirmed: list[Dossier] = []

    def write(self) -> None:
        with self._frozen.recounting(self._earliest_times()):
            self._write()

    def _earliest_times(self) -> Iterator[tuple[int, int]]:
        """Gives the job id and the earliest time of each run that is written or replaced."""
        for each in self.added + [one for pair in self.changed + self.absorbed for one in pair]:
            run, starts = each.run, [part.start_time for part in each.held]
            yield (
                run.job_id,
                min(filter(None, (run.submit_time, run.start_time, run.end_time, *starts)), default=0),
            )

    def _write(self) -> None:
        self._on_runs("confirm_runs", ["jobs"], [(each, each) for each in self.confirmed])
        replaced = self.changed + self.absorbed
        if not (self.added or replaced):
            return
        reheld = [(old, new) for old, new in self.changed if {*old.held} != {*new.held}]
        moved = reheld + self.absorbed
        # The collector remembers these runs. Slurm's word that they are over is not for undoing.
        ended = [
            (old, new)
            for old, new in replaced
            if old.run.polled and not old.run.end_time and new.run.end_time
        ]
        final = {new.run.key for _, new in ended}
        if self._import_id is not None:
            self._on_runs(
                "keep_for_undo", RUN_TABLES, [pair for pair in replaced if pair[1].run.key not in final]
            )
        self._delete(["jobs", "steps"], replaced)
        self._delete(["allocations_closed", "allocations_open"], moved)
        self._on_runs("end_waits", ["waits_open"], ended)
        written, holding = (self.added + [new for _, new in pairs] for pairs in (self.changed, reheld))
        self._insert_runs(written, final)
        self._insert_held(holding)
        # Rollups count allocations over their time, and whole runs at their end.
        touched = [part.start_time for each in holding + [old for old, _ in moved] for part in each.held]
        ends = [each.run.end_time for each in written + [old for old, _ in self.changed]]
        note = {
            "cluster_id": self._cluster_id,
            "since": min(filter(None, touched + ends), default=None),
            "job_ids": [old.run.job_id for old, new in replaced if old.run != new.run]
            + [old.run.job_id for old, _ in reheld],
            "unfinished": any(each.run.end_time is None and not each.run.polled for each in written),
        }
        self._bulk.connection.execute(ACCOUNTING["note_change"], note)

    def _insert_runs(self, dossiers: list[Dossier], final: Collection[tuple[int, int]]) -> None:
        cluster_id, import_id, details_times = self._cluster_id, self._import_id, self._details_times
        jobs = [
            (
                cluster_id,
                None if final and d.run.key in final else import_id,
                details_times.get(d.run.key) if details_times else None,
                *astuple(d.run),
                *astuple(d.usage),
            )
            for d in dossiers
        ]
        self._bulk.copy("jobs", ("cluster_id", "import_id", "details_time", *JOB), jobs)
        steps = [
            (cluster_id, d.run.job_id, d.run.submit_time, *astuple(s)) for d in dossiers for s in d.steps
        ]
        self._bulk.copy("steps", ("cluster_id", *KEY, *STEP), steps)

    def _insert_held(self, dossiers: list[Dossier]) -> None:
        rows = [
            (self._cluster_id, d.run.job_id, d.run.submit_time, *astuple(part)[:-1], *astuple(part.share))
            for d in dossiers
            for part in d.held
        ]
        columns = ("cluster_id", *KEY, *HELD)
        end = columns.index("end_time")
        self._bulk.copy("allocations_closed", columns, [row for row in rows if row[end] is not None])
        self._bulk.copy("allocations_open", columns, [row for row in rows if row[end] is None])

    def _delete(self, tables: Sequence[str], pairs: Sequence[Pair]) -> None:
        delete_runs(self._bulk, self._cluster_id, tables, [old.run.key for old, _ in pairs])

    def _on_runs(self, statement: str, tables: Sequence[str], pairs: Sequence[Pair]) -> None:
        parameters = run_parameters(self._cluster_id, [old.run.key for old, _ in pairs]) | {
            "import_id": self._import_id,
            "now_submit_times": [new.run.submit_time for _, new in pairs],
        }
        for table in tables if pairs else ():
            query = ACCOUNTING[statement].format(
                table=table_name(table), name=table, chosen=CHOSEN["condition"]
            )
            self._bulk.connection.execute(query, parameters)
