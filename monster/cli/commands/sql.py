"""Defines `monster sql`."""

from typing import Annotated

from cyclopts import Parameter

from monster.cli.options import NO_OPTIONS, Demo, Format, Options
from monster.errors import SettingsError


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

    from monster.cli.psql import run_psql
    from monster.cli.tables import print_rows
    from monster.settings import hide_secrets
    from monster.store.database import open_database
    from monster.store.query import reading, run_query

    if query and query.startswith("-") and "\n" not in query:
        raise SettingsError(f"unknown option {hide_secrets(query.split()[0])}: see 'monster sql --help'")
    settings = options.settings_to_read(demo=demo)
    if options.cluster:
        structlog.get_logger().warning("--cluster does not narrow a query: use WHERE cluster = '...'")
    with open_database(settings, create=False) as database, reading(database) as connection:
        if query is None:
            run_psql(database)
        else:
            print_rows(*run_query(connection, query), format)
