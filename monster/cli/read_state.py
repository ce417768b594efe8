"""Reads the clusters' states for a command, from slurmrestd or the database, and says where they are from."""

import os
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from monster.answers.cluster_state import ClusterState, JobsNeed
from monster.answers.clusters import own_partitions, require_partitions, stack
from monster.answers.outages import StateSpan, is_outage
from monster.answers.period import Period
from monster.answers.rows import ResultSet
from monster.cli.logs import log_to_stderr
from monster.cli.open_history import naming_cluster, open_histories, open_history
from monster.cli.output import Output, note
from monster.cli.times import LAST, format_duration, parse_time
from monster.errors import DatabaseError, MonsterError, SettingsError
from monster.records import is_gap
from monster.settings import Settings
from monster.settings.cluster_lists import expand_clusters, names_several

# The live commands do not load the database's driver, nor the stored ones the HTTP client.
if TYPE_CHECKING:
    from monster.answers.history import ClusterHistory


# Decides how much a live command needs the jobs, from a state with only the nodes and the partitions wanted.
NeedRule = Callable[[ClusterState, list[str] | None], JobsNeed]


class States(NamedTuple):
    """The state of each chosen cluster, with those of the wanted partitions that it has."""

    parts: list[tuple[ClusterState, list[str] | None]]
    several: bool

    @classmethod
    def choose(cls, states: list[ClusterState], settings: Settings, wanted: list[str] | None) -> "States":
        """Leaves out the clusters that have none of the wanted partitions."""
        require_partitions(wanted, (each.partition_names() for each in states))
        parts = [(each, own_partitions(wanted, each.partition_names())) for each in states]
        several = names_several(settings.cluster, [each.name for each in states])
        return cls([(each, own) for each, own in parts if own != []], several)

    def rows(self, answer: Callable[[ClusterState, list[str] | None], ResultSet]) -> ResultSet:
        return stack({each.name: answer(each, own) for each, own in self.parts}, several=self.several)


def _live_clusters(settings: Settings, at: str | None) -> list[Settings]:
    """Returns the settings of each cluster to ask itself: none, unless all the chosen ones have a URL."""
    if at not in (None, "now"):
        return []
    if not settings.clusters:
        return [settings] if settings.slurm.url and not names_several(settings.cluster) else []
    configured = [each.name for each in settings.clusters]
    if settings.cluster is None and len(configured) > 1:
        names = ", ".join(configured)
        raise SettingsError(f"the settings have several clusters: give --cluster with one of {names}, or all")
    chosen = expand_clusters(settings.cluster or configured[0], configured)
    if not set(chosen) <= set(configured):
        return []
    return [settings.model_copy(update={"cluster": name}).each_cluster()[0] for name in chosen]


def read_states(
    settings: Settings, at: str | None, output: Output, wanted: list[str] | None, need: NeedRule | None = None
) -> States:
    """Reads the states: live if Slurm URLs are set and no time is given, and else from the database.

    A live state has the jobs, unless `need` says that it can do without.
    """
    if live := _live_clusters(settings, at):
        states = []
        for each in live:
            with naming_cluster(each.cluster if len(live) > 1 else None):
                states.append(_live_state(each, output, wanted, need))
        return States.choose(states, settings, wanted)
    try:
        with open_histories(settings, output.zone) as histories:
            return stored_states(histories, settings, at, output, wanted)
    except DatabaseError as error:
        if at:
            raise
        raise DatabaseError(f"{str(error).rstrip('.')}. To ask Slurm itself, give --slurm-url.") from None


def _live_state(
    settings: Settings, output: Output, wanted: list[str] | None, need: NeedRule | None
) -> ClusterState:
    from monster.answers.live import live_state

    def own_need(state: ClusterState) -> JobsNeed:
        own = own_partitions(wanted, state.partition_names())
        return need(state, own) if need and own != [] else JobsNeed.NONE

    log_to_stderr(errors_only=True)
    cluster = live_state(settings, own_need if need else None)
    _introduce(cluster, output, f"live from {cluster.snapshot.address}")
    return cluster


def stored_states(
    histories: list["ClusterHistory"],
    settings: Settings,
    at: str | None,
    output: Output,
    wanted: list[str] | None,
) -> States:
    """Reads each cluster's stored poll. Beside others, one that has only accounting is left out."""
    polled = [each for each in histories if each.last_poll] or histories
    states = []
    for history in histories:
        if history not in polled:
            note(f"{history.cluster} is left out, since its Slurm was never polled.")
            continue
        with naming_cluster(history.cluster if len(histories) > 1 else None):
            states.append(_stored_state(history, settings, at, output))
    return States.choose(states, settings, wanted)


def _stored_state(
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
