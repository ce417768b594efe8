"""Checks the database: its server, its clock, its schema, and that it can be written to."""

import time
from collections.abc import Iterator

from monster.collect.source import Kind
from monster.doctor.bmcs import check_bmc_states
from monster.doctor.findings import Finding, check_clock
from monster.doctor.sources import check_last_polls
from monster.errors import MonsterError
from monster.settings import Settings
from monster.store import schema, timescale, write_checks
from monster.store.clusters import CLUSTERS
from monster.store.database import Connection, Database, database_errors, one_row, open_database
from monster.store.embedded import check_can_create, database_exists
from monster.store.query import describe_server

_LOCK_WAIT_SECONDS = 3


def check_database(settings: Settings, only: Kind | None = None) -> Iterator[Finding]:
    if not settings.database.url and not database_exists(settings.data_dir):
        yield _before_embedded(settings)
        return
    with (
        open_database(settings, create=False) as database,
        database_errors(),
        database.connect() as connection,
    ):
        write_checks.set_timeout(connection, "lock_timeout", _LOCK_WAIT_SECONDS)
        yield Finding("database", "ok", describe_server(connection))
        is_new = not schema.stored_version(connection)
        if not is_new and (advice := timescale.advice(connection)):
            yield Finding("edition", "warning", advice)
        began = time.time()
        *_, server_time = one_row(connection, CLUSTERS["server"])
        yield check_clock("the database", server_time, began, time.time())
        yield _check_writing(database)
        if is_new:
            yield _before_tables(connection)
            return
        try:
            schema.require_current(connection, database.migrate_command())
        except MonsterError as error:
            yield Finding("migrations", "failed", str(error))
            return
        yield Finding("migrations", "ok", "The schema is up to date.")
        yield from check_last_polls(connection, settings, only)
        if only != "slurm":
            yield from check_bmc_states(connection, settings.cluster)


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


def _check_writing(database: Database) -> Finding:
    """Checks that nothing would stop a write, on the server that a collector would choose."""
    try:
        with database_errors(), database.connect(writing=True) as connection:
            write_checks.refuse_while_restoring(connection)
            write_checks.require_rights(connection)
            holder = write_checks.lock_holder(connection, _LOCK_WAIT_SECONDS)
    except MonsterError as error:
        return Finding("writing", "failed", str(error))
    if holder and holder.writes:
        return Finding("writing", "warning", f"Polls may have to wait: {holder}")
    return Finding("writing", "ok", "Nothing is in the way.")
