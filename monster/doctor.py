"""Checks the whole set-up, and changes nothing."""

import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Literal, NamedTuple

from monster.collect.poller import Poller
from monster.errors import MonsterError
from monster.parse.visibility import held_by_nobody, hidden_jobs_message
from monster.records import Snapshot, is_gap
from monster.settings import Settings
from monster.slurm.hostlists import fold
from monster.store import schema, timescale
from monster.store.database import Connection, database_errors, one_row, open_database
from monster.store.query import describe_server
from monster.store.spool import Spool
from monster.store.upkeep import UPKEEP

MAX_SKEW_SECONDS = 5


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    cluster: str | None = None


def examine(settings: Settings) -> Iterator[Finding]:
    """The detail of a warning or failure ends with its fix."""
    yield _settings(settings)
    for each in settings.each_cluster():
        try:
            yield from (finding._replace(cluster=each.cluster) for finding in _slurm(each))
        except MonsterError as error:
            yield Finding("slurm", "failed", str(error), each.cluster)
    for check, findings in (("database", _database(settings)), ("spool", _spool(settings))):
        try:
            yield from findings
        except MonsterError as error:
            yield Finding(check, "failed", str(error))


def _settings(settings: Settings) -> Finding:
    secrets = (
        path for each in settings.each_cluster() for path in (each.slurm.token_file, each.slurm.jwt_key)
    )
    for path in secrets:
        if path and path.exists() and path.stat().st_mode & 0o004:
            return Finding("settings", "warning", f"Every user can read {path}. Run: chmod o-r {path}")
    return Finding("settings", "ok", "They are valid.")


def _slurm(settings: Settings) -> Iterator[Finding]:
    poller = Poller(settings)
    began = time.time()
    snapshot = poller.poll()
    if snapshot.error:
        yield Finding("slurm", "failed", snapshot.error)
    if snapshot.nodes is None:
        return
    yield Finding("API version", "ok", f"{snapshot.api_version}, of Slurm {snapshot.slurm_version}.")
    if (expiry := poller.tokens.expiry()) and not poller.tokens.source.startswith("slurm."):
        yield Finding(
            "token",
            "warning",
            f"It expires in {_span(expiry - began)}, and nothing renews it. "
            "Set slurm.token_file, slurm.token_command or slurm.jwt_key.",
        )
    else:
        yield Finding("token", "ok", "Slurm accepts it.")
    if snapshot.diagnostics:
        yield _clock("Slurm", snapshot.diagnostics.slurm_time, began, time.time())
    if snapshot.rejections:
        first = snapshot.rejections[0]
        detail = f"{len(snapshot.rejections)} cannot be read ({first.kind} {first.identity}: {first.reason})."
        yield Finding(
            "records", "warning", f"{detail} Set slurm.api_version to an older one, or upgrade monster."
        )
    yield _mapping(snapshot)
    if snapshot.jobs is not None:
        # A job that ends between two requests looks the same, but not twice.
        if hidden := held_by_nobody(snapshot):
            hidden &= held_by_nobody(poller.poll())
        if hidden:
            yield Finding("visibility", "failed", hidden_jobs_message(hidden))
        else:
            yield Finding("visibility", "ok", "Visible jobs account for every allocated CPU.")


def _clock(whose: str, theirs: float, earliest: float, latest: float) -> Finding:
    skew = theirs - min(max(theirs, earliest), latest)
    if abs(skew) <= MAX_SKEW_SECONDS:
        return Finding("clock", "ok", f"It agrees with {whose}'s.")
    side = "ahead of" if skew > 0 else "behind"
    return Finding(
        "clock", "warning", f"{whose}'s is {_span(abs(skew))} {side} this machine's. Run NTP on both."
    )


def _mapping(snapshot: Snapshot) -> Finding:
    if snapshot.aliases is None:
        return Finding("mapping", "ok", "None is set, so nodes have no BMC names. --hosts gives one.")
    if unmapped := snapshot.unmapped():
        return Finding(
            "mapping", "warning", f"No BMC name for {fold(unmapped)}. Add them to the mapping file."
        )
    return Finding("mapping", "ok", "Every node has a BMC name.")


def _database(settings: Settings) -> Iterator[Finding]:
    with (
        open_database(settings, create=False) as database,
        database_errors(),
        database.connect() as connection,
    ):
        yield Finding("database", "ok", describe_server(connection))
        if advice := timescale.advice(connection):
            yield Finding("edition", "warning", advice)
        began = time.time()
        yield _clock("the database", one_row(connection, UPKEEP["server"])[3], began, time.time())
        try:
            schema.require_current(connection)
        except MonsterError as error:
            yield Finding("migrations", "failed", str(error))
            return
        yield Finding("migrations", "ok", "The schema is up to date.")
        yield from _last_polls(connection, {each.cluster for each in settings.each_cluster()})


def _last_polls(connection: Connection, wanted: set[str | None]) -> Iterator[Finding]:
    rows = [row for row in connection.execute(UPKEEP["last_polls"]) if wanted & {None, row[0]}]
    if not rows:
        yield Finding("last poll", "failed", "None is stored. Run: monster collect")
    for name, seen, interval, error in rows:
        age = time.time() - (seen or 0)
        good = f"The last good one was {_span(age)} ago." if seen else "None was good."
        if error or is_gap(age - interval, interval):
            fix = (
                f"The last one failed: {error}"
                if error
                else "Check that 'monster collect' runs, and its log."
            )
            yield Finding("last poll", "failed", f"{good} {fix}", name)
        elif age < -MAX_SKEW_SECONDS:
            detail = f"It is dated {_span(-age)} ahead, which holds up new ones. Check the clocks."
            yield Finding("last poll", "failed", detail, name)
        else:
            yield Finding("last poll", "ok", good, name)


def _spool(settings: Settings) -> Iterator[Finding]:
    spool = Spool(settings.data_dir, settings.spool_limit_mib)
    spool.check_writable()
    status = spool.status()
    if status.waiting:
        share = status.size_bytes / spool.limit_bytes
        detail = f"{status.waiting} polls wait in {spool.path}, which is {share:.0%} full."
        fix = "Restore the database, and keep 'monster collect' running."
        yield Finding("spool", "failed" if share > 0.9 else "warning", f"{detail} {fix}")
    if status.set_aside:
        detail = f"The database refused {status.set_aside} polls: see the error in monster.polls."
        yield Finding("spool", "warning", f"{detail} They are tried again when the collector restarts.")
    if not (status.waiting or status.set_aside):
        yield Finding("spool", "ok", "It is empty.")


def _span(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
