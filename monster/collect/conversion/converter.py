"""The contract of a converter, which turns some tables of an old database into history."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from monster.sources.monster_db.catalogue import EpochPeriod, OldTable
from monster.sources.monster_db.database import OldDatabase
from monster.store.bulk import Bulk
from monster.store.session import Session

# What became of a row. Any other text is a reason for leaving it out.
STORED = "stored"
ALREADY_STORED = "already stored"
UNKNOWN_NODE = "of an unknown node"

# Counts rows by their table's name and by what became of them. Each row that was read counts once.
Tally = Counter[tuple[str, str]]

T = TypeVar("T")


@dataclass(frozen=True)
class ImportTarget:
    """The cluster that an old database goes into."""

    cluster: str
    cluster_id: int
    # The old database's number within the cluster, from 1.
    old_database: int
    # monster's node_id for each old nodeid. Several may be one node.
    node_ids: Mapping[int, int]
    # The same for each service tag that names one node, in upper case.
    by_service_tag: Mapping[str, int]
    # Slurm's names, by old nodeid and by the other names that the old database may have for a node.
    node_names: Mapping[int, str] = field(default_factory=dict)
    slurm_names: Mapping[str, str] = field(default_factory=dict)


class Converter(ABC, Generic[T]):
    """Converts some tables, one slice of time after another, from the oldest.

    A slice may come again, as the latest minutes do at each import. Storing it again must change nothing.
    """

    # Slices grow or shrink until they have about this many rows, as `size` counts them.
    slice_rows = 1_000_000
    # They begin and end at multiples of this.
    step_seconds = 60
    # The old collector may still add rows that are up to this much older than the present.
    settle_seconds = 600

    def __init__(self, old: OldDatabase, name: str, tables: Sequence[OldTable]) -> None:
        """`name` is for the progress, such as "node samples"."""
        self.old, self.name, self.tables = old, name, tables
        # The runs that it has written, as AccountingMerger counts them.
        self.runs: Counter[str] = Counter()

    def count_undated(self, table: OldTable, until: int) -> int:
        """Counts the rows that no slice has: those without a time, before 1970 or from `until` on."""
        return self.old.count_outside(table, EpochPeriod(0, until))

    def extent(self, table: OldTable, within: EpochPeriod) -> EpochPeriod | None:
        """Gives the shortest period that holds all of a table's rows within another, or None without any."""
        return self.old.extent(table, within)

    def is_too_large(self, period: EpochPeriod, parts: int) -> bool:
        """Says whether a period has several times the rows of a slice, going by the last of so many parts."""
        left = 3 * self.slice_rows // parts
        period = EpochPeriod(period.until - (period.until - period.since) // parts, period.until)
        for table in self.tables:
            if table.has_time and left > 0:
                left -= self.old.count_up_to(table, period, left)
        return left <= 0

    @abstractmethod
    def read(self, target: ImportTarget, period: EpochPeriod) -> T:
        """Reads a slice and does the slow work. It holds no lock, and may run beside the `store` before."""

    @abstractmethod
    def store(self, bulk: Bulk, target: ImportTarget, period: EpochPeriod, read: T) -> Tally:
        """Stores a slice, in the transaction that also notes how far the tables are read.

        It takes the locks that it needs, and marks the rollups that must be made again.
        """

    def size(self, tally: Tally) -> int:
        """Says how many rows a slice counts as. Some rows may be much more work than others."""
        return tally.total()

    def after_slice(self, session: Session, target: ImportTarget, period: EpochPeriod) -> None:
        """Runs once a slice is committed, for work that has transactions of its own."""

    def finish(self, bulk: Bulk, target: ImportTarget) -> None:
        """Runs after the last slice of each import, in a transaction of its own."""


# Gives the converters for those tables of an old database that it knows.
FindConverters = Callable[[OldDatabase], Sequence[Converter[Any]]]
