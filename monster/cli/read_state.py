"""Reads the cluster's state for a command, from slurmrestd or the database, and says where it is from."""

import os
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from monster.answers.cluster_state import ClusterState, JobsNeedRule
from monster.answers.outages import StateSpan, is_outage
from monster.answers.period import Period
from monster.cli.logs import log_to_stderr
from monster.cli.open_history import open_history
from monster.cli.output import Output, note
from monster.cli.times import LAST, format_duration, parse_time
from monster.errors import DatabaseError, MonsterError, SettingsError
from monster.records import is_gap
from monster.settings import Settings

# The live commands do not load the database's driver, nor the stored ones the HTTP client.
if TYPE_CHECKING:
    from monster.answers.history import ClusterHistory


def is_live(settings: Settings, at: str | None) -> bool:
    """Tells whether to ask Slurm itself: the present is wanted, and the settings have the cluster's URL."""
    if at not in (None, "now"):
        return False
    if not settings.clusters:
        return bool(settings.slurm.url)
    return settings.cluster is None or any(each.name == settings.cluster for each in settings.clusters)


def read_state(
    settings: Settings, at: str | None, output: Output, need: JobsNeedRule | None = None
) -> ClusterState:
    """Reads the cluster's state: live if a Slurm URL is set and no time is given, and else from the database.

    A live state has the jobs, unless `need` says that it can do without.
    """
    if is_live(settings, at):
        return _live_state(settings, output, need)
    try:
        with open_history(settings, output.zone) as history:
            return stored_state(history, settings, at, output)
    except DatabaseError as error:
        if at:
            raise
        raise DatabaseError(f"{str(error).rstrip('.')}. To ask Slurm itself, give --slurm-url.") from None


def _live_state(settings: Settings, output: Output, need: JobsNeedRule | None) -> ClusterState:
    from monster.answers.live import live_state

    configured = settings.each_cluster()
    if len(configured) > 1:
        names = ", ".join(str(each.cluster) for each in configured)
        raise SettingsError(f"the settings have several clusters: give --cluster with one of {names}")
    log_to_stderr(errors_only=True)
    cluster = live_state(configured[0], need)
    _introduce(cluster, output, f"live from {cluster.snapshot.address}")
    return cluster


def stored_state(
    history: "ClusterHistory", settings: Settings, at: str | None, output: Output
) -> ClusterState:
    """Reads the stored poll for --at, or else the last one, and notes what the user should know of it."""
    own = next((each.capacity for each in settings.clusters if each.name == history.cluster), None)
    time = None if at in (None, LAST) else parse_time(str(at), output.zone)
    cluster = history.state_at(time, own or settings.capacity)
    age = (datetime.now(UTC) - cluster.time).total_seconds()
    _introduce(cluster, output, f"from the database, {format_duration(age)} old")
    if at is None and is_gap(age, cluster.snapshot.interval_seconds):
        why = history.last_failure(Period(cluster.time, history.now)) or "Is 'monster collect' running?"
        note(f"This is not the present: nothing has been observed since. {why}")
    if cluster.was_stored_late:
        note(
            "This poll was stored late, into a gap: the states of single nodes are those from before the gap."
        )
    return cluster


def read_past_states(settings: Settings, cluster: ClusterState, output: Output) -> dict[str, list[StateSpan]]:
    """Reads the history of the cluster's outages. A live state does without, if no database is running."""
    if not any(is_outage(node.state) for node in cluster.nodes.values()):
        return {}
    if cluster.is_live and not _has_running_database(settings):
        return {}
    from monster.answers.past_states import past_states

    named = settings.model_copy(update={"cluster": cluster.snapshot.cluster})
    try:
        with open_history(named, output.zone) as history:
            return past_states(history, cluster)
    except MonsterError as error:
        if not cluster.is_live:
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


def _introduce(cluster: ClusterState, output: Output, source: str) -> None:
    snapshot = cluster.snapshot
    note(f"{snapshot.cluster or 'The cluster'} at {output.format_time(cluster.time)}, {source}")
    if snapshot.error:
        note(f"Part of this poll failed: {snapshot.error}")
    if cluster.rejected:
        note(f"Records that could not be read, and are left out or shown as last read: {cluster.rejected}")
