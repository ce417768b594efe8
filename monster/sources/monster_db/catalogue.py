"""Describes the tables of an old database. Nothing records its version, so column types must tell."""

from collections.abc import Mapping
from typing import NamedTuple

from psycopg import sql

TIMESTAMP = "timestamp with time zone"


class OldTable(NamedTuple):
    schema: str
    table: str
    # Each column's type, as format_type() spells it: "integer", "text[]", "timestamp with time zone".
    columns: Mapping[str, str]
    readable: bool
    # Whether finding a period takes reading it all. MonSter's tables have an index, but a copy may not.
    lacks_time_index: bool

    @property
    def name(self) -> str:
        return f"{self.schema}.{self.table}"

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.table)

    @property
    def has_time(self) -> bool:
        return "timestamp" in self.columns or "time" in self.columns

    @property
    def time_column(self) -> sql.Identifier:
        """MonSter calls it `timestamp`, and Omnia `time`."""
        return sql.Identifier("timestamp" if "timestamp" in self.columns else "time")


class EpochPeriod(NamedTuple):
    """From `since` to just before `until`, in epoch seconds."""

    since: int
    until: int
