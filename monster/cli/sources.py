"""Where a command's facts come from: slurmrestd, or the database."""

import contextlib
import os
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING

from monster.answers.moment import Moment, NeedRule
from monster.answers.outages import StateSpan, is_outage
from monster.cli.logs import log_to_stderr
from monster.cli.output import Output, note
from monster.cli.times import LAST, parse_time, show_duration, show_time
from monster.errors import DatabaseError, MonsterError, SettingsError
from monster.records import is_gap
from monster.settings import Settings

# The live commands do not load the database's driver, nor the stored ones the HTTP client.
if TYPE_CHECKING:
    from monster.answers.history import History


@contextlib.contextmanager
def open_history(settings: Settings, zone: tzinfo) -> Iterator["History"]:
    """Of the cluster that the settings name, or else of the only one stored. `zone` is for messages."""
    from monster.answers.history import History
    from monster.store.database import open_database
    from monster.store.query import choose_cluster, reading

    log_to_stderr(errors_only=True)
    with open_database(settings, create=False) as database, reading(database) as connection:
        try:
            cluster = choose_cluster(connection, settings.cluster)
            yield History(database, connection, cluster, lambda time: show_time(time, zone))
        except UnicodeEncodeError as error:
            raise SettingsError(
                f"{error.object!a} is not valid text: check the terminal's encoding"
            ) from None


def is_live(settings: Settings, at: str | None) -> bool:
    configured = [each.name for each in settings.clusters]
    in_settings = settings.cluster in (None, *configured) if configured else settings.slurm.url
    return at in (None, "now") and bool(in_settings)


def read_moment(settings: Settings, at: str | None, output: Output, need: NeedRule | None = None) -> Moment:
    """Live if a Slurm URL is set and no time is given, and else from the database.

    A live one has the jobs, unless `need` says that it can do without.
    """
    if not is_live(settings, at):
        try:
            with open_history(settings, output.zone) as history:
                return stored_moment(history, settings, at, output)
        except DatabaseError as error:
            if at:
                raise
            raise DatabaseError(f"{str(error).rstrip('.')}. To ask Slurm itself, give --slurm-url.") from None
    from monster.answers.live import live_moment

    first, *others = clusters = settings.each_cluster()
    if others:
        names = ", ".join(str(each.cluster) for each in clusters)
        raise SettingsError(f"the settings have several clusters: give --cluster with one of {names}")
    log_to_stderr(errors_only=True)
    moment = live_moment(first, need)
    _introduce(moment, output, f"live from {moment.snapshot.address}")
    return moment


def stored_moment(history: "History", settings: Settings, at: str | None, output: Output) -> Moment:
    own = next((each.capacity for each in settings.clusters if each.name == history.cluster), None)
    time = None if at in (None, LAST) else parse_time(str(at), output.zone)
    moment = history.moment(time, own or settings.capacity)
    age = (datetime.now(UTC) - moment.time).total_seconds()
    _introduce(moment, output, f"from the database, {show_duration(age)} old")
    if at is None and is_gap(age, moment.snapshot.interval_seconds):
        from monster.answers.history import Period

        why = history.last_failure(Period(moment.time, history.now)) or "Is 'monster collect' running?"
        note(f"This is not the present: nothing has been observed since. {why}")
    if moment.is_patched:
        note(
            "This poll was stored late, into a gap: the states of single nodes are those from before the gap."
        )
    return moment


def read_past_states(settings: Settings, moment: Moment, output: Output) -> dict[str, list[StateSpan]]:
    """The history of a moment's outages. A live moment does without, if no database is running."""
    if not any(is_outage(node.state) for node in moment.nodes.values()):
        return {}
    if moment.is_live and not _has_running_database(settings):
        return {}
    from monster.answers.past_states import past_states

    named = settings.model_copy(update={"cluster": moment.snapshot.cluster})
    try:
        with open_history(named, output.zone) as history:
            return past_states(history, moment)
    except MonsterError as error:
        if not moment.is_live:
            raise
        note(f"The stored history of these outages could not be read: {error}")
        return {}


def _has_running_database(settings: Settings) -> bool:
    from monster.store.embedded.folder import Folder
    from monster.store.embedded.locks import is_locked

    if settings.database.url:
        return True
    lock = Folder(settings.data_dir).server_lock
    # It is out of reach if there is no embedded database, or if that is another user's.
    return os.access(lock, os.W_OK) and is_locked(lock)


def _introduce(moment: Moment, output: Output, source: str) -> None:
    snapshot = moment.snapshot
    note(f"{snapshot.cluster or 'The cluster'} at {output.show(moment.time)}, {source}")
    if snapshot.error:
        note(f"Part of this poll failed: {snapshot.error}")
    if moment.rejected:
        note(f"Records that could not be read, and are left out or shown as last read: {moment.rejected}")
