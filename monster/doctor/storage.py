"""The checks of the database and the spool."""

import time
from collections.abc import Iterator

from monster.doctor.findings import MAX_SKEW_SECONDS, Finding, check_clock, span
from monster.errors import MonsterError
from monster.records import is_gap
from monster.settings import Settings
from monster.store import obstacles, schema, timescale
from monster.store.database import Connection, Database, database_errors, one_row, open_database
from monster.store.embedded import check_can_create, database_exists
from monster.store.query import describe_server
from monster.store.spool import Spool
from monster.store.statements import statements
from monster.store.upkeep import UPKEEP

_LOCK_WAIT_SECONDS = 3


def check_database(settings: Settings) -> Iterator[Finding]:
    if not settings.database.url and not database_exists(settings.data_dir):
        yield _before_embedded(settings)
        return
    with (
        open_database(settings, create=False) as database,
        database_errors(),
        database.connect() as connection,
    ):
        obstacles.limit(connection, "lock_timeout", _LOCK_WAIT_SECONDS)
        yield Finding("database", "ok", describe_server(connection))
        is_new = not schema.stored_version(connection)
        if not is_new and (advice := timescale.advice(connection)):
            yield Finding("edition", "warning", advice)
        began = time.time()
        yield check_clock("the database", one_row(connection, UPKEEP["server"])[3], began, time.time())
        yield _writing(database)
        if is_new:
            yield _before_tables(connection)
            return
        try:
            schema.require_current(connection)
        except MonsterError as error:
            yield Finding("migrations", "failed", str(error))
            return
        yield Finding("migrations", "ok", "The schema is up to date.")
        yield from _last_polls(connection, {each.cluster for each in settings.each_cluster()})


def _before_embedded(settings: Settings) -> Finding:
    check_can_create(settings.data_dir)
    return Finding(
        "database", "ok", f"There is none yet in {settings.data_dir}. Next, 'monster collect' makes it."
    )


def _before_tables(connection: Connection) -> Finding:
    try:
        schema.check_server(connection)
    except MonsterError as error:
        return Finding("migrations", "failed", str(error))
    return Finding("migrations", "ok", "There are no tables yet. Next, 'monster collect' makes them.")


def _writing(database: Database) -> Finding:
    """On the server that a collector would choose."""
    try:
        with database_errors(), database.connect(writing=True) as connection:
            obstacles.refuse_while_restoring(connection)
            obstacles.require_rights(connection)
            holder = obstacles.lock_holder(connection, _LOCK_WAIT_SECONDS)
    except MonsterError as error:
        return Finding("writing", "failed", str(error))
    if holder and holder.writes:
        return Finding("writing", "warning", f"Polls may have to wait: {holder}")
    return Finding("writing", "ok", "Nothing is in the way.")


def _last_polls(connection: Connection, wanted: set[str | None]) -> Iterator[Finding]:
    rows = [row for row in connection.execute(UPKEEP["last_polls"]) if wanted & {None, row[0]}]
    if not rows:
        if failure := connection.execute(statements("doctor")["unnamed_failure"]).fetchone():
            yield Finding("last poll", "failed", f"None was good. The last one failed: {failure[0]}")
        else:
            yield Finding("last poll", "ok", "None is stored yet. Next, run 'monster collect'.")
    for name, seen, interval, error in rows:
        age = time.time() - (seen or 0)
        good = f"The last good one was {span(age)} ago." if seen else "None was good."
        if error or is_gap(age - interval, interval):
            fix = (
                f"The last one failed: {error}"
                if error
                else "Check that 'monster collect' runs, and its log."
            )
            yield Finding("last poll", "failed", f"{good} {fix}", name)
        elif age < -MAX_SKEW_SECONDS:
            detail = (
                f"It is dated {span(-age)} ahead of this machine's clock, so its age is unknown. Run NTP."
            )
            yield Finding("last poll", "warning", detail, name)
        else:
            yield Finding("last poll", "ok", good, name)


def check_spool(settings: Settings) -> Iterator[Finding]:
    spool = Spool(settings.data_dir, settings.spool_limit_mib)
    spool.check_writable()
    status = spool.status()
    if status.waiting:
        share = status.size_bytes / spool.limit_bytes
        detail = f"{status.waiting} polls wait in {spool.path}, which is {share:.0%} full."
        fix = "Restore the database, and keep 'monster collect' running."
        yield Finding("spool", "failed" if share > 0.9 else "warning", f"{detail} {fix}")
    if status.set_aside:
        detail = (
            f"{status.set_aside} polls are set aside, as the database refused them or they cannot be read."
        )
        yield Finding("spool", "warning", f"{detail} They are tried again when the collector restarts.")
    if not (status.waiting or status.set_aside):
        yield Finding("spool", "ok", "It is empty.")
