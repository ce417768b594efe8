"""The record of imported files, by which the latest one can be undone."""

from collections import Counter
from collections.abc import Sequence

from monster.errors import MonsterError
from monster.records import Segment
from monster.store import timescale
from monster.store.accounting.ledger import ACCOUNTING, RUN_TABLES, Ledger, Runs
from monster.store.bulk import Bulk, table_name
from monster.store.database import one_row

_ZONE_STEP, _WIDEST_ZONES = 900, 26 * 3600


def begin(bulk: Bulk, ledger: Ledger, file: str) -> None:
    timescale.prepare_to_prune(bulk.connection, None)
    ledger.import_id = one_row(
        bulk.connection, ACCOUNTING["begin_import"], {"cluster_id": ledger.cluster_id, "file": file}
    )[0]


def finish(bulk: Bulk, ledger: Ledger) -> None:
    """An import that changed nothing leaves no trace."""
    counts = {
        "cluster_id": ledger.cluster_id,
        "import_id": ledger.import_id,
        "added": ledger.counts["added"],
        "changed": ledger.counts["changed"],
    }
    bulk.connection.execute(ACCOUNTING["finish_import" if ledger.counts else "forget_import"], counts)


def undo(bulk: Bulk, cluster: str) -> tuple[str, int]:
    """Gives the file's name and the number of runs. Those that a poll or slurmdbd has changed since stay."""
    ledger, connection = Ledger(bulk, cluster), bulk.connection
    if not (found := bulk.rows(ACCOUNTING["last_import"], ledger.cluster_id)):
        raise MonsterError(f"no import into {cluster} is left to undo")
    import_id, file = found[0]
    names = {"cluster_id": ledger.cluster_id, "import_id": import_id}
    timescale.prepare_to_prune(connection, None)
    connection.execute(ACCOUNTING["reopen_before_undo"], names)
    connection.execute(ACCOUNTING["forget_what_moved_on"], names)
    for table in reversed(RUN_TABLES):
        runs = connection.execute(
            ACCOUNTING["delete_imported"].format(table=table_name(table)), names
        ).rowcount
    for table in RUN_TABLES:
        connection.execute(ACCOUNTING["restore"].format(table=table_name(table), name=table), names)
    connection.execute(ACCOUNTING["forget_import"], names)
    return file, runs


def zone_offset(segments: Sequence[Segment], stored: Runs) -> str | None:
    """By how much these rows are off the stored jobs. Times read in a wrong zone store each job twice."""
    offsets: dict[int, int] = {}
    exact = set()
    for segment in segments:
        run = segment.row.run
        for other in (dossier.run for dossier in stored.get(run.job_id, {}).values()):
            offset = run.submit_time - other.submit_time
            if not offset:
                exact.add(run.job_id)
            elif not run.restarts and not offset % _ZONE_STEP and abs(offset) <= _WIDEST_ZONES:
                offsets[run.job_id] = offset
    shifted = Counter(offset for job_id, offset in offsets.items() if job_id not in exact)
    # One job alone may be scrontab's, which is submitted anew on the hour.
    enough = min(2, len({segment.row.run.job_id for segment in segments}))
    for offset, count in shifted.most_common(1):
        if count >= enough and shifted.total() > len(exact):
            hours, minutes = divmod(abs(offset) // 60, 60)
            return f"{'+' if offset > 0 else '-'}{hours:02}:{minutes:02}"
    return None
