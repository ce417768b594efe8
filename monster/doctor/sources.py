"""Makes the checks that every polled source gets: of its last poll, and of its share of the spool."""

import time
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from monster.collect import polled
from monster.collect.polled.slurm import SlurmSource
from monster.collect.source import Kind, Source
from monster.doctor.findings import MAX_SKEW_SECONDS, Finding, duration
from monster.records import is_gap
from monster.settings import Settings
from monster.store.database import Connection
from monster.store.spool import Spool
from monster.store.statements import statements

_SQL = statements("doctor")
_NEARLY_FULL = 0.9


class _LastPoll(NamedTuple):
    cluster: str
    source: str
    part: str
    # When the source was last observed. The rest is of its last poll, good or failed.
    observed: float | None
    interval_seconds: int
    error: str | None


def check_last_polls(connection: Connection, settings: Settings, only: Kind | None) -> Iterator[Finding]:
    """Gives a line for each source of each cluster that the settings name, or else of each that is stored."""
    stored = [_LastPoll(*row) for row in connection.execute(_SQL["last_polls"])]
    for own in settings.each_cluster():
        polls = [poll for poll in stored if own.cluster in (None, poll.cluster)]
        collected = {
            poll.cluster for poll in polls if poll.source == SlurmSource.name and not _is_overdue(poll)
        }
        for source in polled.enabled_sources(own, only):
            # Unless the settings name a part of a source, the one that was polled last speaks for it.
            latest = {
                poll.cluster: poll
                for poll in sorted(polls, key=lambda poll: poll.observed or 0)
                if poll.source == source.name and source.part(own) in ("", poll.part)
            }
            for cluster, poll in sorted(latest.items()):
                yield _check_last_poll(source, poll, is_collected=cluster in collected)
        if only != "bmc" and not any(poll.source == SlurmSource.name for poll in polls):
            yield _before_first_poll(connection)._replace(cluster=own.cluster)


def check_spool(settings: Settings) -> Iterator[Finding]:
    findings = [finding for source in polled.SOURCES for finding in _check_share(settings, source)]
    yield from findings or [Finding("spool", "ok", "It is empty.")]


def _before_first_poll(connection: Connection) -> Finding:
    if failure := connection.execute(_SQL["unnamed_failure"]).fetchone():
        return Finding("last poll", "failed", f"None was good. The last one failed: {failure[0]}")
    return Finding("last poll", "ok", "None is stored yet. Next, run 'monster collect'.")


def _is_overdue(poll: _LastPoll) -> bool:
    return is_gap(time.time() - (poll.observed or 0) - poll.interval_seconds, poll.interval_seconds)


def _check_last_poll(source: type[Source[Any]], poll: _LastPoll, *, is_collected: bool) -> Finding:
    """`is_collected` says whether the cluster's polls of slurmctld are up to date."""
    check = "last poll" if source is SlurmSource else f"{source.name} poll"
    trouble: Literal["warning", "failed"] = "warning" if source.loss else "failed"
    age = time.time() - (poll.observed or 0)
    good = f"The last good one was {duration(age)} ago." if poll.observed else "None was good."
    if poll.error:
        return Finding(check, trouble, f"{good} The last one failed: {poll.error}", poll.cluster)
    if _is_overdue(poll) and is_collected and source.follows_slurm:
        return Finding(check, "ok", f"{good} The collector runs, but finds nothing to read.", poll.cluster)
    if _is_overdue(poll):
        return Finding(
            check, trouble, f"{good} Check that 'monster collect' runs, and its log.", poll.cluster
        )
    if age < -MAX_SKEW_SECONDS:
        detail = (
            f"It is dated {duration(-age)} ahead of this machine's clock, so its age is unknown. Run NTP."
        )
        return Finding(check, "warning", detail, poll.cluster)
    return Finding(check, "ok", good, poll.cluster)


def _check_share(settings: Settings, source: type[Source[Any]]) -> Iterator[Finding]:
    spool = Spool(
        settings.data_dir, source.name, source.poll_type, polled.spool_limit_bytes(settings, source)
    )
    spool.check_writable()
    status = spool.status()
    if status.waiting:
        share = status.size_bytes / spool.limit_bytes
        detail = (
            f"{status.waiting} polls of {source.name} wait in {spool.path}, in {share:.0%} of their room."
        )
        fix = "Restore the database, and keep 'monster collect' running."
        yield Finding("spool", "failed" if share > _NEARLY_FULL else "warning", f"{detail} {fix}")
    if status.set_aside:
        detail = f"{status.set_aside} polls of {source.name} were refused by the database, or cannot be read."
        yield Finding("spool", "warning", f"{detail} They are tried again when the collector restarts.")
