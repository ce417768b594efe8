"""Opens a cluster's stored history for a command."""

import contextlib
from collections.abc import Iterator
from datetime import tzinfo
from typing import TYPE_CHECKING

from monster.cli.logs import log_to_stderr
from monster.cli.times import format_time
from monster.errors import SettingsError
from monster.settings import Settings

# The live commands import this module, and must not load the database's driver.
if TYPE_CHECKING:
    from monster.answers.history import ClusterHistory


@contextlib.contextmanager
def open_history(settings: Settings, zone: tzinfo) -> Iterator["ClusterHistory"]:
    """Opens the history of the cluster that the settings name, or else of the only one stored.

    `zone` is for the times in messages.
    """
    from monster.answers.history import ClusterHistory
    from monster.store.database import open_database
    from monster.store.query import choose_cluster, reading

    log_to_stderr(errors_only=True)
    with open_database(settings, create=False) as database, reading(database) as connection:
        try:
            cluster = choose_cluster(connection, settings.cluster)
            yield ClusterHistory(database, connection, cluster, lambda time: format_time(time, zone))
        except UnicodeEncodeError as error:
            raise SettingsError(
                f"{error.object!a} is not valid text: check the terminal's encoding"
            ) from None
