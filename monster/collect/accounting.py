"""Brings accounting rows into the history: from a file, or from whoever has them."""

import itertools
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import structlog

from monster.errors import SettingsError
from monster.parse.accounting import segment
from monster.records import Accounted, Segment
from monster.store.accounting import imports
from monster.store.accounting.ledger import Ledger
from monster.store.session import Session

BATCH_RUNS = 5000

log = structlog.get_logger()


def load(
    session: Session, cluster: str, rows: Iterable[Accounted], *, file: str | None = None
) -> Counter[str]:
    """One transaction; with `file`, an import that can be undone. Counts runs "added" and "changed"."""
    with session.transaction() as bulk:
        ledger = Ledger(bulk, cluster)
        if file is not None:
            imports.begin(bulk, ledger, file)
        add_rows(ledger, rows)
        if file is not None:
            imports.finish(bulk, ledger)
    return ledger.counts


def add_rows(ledger: Ledger, rows: Iterable[Accounted]) -> None:
    def store(segments: list[Segment]) -> None:
        stored = ledger.stored(segments)
        offset = imports.zone_offset(segments, stored)
        if offset and ledger.import_id is not None:
            raise SettingsError(
                f"the file's times are {offset} from those stored for its jobs, so nothing was imported. "
                "Give the zone in which sacct ran with --timezone, or undo the import that had it wrong."
            )
        if offset:
            log.error(
                f"slurmdbd's times are {offset} from those of an import, whose jobs now count twice. "
                "Run 'monster import --undo', and import the file again with the right --timezone."
            )
        ledger.add(segments, stored)

    now, rows = int(time.time()), iter(rows)
    clamped: list[str] = []
    # The next batch is read while the server stores the last.
    with ThreadPoolExecutor(1) as meanwhile:
        storing = meanwhile.submit(lambda: None)
        while segments := [segment(row, now, clamped) for row in itertools.islice(rows, BATCH_RUNS)]:
            storing.result()
            storing = meanwhile.submit(store, segments)
            if clamped:
                log.warning("clamped values that do not fit INT4", count=len(clamped), first=clamped[:3])
                clamped.clear()
        storing.result()
