"""`monster sql`."""

import os
import shutil
import signal
import subprocess
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from monster.cli.options import NO_OPTIONS, Demo, Format, Options
from monster.errors import MonsterError, SettingsError

if TYPE_CHECKING:
    from monster.store.database import Database


def sql(
    query: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    format: Format = "table",
    demo: Demo = False,
    options: Options = NO_OPTIONS,
) -> None:
    """Run a read-only query, or open psql on the database.

    Parameters
    ----------
    query
        One SELECT. The views are in schema monster.
    """
    import structlog

    from monster.cli.tables import print_rows
    from monster.store.database import open_database
    from monster.store.query import reading, run_query

    if query and query.startswith("-") and "\n" not in query:
        raise SettingsError(f"unknown option {query.split()[0]}: see 'monster sql --help'")
    settings = options.settings_to_read(demo=demo)
    if options.cluster:
        structlog.get_logger().warning("--cluster does not narrow a query: use WHERE cluster = '...'")
    with open_database(settings, create=False) as database, reading(database) as connection:
        if query is None:
            _psql(database)
        else:
            print_rows(*run_query(connection, query), format)


def _psql(database: "Database") -> None:
    from psycopg.conninfo import make_conninfo

    if not (program := database.psql or shutil.which("psql")):
        raise MonsterError("psql is not installed: install PostgreSQL's client, or give a query")
    parameters = database.parameters()
    session = "-c search_path=monster,public -c default_transaction_read_only=on"
    parameters["options"] = f"{parameters.get('options', '')} {session}"
    environment = dict(os.environ)
    # Other users can read a process's arguments, but not its environment.
    if password := parameters.pop("password", None):
        environment["PGPASSWORD"] = password
    # Ctrl-C is for psql, to cancel a query.
    signal.signal(signal.SIGINT, lambda *_: None)
    if status := subprocess.run([program, make_conninfo(**parameters)], env=environment).returncode:
        raise MonsterError(f"psql exited with status {status}")
