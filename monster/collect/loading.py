"""Brings accounting rows into the history: from a file, or from slurmdbd."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import structlog

from monster.parse.accounting.segments import make_segment
from monster.records import AccountingRow, Segment
from monster.store.accounting import imports
from monster.store.accounting.changes import Changes
from monster.store.accounting.merger import AccountingMerger
from monster.store.bulk import Bulk
from monster.store.rollups import roll_up, roll_up_usage
from monster.store.session import Session

# This counts runs, steps and allocations alike, since one run may have thousands of steps or nodes.
BATCH_ROWS = 20_000

log = structlog.get_logger()


def load(
    session: Session, cluster: str, rows: Iterable[AccountingRow], *, file: str | None = None
) -> Counter[str]:
    """Stores rows in one transaction, and counts the runs "added" and "changed".

    With `file`, it is an import of that name, which can be undone.
    """

    def write(changes: Changes, complete_until: int | None) -> None:
        changes.write()
        if complete_until is not None:
            roll_up_usage(bulk, cluster, complete_until)

    # The server stores one batch while the next is read.
    with session.transaction() as bulk, ThreadPoolExecutor(1) as writer:
        merger = AccountingMerger(bulk, cluster)
        if file is not None:
            imports.begin(bulk, merger, file)
        writing = None
        for batch, complete_until in _with_complete_time(_batches(rows)):
            if writing:
                writing.result()
            writing = writer.submit(write, merger.merge_batch(batch), complete_until)
        if writing:
            writing.result()
        if file is not None:
            imports.finish(bulk, merger)
    return merger.counts


def store_rows(bulk: Bulk, cluster: str, rows: Iterable[AccountingRow]) -> Counter[str]:
    """Merges some of slurmdbd's rows within a transaction. Counts the runs "added" and "changed"."""
    merger = AccountingMerger(bulk, cluster)
    for batch in _batches(rows):
        merger.merge_batch(batch).write()
    return merger.counts


def _batches(rows: Iterable[AccountingRow]) -> Iterator[list[Segment]]:
    """Makes segments of the rows, in batches that fill about BATCH_ROWS rows of the tables."""
    now = int(time.time())
    batch: list[Segment] = []
    size = 0
    clamped: list[str] = []
    for row in rows:
        segment = make_segment(row, now, clamped)
        batch.append(segment)
        size += 1 + len(row.steps) + len(segment.shares)
        if size >= BATCH_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
    if clamped:
        log.warning("clamped values that do not fit INT4", count=len(clamped), first=clamped[:3])


def _with_complete_time(batches: Iterable[list[Segment]]) -> Iterator[tuple[list[Segment], int | None]]:
    """Gives each batch with the time before which the hours can be rolled up, if there is one.

    sacct sorts by submit time, so the hours before a batch are complete. Any other order would have them
    rolled up again and again.
    """
    previous, in_order = None, True
    for batch in batches:
        first_submit = min([each.row.run.submit_time for each in batch])
        if previous is not None and first_submit < previous:
            in_order = False
        yield batch, (first_submit if in_order and previous is not None else None)
        previous = first_submit


def roll_up_and_analyze(session: Session, cluster: str, counts: Counter[str]) -> None:
    """Rolls up and analyses after runs were written or deleted, so that the first query is as fast as any.

    It also warns of the runs that `counts` has as "sealed".
    """
    if counts["sealed"]:
        log.warning(
            "these runs ran in hours that release 0.1 has frozen, with no record of which runs it counted. "
            "The figures of those hours stay as they are. To see which hours: SELECT sealed FROM retention()",
            runs=counts["sealed"],
        )
    roll_up(session, cluster, math.inf)
    with session.transaction() as bulk:
        imports.analyze(bulk, counts["added"] + counts["changed"])
