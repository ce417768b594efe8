"""Defines `monster sql`."""

import re
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from monster.cli.options import NO_OPTIONS, Demo, Format, Options, PathOrDash, Switch, Timezone
from monster.errors import SettingsError

# A larger file is more likely a dump than queries.
_MOST_BYTES = 4 * 2**20


def sql(
    query: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    file: Annotated[PathOrDash, Parameter(name=["--file", "-f"])] = None,
    variable: Annotated[list[str] | None, Parameter(name=["--variable", "--set", "-v"], negative="")] = None,
    timezone: Annotated[
        Timezone, Parameter(help="The zone in which times are read and printed. Default: the server's.")
    ] = None,
    format: Format = "table",
    vertical: Annotated[Switch, Parameter(name=["--vertical", "-x"])] = False,
    demo: Demo = False,
    options: Options = NO_OPTIONS,
) -> None:
    """Run read-only queries, or open psql on the database.

    Parameters
    ----------
    query
        A SELECT, or several with semicolons. The views are in schema monster.
    file
        Read the queries from this file, or with - from standard input.
    variable
        NAME=VALUE, for :'NAME' in a query, as in psql. Give it once for each variable.
    vertical
        Print each row with a line for each column.
    """
    import structlog

    from monster.cli.psql import run_psql
    from monster.cli.query_tables import print_query_table
    from monster.cli.tables import print_rows
    from monster.cli.times import parse_zone
    from monster.settings import hide_secrets
    from monster.store.database import open_database
    from monster.store.query import reading, run_script
    from monster.store.sql_script import split_script

    if query and query.startswith("-") and "\n" not in query:
        raise SettingsError(f"unknown option {hide_secrets(query.split()[0])}: see 'monster sql --help'")
    if file and query is not None:
        raise SettingsError("give either a query or --file")
    if vertical and format != "table":
        raise SettingsError(f"--vertical is a form of table: leave it out, or --format {format}")
    zone = None if timezone is None else parse_zone(timezone).key
    variables = dict(map(_read_variable, variable or ()))
    text = _read_file(file) if file else query
    script = None if text is None else split_script(text, variables)
    settings = options.settings_to_read(demo=demo)
    if options.cluster:
        structlog.get_logger().warning("--cluster does not narrow a query: use WHERE cluster = '...'")
    with open_database(settings, create=False) as database, reading(database) as connection:
        if script is None:
            arguments = [f"--set={name}={value}" for name, value in variables.items()]
            run_psql(database, zone, [*arguments, "--expanded"] if vertical else arguments)
            return
        results = run_script(connection, script, zone)
        if format != "table" and len(results) > 1:
            raise SettingsError(
                f"{format.upper()} holds one result, and these are {len(results)} queries: run each alone"
            )
        for place, (columns, rows) in enumerate(results):
            if place:
                print()
            if format == "table":
                print_query_table(columns, rows, vertical=vertical)
            else:
                print_rows(columns, rows, format)


def _read_variable(text: str) -> tuple[str, str]:
    from monster.store.sql_script import VARIABLE_NAME

    name, equals, value = text.partition("=")
    if not equals or not re.fullmatch(VARIABLE_NAME, name):
        raise SettingsError(f"-v takes NAME=VALUE, such as since=2027-01-01, and {name!r} is not that")
    return name, value


def _read_file(path: Path) -> str:
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise SettingsError(f"{path} has over {_MOST_BYTES // 2**20} MiB: give a file of queries")
    problem = SettingsError(f"{path} is not UTF-8 text: save it as UTF-8")
    # The server would take a NUL for the end of the query.
    if b"\0" in content:
        raise problem
    try:
        return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except UnicodeError:
        raise problem from None
