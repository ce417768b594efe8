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
from monster.sources.monster_db.catalogue import EpochPeriod, OldTable
from monster.store.database import Connection, Database, database_errors
from monster.store.statements import statements

SQL = statements("old_database")
_READS_PAGE_RANGES = 140_000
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
        self._page_times: dict[str, list[tuple[Any, ...]]] = {}
        for schema, name, is_view, readable, unindexed, columns, types in self.rows(SQL["catalogue"]):
            table = OldTable(schema, name, dict(zip(columns, types, strict=True)), readable, unindexed)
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

    def between(self, table: OldTable, period: EpochPeriod) -> sql.Composed:
        """Gives a subquery of a table's rows in a period, for a statement's FROM. It needs an alias."""
        if not table.lacks_time_index or self._connection.info.server_version < _READS_PAGE_RANGES:
            return _in_period(SQL["between"], table, period)
        # Rows lie roughly in the order of their times. Reading them all for each slice would never end.
        if table.name not in self._page_times:
            names = {"table": table.identifier, "time": table.time_column}
            query = SQL["page_times"].format(name=table.identifier.as_string(), **names)
            self._page_times[table.name] = self.rows(query)
        ranges = self._page_times[table.name]
        found = [each for each in ranges if each[2] < period.until and each[3] >= period.since]
        first, end = min((each[0] for each in found), default=0), max((each[1] for each in found), default=0)
        return _in_period(SQL["between_pages"], table, period, first=f"({first},0)", end=f"({end},0)")

    def count(self, name: str) -> int:
        count: int = self.rows(SQL["count"].format(table=self.tables[name].identifier))[0][0]
        return count

    def count_up_to(self, table: OldTable, period: EpochPeriod, limit: int) -> int:
        query = SQL["count_up_to"].format(rows=self.between(table, period), limit=limit)
        count: int = self.rows(query)[0][0]
        return count

    def count_outside(self, table: OldTable, period: EpochPeriod) -> int:
        count: int = self.rows(_in_period(SQL["count_outside"], table, period))[0][0]
        return count

    def extent(self, table: OldTable, within: EpochPeriod) -> EpochPeriod | None:
        """Gives the shortest period that holds all of a table's rows within another, or None without any."""
        query = SQL["extent"].format(rows=self.between(table, within), time=table.time_column)
        ((first, last),) = self.rows(query)
        return None if first is None else EpochPeriod(first, last + 1)


def _in_period(statement: sql.SQL, table: OldTable, period: EpochPeriod, **more: Any) -> sql.Composed:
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
