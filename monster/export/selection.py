"""Which rows of a view belong to a period."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from datetime import datetime
from typing import Any

from psycopg import sql

from monster.errors import SettingsError
from monster.store.database import Connection
from monster.store.statements import column_list, statements
from monster.suggestions import close_matches, did_you_mean

EXPORT = statements("export")
_TIME = "timestamp with time zone"
_ROWS_FETCHED = 5000


class Selection:
    """A moment belongs to the period that it is in, and an interval to each one that it overlaps."""

    def __init__(
        self, connection: Connection, view: str, cluster: str, since: datetime | None, until: datetime | None
    ) -> None:
        self._connection, self.view = connection, view.removeprefix("monster.")
        self.types = _column_types(connection, self.view)
        self.start = _start(self.view, self.types)
        if self.start is None and (since or until):
            raise SettingsError(f"the view {self.view} has no times: leave out --from and --to")
        wanted = {
            "of_cluster": "cluster" in self.types,
            "lasting_to" if "end_time" in self.types else "from_moment": since,
            "begun_by": until,
        }
        values = {"cluster": cluster, "start": self.start, "since": since, "until": until}
        conditions = [EXPORT[name].format(**values) for name, applies in wanted.items() if applies]
        self._conditions = sql.SQL(" AND ").join([sql.Literal(True), *conditions])

    def count(self) -> int:
        return int(self._connection.execute(self._query([EXPORT["count"]])).fetchall()[0][0])

    def rows(self, columns: Sequence[sql.Composable] = ()) -> Generator[tuple[Any, ...], None, None]:
        query = self._query(columns or [column_list(self.types)])
        yield from self._connection.cursor(binary=True).stream(query, size=_ROWS_FETCHED)

    def _query(self, columns: Sequence[sql.Composable]) -> sql.Composed:
        view = sql.Identifier("monster", self.view)
        return EXPORT["rows"].format(
            columns=sql.SQL(", ").join(columns), view=view, conditions=self._conditions
        )


def _column_types(connection: Connection, view: str) -> dict[str, str]:
    views: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, column, kind in connection.execute(EXPORT["columns"]):
        views[name][column] = kind
    if view not in views:
        hint = did_you_mean(close_matches(view, views), otherwise=f"give one of {', '.join(views)}")
        raise SettingsError(f"there is no view {view!r}{hint}")
    return views[view]


def _start(view: str, types: dict[str, str]) -> sql.Composable | None:
    """When a row begins. A job does so when it is submitted, since it may never start."""
    choices = [("submit_time",)] if view == "jobs" else [("time",), ("hour",), ("start_time", "submit_time")]
    for names in choices:
        if present := [name for name in names if types.get(name) == _TIME]:
            # A bare column lets the server use its index.
            columns = column_list(present)
            return EXPORT["first_known"].format(columns=columns) if len(present) > 1 else columns
    return None
