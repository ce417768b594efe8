"""A read-only connection to an old database."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import psycopg
from numpy.typing import NDArray
from psycopg import sql
from psycopg.abc import Params

from monster.errors import DatabaseError, MonsterError
from monster.settings import hide_secrets
from monster.sources.monster_db.arrays import decode_array
from monster.sources.monster_db.catalogue import OldTable, Period
from monster.store.database import Connection, Database, database_errors
from monster.store.statements import statements

SQL = statements("old_database")
Query = sql.SQL | sql.Composed


class OldDatabase:
    """Each query is a read-only transaction of its own, so no snapshot holds up the old server's vacuum."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        with _old_errors():
            connection.execute(SQL["session"])
        self.name: str
        self.identity: str
        ((self.name, self.identity),) = self.rows(SQL["identity"])
        self.opened_time = self.now()
        # By name, such as "slurm.jobs". Views are no tables, since monster's own have MonSter's names.
        self.tables: dict[str, OldTable] = {}
        self.views: set[str] = set()
        for schema, name, is_view, readable, columns, types in self.rows(SQL["catalogue"]):
            table = OldTable(schema, name, dict(zip(columns, types, strict=True)), readable)
            if is_view:
                self.views.add(table.name)
            else:
                self.tables[table.name] = table

    def rows(self, query: Query, parameters: Params | None = None) -> list[tuple[Any, ...]]:
        with _old_errors():
            return self._connection.execute(query, parameters, binary=True).fetchall()

    def arrays(self, query: Query, parameters: Params | None = None) -> list[NDArray[Any]]:
        """Reads many narrow rows, from a query that gives one row with an array_agg() for each column.

        The elements are numbers, booleans or times, and none is NULL. Times come as epoch seconds.
        """
        with _old_errors():
            result = self._connection.execute(query, parameters, binary=True).pgresult
        assert result is not None
        return [decode_array(result.get_value(0, n), result.ftype(n)) for n in range(result.nfields)]

    def now(self) -> int:
        time: int = self.rows(SQL["now"])[0][0]
        return time

    def between(self, table: OldTable, period: Period) -> sql.Composed:
        """Gives a subquery of a table's rows in a period, for a statement's FROM. It needs an alias."""
        return _in_period(SQL["between"], table, period)

    def count_outside(self, table: OldTable, period: Period) -> int:
        count: int = self.rows(_in_period(SQL["count_outside"], table, period))[0][0]
        return count

    def extent(self, table: OldTable, within: Period) -> Period | None:
        """Gives the shortest period that holds all of a table's rows within another, or None without any."""
        query = SQL["extent"].format(rows=self.between(table, within), time=table.time_column)
        ((first, last),) = self.rows(query)
        return None if first is None else Period(first, last + 1)


def _in_period(statement: sql.SQL, table: OldTable, period: Period, **more: Any) -> sql.Composed:
    since, until = (datetime.fromtimestamp(time, UTC) for time in period)
    return statement.format(table=table.identifier, time=table.time_column, since=since, until=until, **more)


@contextlib.contextmanager
def open_old_database(url: str) -> Iterator[OldDatabase]:
    try:
        connection = Database(url).connect()
    except MonsterError as error:
        message = str(error).replace("the database", "the old database", 1)
        raise type(error)(message.replace("--database-url", "--from-monster")) from None
    with contextlib.closing(connection):
        yield OldDatabase(connection)


@contextlib.contextmanager
def _old_errors() -> Iterator[None]:
    """Says of a failure that it is the old database's, and not the one in which monster stores."""
    try:
        with database_errors():
            yield
    except DatabaseError as error:
        cause = error.__cause__
        assert isinstance(cause, psycopg.Error)
        reason = hide_secrets(cause.diag.message_primary or str(cause).partition("\n")[0])
        raise DatabaseError(
            f"the old database failed: {reason}. Remove the cause, and run this again to go on."
        ) from None
