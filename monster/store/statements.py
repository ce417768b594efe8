"""Loads the SQL under sql/. In sql/queries/, a line `-- name: NAME` starts each statement."""

import functools
import re
from collections.abc import Iterable
from importlib.resources import files

from psycopg import sql

SQL_FOLDER = files("monster") / "sql"


@functools.cache
def statements(file: str) -> dict[str, sql.SQL]:
    text = (SQL_FOLDER / "queries" / f"{file}.sql").read_text(encoding="utf-8")
    _, *blocks = re.split(r"^-- name: (\S+)\n", text, flags=re.MULTILINE)
    return {name: sql.SQL(body) for name, body in zip(blocks[::2], blocks[1::2], strict=True)}


def scripts(folder: str) -> dict[str, bytes]:
    """Whole files, in the order of their names."""
    found = (each for each in (SQL_FOLDER / folder).iterdir() if each.name.endswith(".sql"))
    return {each.name: each.read_bytes() for each in sorted(found, key=lambda each: each.name)}


def column_list(names: Iterable[str], *qualifier: str) -> sql.Composed:
    return sql.SQL(", ").join(sql.Identifier(*qualifier, name) for name in names)
