"""Selects the rows of a view that belong to a cluster and a period."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from datetime import datetime, tzinfo
from typing import Any

from psycopg import sql

from monster.errors import SettingsError
from monster.store.database import Connection, one_row
from monster.store.statements import column_list, statements
from monster.suggestions import close_matches, did_you_mean

EXPORT = statements("export")
_TIME = "timestamp with time zone"
_ROWS_FETCHED = 5000


class Selection:
    """Counts and streams the rows of a view that belong to a cluster and a period.

    A moment belongs to the period that it is in, and an interval to each one that it overlaps.
    """

    def __init__(
        self, connection: Connection, view: str, cluster: str, since: datetime | None, until: datetime | None
    ) -> None:
        self._connection = connection
        self.view = view.removeprefix("monster.")
        self.types = _column_types(connection, self.view)
        self.start = _start(self.view, self.types)
        if self.start is None and (since or until):
            raise SettingsError(f"the view {self.view} has no times: leave out --from and --to")
        self._cluster, self._since, self._until = cluster, since, until

    def count(self) -> int:
        (count,) = one_row(self._connection, self._query([EXPORT["count"]]))
        return int(count)

    def rows(self, columns: Sequence[sql.Composable] = ()) -> Generator[tuple[Any, ...], None, None]:
        """Streams the rows, with these columns or else with all of the view's."""
        query = self._query(columns or [column_list(self.types)])
        yield from self._connection.cursor(binary=True).stream(query, size=_ROWS_FETCHED)

    def _query(self, columns: Sequence[sql.Composable]) -> sql.Composed:
        statement = EXPORT["intervals" if "end_time" in self.types else "moments"]
        has_cluster = "cluster" in self.types
        # None becomes NULL, which also stands in for a column that the view lacks.
        return statement.format(
            columns=sql.SQL(", ").join(columns),
            view=sql.Identifier("monster", self.view),
            cluster_column=sql.Identifier("cluster") if has_cluster else None,
            cluster=self._cluster if has_cluster else None,
            start=self.start,
            since=self._since,
            until=self._until,
        )


def set_zone(connection: Connection, zone: tzinfo) -> None:
    """Sets the zone in which the server gives times and tells months apart."""
    connection.execute(EXPORT["set_zone"], [str(zone)])


def _column_types(connection: Connection, view: str) -> dict[str, str]:
    views: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, column, kind in connection.execute(EXPORT["columns"]):
        views[name][column] = kind
    if view not in views:
        hint = did_you_mean(close_matches(view, views), otherwise=f"give one of {', '.join(views)}")
        raise SettingsError(f"there is no view {view!r}{hint}")
    return views[view]


def _start(view: str, types: dict[str, str]) -> sql.Composable | None:
    """Returns the SQL for when a row begins, or None if the view has no times.

    A job begins when it is submitted, since it may never start. An event without a time counts by when it
    was first seen.
    """
    choices = [("time", "seen_time"), ("hour",), ("start_time", "submit_time")]
    for names in [("submit_time",)] if view == "jobs" else choices:
        if present := [name for name in names if types.get(name) == _TIME]:
            # A bare column lets the server use its index.
            columns = column_list(present)
            return EXPORT["first_known"].format(columns=columns) if len(present) > 1 else columns
    return None
