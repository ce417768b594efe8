"""Loads the SQL under sql/. In sql/queries/, a line `-- name: NAME` starts each statement."""

import functools
import re
from collections.abc import Iterable
from importlib.resources import files
from importlib.resources.abc import Traversable

from psycopg import sql

SQL_FOLDER = files("monster") / "sql"


def read_statements(file: Traversable) -> dict[str, str]:
    """Gives the text of each statement in a file, by its name."""
    _, *blocks = re.split(r"^-- name: (\S+)\n", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return dict(zip(blocks[::2], blocks[1::2], strict=True))


@functools.cache
def statements(file: str) -> dict[str, sql.SQL]:
    """Gives the statements of sql/queries/FILE.sql, by their names."""
    texts = read_statements(SQL_FOLDER / "queries" / f"{file}.sql")
    return {name: sql.SQL(text) for name, text in texts.items()}


def scripts(folder: str) -> dict[str, bytes]:
    """Gives the whole files of a folder under sql/, in the order of their names."""
    found = (each for each in (SQL_FOLDER / folder).iterdir() if each.name.endswith(".sql"))
    return {each.name: each.read_bytes() for each in sorted(found, key=lambda each: each.name)}


def column_list(names: Iterable[str], *qualifier: str) -> sql.Composed:
    """Joins quoted column names with commas, each after the `qualifier` if one is given."""
    return sql.SQL(", ").join(sql.Identifier(*qualifier, name) for name in names)
