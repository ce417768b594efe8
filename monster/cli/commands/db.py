"""Defines `monster db`."""

import contextlib
import math
import os
import sys
from typing import TYPE_CHECKING

from cyclopts import App

from monster.cli.options import NO_OPTIONS, Demo, Format, Options, Switch
from monster.errors import MonsterError, SettingsError

if TYPE_CHECKING:
    from monster.store.session import Session

db = App(name="db", help="Look after the database.")


@db.command
def status(*, format: Format = "table", demo: Demo = False, options: Options = NO_OPTIONS) -> None:
    """Show the server and the clusters that it holds."""
    from monster.cli.tables import print_rows
    from monster.store.clusters import CLUSTERS
    from monster.store.database import open_database
    from monster.store.query import describe_server, reading

    settings = options.settings_to_read(demo=demo)
    with open_database(settings, create=False) as database, reading(database) as connection:
        if format == "table":
            print(describe_server(connection), end="\n\n")
        cursor = connection.execute(CLUSTERS["status"])
        print_rows([column.name for column in cursor.description or ()], cursor, format)


@db.command
def migrate(*, options: Options = NO_OPTIONS) -> None:
    """Bring the schema and the rollups up to date, and make hypertables if TimescaleDB is there."""
    from monster.store.query import describe_server
    from monster.store.session import open_session

    with open_session(options.settings(), create=False) as session:
        _roll_up(session)
        print(describe_server(session.open().connection))


@db.command
def copy(url: str | None = None, /, *, options: Options = NO_OPTIONS) -> None:
    """Copy the embedded history, whole, to a server. The embedded database stays as it is.

    Parameters
    ----------
    url
        The server's URL. Default: the database URL of the settings.
    """
    import structlog

    from monster.settings import DatabaseSettings
    from monster.store.clusters import copy_clusters
    from monster.store.database import Database, open_database
    from monster.store.query import reading
    from monster.store.session import Session

    settings = options.settings()
    configured = settings.database.url.get_secret_value() if settings.database.url else None
    if not (url := url or configured):
        raise SettingsError("name the server to copy to: monster db copy postgresql://USER@HOST/DATABASE")
    embedded = settings.model_copy(update={"database": DatabaseSettings(timeout=settings.database.timeout)})
    with contextlib.closing(Session(Database(url, timeout=settings.database.timeout))) as target:
        # First, because the embedded server hides the PG* variables.
        target.open()
        with open_database(embedded, create=False) as database:
            with contextlib.closing(Session(database)) as upgrading:
                upgrading.open()
            with reading(database) as source:
                log = structlog.get_logger()
                copy_clusters(source, target, lambda table, rows: log.info("copied", table=table, rows=rows))
        _roll_up(target)
    print("The history is copied. Give the collector this server with --database-url.")


@db.command
def reader(
    name: str = "monster_reader",
    /,
    *,
    commands: Switch = False,
    old_queries: Switch = False,
    options: Options = NO_OPTIONS,
) -> None:
    """Make a role that can read the views and nothing else.

    A new role gets the password in MONSTER_READER_PASSWORD, or else a random one, which is printed.

    Parameters
    ----------
    name
        The role, which may exist already.
    commands
        Let it see jobs' commands, working directories and comments too.
    old_queries
        Make it for queries and dashboards of MonSter or Omnia, to which `nodes` means public.nodes.
    """
    import secrets

    from monster.store.roles import make_reader
    from monster.store.session import open_session

    given = os.environ.get("MONSTER_READER_PASSWORD")
    password = given or secrets.token_urlsafe(18)
    with open_session(options.settings(), create=False) as session, session.transaction() as bulk:
        new = make_reader(bulk.connection, name, password, commands=commands, old_queries=old_queries)
        # Before the commit, so that no role is left with a password that could not be shown.
        shown = f" Its password is {password}" if new and not given else ""
        print(f"{name} can read the views.{shown}", flush=True)


@db.command
def rates(*, options: Options = NO_OPTIONS) -> None:
    """Store the rates of the settings for SQL and Grafana. A collector does so when it starts."""
    from monster.store.clusters import cluster_names
    from monster.store.query import choose_clusters
    from monster.store.rates import store_rates
    from monster.store.session import open_session

    settings = options.settings()
    prices = settings.report.price_list()
    with open_session(settings, create=False) as session:
        connection = session.open().connection
        names = (
            choose_clusters(connection, settings.cluster) if settings.cluster else cluster_names(connection)
        )
        for name in names:
            store_rates(session, name, prices)
            print(f"{name} has the rates of these settings." if prices else f"{name} has no rates.")


@db.command
def drop_cluster(name: str, /, *, yes: Switch = False, options: Options = NO_OPTIONS) -> None:
    """Delete one cluster's whole history.

    Parameters
    ----------
    name
        The cluster.
    yes
        Do not ask first.
    """
    from monster.store import clusters
    from monster.store.session import open_session

    with open_session(options.settings(), create=False) as session:
        if name not in (names := clusters.cluster_names(session.open().connection)):
            raise MonsterError(f"there is no cluster {name}. The database has: {', '.join(names) or 'none'}")
        if not yes and not _confirmed(name):
            raise SettingsError(f"nothing was deleted. To delete all history of {name}, add --yes.")
        clusters.drop_cluster(session, name)
    print(f"Deleted the history of {name}.")


def _roll_up(session: "Session") -> None:
    """Brings every cluster's rollups up to date. A cluster without a collector would otherwise stay slow."""
    from monster.store.clusters import cluster_names
    from monster.store.rollups import roll_up

    for cluster in cluster_names(session.open().connection):
        roll_up(session, cluster, math.inf)


def _confirmed(name: str) -> bool:
    try:
        return sys.stdin.isatty() and input(f"Delete all history of {name}? Type its name: ") == name
    except EOFError:
        return False
