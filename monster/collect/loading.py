"""Brings accounting rows into the history: from a file, or from whoever has them."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import structlog

from monster.parse.accounting import segment
from monster.records import Accounted, Segment
from monster.store.accounting import imports
from monster.store.accounting.changes import Changes
from monster.store.accounting.ledger import Ledger
from monster.store.bulk import Bulk
from monster.store.rollups import roll_up, roll_up_usage
from monster.store.session import Session

# Runs, steps and allocations, since one run may have thousands of either.
BATCH_ROWS = 20_000

log = structlog.get_logger()


def load(
    session: Session, cluster: str, rows: Iterable[Accounted], *, file: str | None = None
) -> Counter[str]:
    """One transaction; with `file`, an import that can be undone. Counts runs "added" and "changed"."""

    def write(changes: Changes, settled: int | None) -> None:
        changes.write()
        if settled:
            roll_up_usage(bulk, cluster, settled)

    reached, in_order = 0, True
    # The server stores one batch while the next is read.
    with session.transaction() as bulk, ThreadPoolExecutor(1) as meanwhile:
        ledger = Ledger(bulk, cluster)
        if file is not None:
            imports.begin(bulk, ledger, file)
        writing = meanwhile.submit(lambda: None)
        for batch in batches(rows):
            # sacct sorts by submit time, so the hours before this batch are complete. Any other order
            # would have them rolled up again and again.
            first = min([each.row.run.submit_time for each in batch])
            in_order = in_order and first >= reached
            settled, reached = first if in_order and reached else None, first
            writing.result()
            writing = meanwhile.submit(write, ledger.changes(batch), settled)
        writing.result()
        if file is not None:
            imports.finish(bulk, ledger)
    return ledger.counts


def store_rows(bulk: Bulk, cluster: str, rows: Iterable[Accounted]) -> Counter[str]:
    """Merges some of slurmdbd's rows within a transaction. Counts the runs "added" and "changed"."""
    ledger = Ledger(bulk, cluster)
    for batch in batches(rows):
        ledger.changes(batch).write()
    return ledger.counts


def batches(rows: Iterable[Accounted]) -> Iterator[list[Segment]]:
    now, size = int(time.time()), 0
    batch: list[Segment] = []
    clamped: list[str] = []
    for row in rows:
        batch.append(last := segment(row, now, clamped))
        if (size := size + 1 + len(row.steps) + len(last.shares)) >= BATCH_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
    if clamped:
        log.warning("clamped values that do not fit INT4", count=len(clamped), first=clamped[:3])


def make_ready(session: Session, cluster: str, counts: Counter[str]) -> None:
    """After runs were written or deleted, so that the first query is as fast as any."""
    if counts["sealed"]:
        log.warning(
            "these runs ran in hours that release 0.1 has frozen, with no record of which runs it counted. "
            "The figures of those hours stay as they are. To see which hours: SELECT sealed FROM retention()",
            runs=counts["sealed"],
        )
    roll_up(session, cluster, math.inf)
    with session.transaction() as bulk:
        imports.analyze(bulk, counts["added"] + counts["changed"])
