"""Opens the stored history of one cluster, or of several, for a command."""

import contextlib
from collections.abc import Callable, Iterator
from datetime import tzinfo
from typing import TYPE_CHECKING

from monster.cli.logs import log_to_stderr
from monster.cli.times import format_time
from monster.errors import MonsterError, SettingsError
from monster.settings import Settings

# The live commands import this module, and must not load the database's driver.
if TYPE_CHECKING:
    from monster.answers.history import ClusterHistory
    from monster.store.database import Connection


@contextlib.contextmanager
def open_history(settings: Settings, zone: tzinfo) -> Iterator["ClusterHistory"]:
    """Opens the history of the cluster that the settings name, or else of the only one stored.

    It refuses several. `zone` is for the times in messages.
    """
    from monster.store.query import choose_cluster

    with _open(settings, zone, lambda connection: [choose_cluster(connection, settings.cluster)]) as (
        history,
    ):
        yield history


@contextlib.contextmanager
def open_histories(settings: Settings, zone: tzinfo) -> Iterator[list["ClusterHistory"]]:
    """Opens the history of each cluster that the settings name: one, `a,b` or `all`."""
    from monster.store.query import choose_clusters

    with _open(settings, zone, lambda connection: choose_clusters(connection, settings.cluster)) as histories:
        yield histories


def refuse_nodes_of_several(nodes: str | None, histories: list["ClusterHistory"]) -> None:
    if nodes is not None and len(histories) > 1:
        raise SettingsError("--node names the nodes of one cluster: give --cluster with only that one")


@contextlib.contextmanager
def naming_cluster(cluster: str | None) -> Iterator[None]:
    """Begins the message of a failure with the cluster's name, if one is given."""
    try:
        yield
    except MonsterError as error:
        if cluster:
            error.args = (f"{cluster}: {error}",)
        raise


@contextlib.contextmanager
def _open(
    settings: Settings, zone: tzinfo, choose: Callable[["Connection"], list[str]]
) -> Iterator[list["ClusterHistory"]]:
    from monster.answers.history import ClusterHistory
    from monster.store.database import open_database
    from monster.store.query import reading

    log_to_stderr(errors_only=True)
    with open_database(settings, create=False) as database, contextlib.ExitStack() as stack:
        connection = stack.enter_context(reading(database))
        try:
            histories: list[ClusterHistory] = []
            for cluster in choose(connection):
                # Each has a connection of its own, so that their rows can be streamed side by side.
                own = stack.enter_context(reading(database)) if histories else connection
                histories.append(ClusterHistory(database, own, cluster, lambda time: format_time(time, zone)))
            yield histories
        except UnicodeEncodeError as error:
            raise SettingsError(
                f"{error.object!a} is not valid text: check the terminal's encoding"
            ) from None
