"""Writes and reads rows in binary form, with the server's own column types and times in epoch seconds."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

from psycopg import postgres, pq, sql
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader

from monster.records import Record
from monster.store.database import Connection
from monster.store.statements import column_list, statements

BULK = statements("bulk")
# PostgreSQL counts microseconds from 2000-01-01.
POSTGRES_EPOCH = 946_684_800
_INT8 = struct.Struct("!q")

R = TypeVar("R", bound=Record)


class _ColumnType(NamedTuple):
    oid: int
    is_array: bool


class _EpochDumper(Dumper):
    format = pq.Format.BINARY
    oid = postgres.types["timestamptz"].oid

    def dump(self, obj: int) -> bytes:
        return _INT8.pack((obj - POSTGRES_EPOCH) * 1_000_000)


class _EpochLoader(Loader):
    format = pq.Format.BINARY

    def load(self, data: Buffer) -> int:
        microseconds: int = _INT8.unpack(data)[0]
        return microseconds // 1_000_000 + POSTGRES_EPOCH


class Bulk:
    """Wraps a writer's connection, which then takes and gives times as epoch seconds."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        connection.adapters.register_dumper(None, _EpochDumper)
        connection.adapters.register_loader("timestamptz", _EpochLoader)
        self._types = {
            (table, column): _ColumnType(oid, is_array)
            for table, column, oid, is_array in self.rows(BULK["column_types"])
        }

    def rows(self, query: sql.SQL | sql.Composed, *parameters: Any) -> list[tuple[Any, ...]]:
        return self.connection.execute(query, parameters or None, binary=True).fetchall()

    def records(self, kind: type[R], table: str, rows: Sequence[Sequence[Any]]) -> list[R]:
        """Makes records of rows whose columns are the record's fields."""
        arrays = self._array_positions(table, kind.__struct_fields__)
        filled = [list(row) for row in rows]
        for row in filled:
            for position in arrays:
                row[position] = tuple(row[position] or ())
        return [kind(*row) for row in filled]

    def copy(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Adds rows to a table with COPY. An empty array is stored as NULL."""
        if rows:
            self._copy(table_name(table), table, columns, rows)

    def stage(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> sql.Identifier:
        """Puts rows in a temporary table, for one set-based statement to use. They replace the last ones."""
        stage = sql.Identifier("pg_temp", f"staged_{table}")
        self.connection.execute(
            BULK["create_stage"].format(stage=stage, columns=column_list(columns), table=table_name(table))
        )
        self.connection.execute(BULK["clear_stage"].format(stage=stage))
        self._copy(stage, table, columns, rows)
        return stage

    def _array_positions(self, table: str, columns: Sequence[str]) -> list[int]:
        return [position for position, column in enumerate(columns) if self._types[table, column].is_array]

    def _copy(
        self, target: sql.Identifier, like: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]
    ) -> None:
        arrays = self._array_positions(like, columns)
        statement = BULK["copy"].format(table=target, columns=column_list(columns))
        with self.connection.cursor().copy(statement) as copy:
            copy.set_types([self._types[like, column].oid for column in columns])
            for row in rows:
                if arrays:
                    row = list(row)
                    for position in arrays:
                        row[position] = list(row[position]) or None
                copy.write_row(row)


def table_name(table: str) -> sql.Identifier:
    return sql.Identifier("monster_data", table)
