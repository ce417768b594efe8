"""Queries one cluster's stored history, and finds the poll that stands for a time."""

from collections.abc import Callable, Generator
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from psycopg import sql
from psycopg.rows import class_row, dict_row

from monster.answers.cluster_state import ClusterState
from monster.answers.period import ALWAYS, INSTANT, Period
from monster.answers.rows import ResultSet, Row
from monster.errors import MonsterError
from monster.records import is_gap
from monster.settings import CapacitySettings
from monster.store.database import Connection, Database, one_row
from monster.store.readback import LoggedPoll, polls_around, read_snapshot
from monster.store.statements import statements

_SQL = statements("history") | statements("efficiency")
_ROWS_FETCHED = 1000
T = TypeVar("T")


class ClusterHistory:
    """Runs the statements of history.sql and efficiency.sql by their names.

    Besides its own parameters, each statement gets `cluster`, `last_poll`, and the period as `since` and
    `until`. `format_time` spells the times in messages.
    """

    def __init__(
        self, database: Database, connection: Connection, cluster: str, format_time: Callable[[datetime], str]
    ) -> None:
        self.database = database
        self.connection = connection
        self.cluster = cluster
        self.format_time = format_time
        connection.execute(_SQL["use_utc"])
        extent = one_row(connection, _SQL["extent"], {"cluster": cluster})
        last_poll, pruned_until, last_bmc_poll, bmc_pruned_until = extent
        # These two are of Slurm.
        self.last_poll: datetime | None = last_poll
        self.pruned_until: datetime | None = pruned_until
        self.last_bmc_poll: datetime | None = last_bmc_poll
        # These two are of Slurm and the BMCs together.
        self.last_reading: datetime | None = max(filter(None, (last_poll, last_bmc_poll)), default=None)
        self.readings_from: datetime | None = max(
            filter(None, (pruned_until, bmc_pruned_until)), default=None
        )
        # A collector's clock may be ahead of this one.
        self.now = max(datetime.now(UTC), (self.last_reading or ALWAYS.since) + INSTANT)

    @property
    def has_only_bmcs(self) -> bool:
        return self.last_poll is None and self.last_bmc_poll is not None

    def query(self, statement: str, period: Period = ALWAYS, **parameters: Any) -> ResultSet:
        cursor = self.connection.cursor(row_factory=dict_row)
        cursor.execute(_SQL[statement], self._parameters(period, parameters))
        return ResultSet([column.name for column in cursor.description or ()], cursor.fetchall())

    def query_as(self, kind: type[T], statement: str, period: Period = ALWAYS, **parameters: Any) -> list[T]:
        """Returns the rows as instances of `kind`, whose fields are the statement's columns."""
        cursor = self.connection.cursor(row_factory=class_row(kind))
        return cursor.execute(_SQL[statement], self._parameters(period, parameters)).fetchall()

    def stream(self, statement: str, period: Period, **parameters: Any) -> Generator[Row]:
        """Fetches rows as they are used. The connection is busy until the generator ends or is closed."""
        cursor = self.connection.cursor(row_factory=dict_row)
        yield from cursor.stream(_SQL[statement], self._parameters(period, parameters), size=_ROWS_FETCHED)

    def _parameters(self, period: Period, own: dict[str, Any]) -> dict[str, Any]:
        return {"cluster": self.cluster, "last_poll": self.last_poll, **period._asdict(), **own}

    def names_in_jobs(self, column: str) -> set[str]:
        """Returns every name that the stored jobs have in a column, such as user_name."""
        query = _SQL["names_in_jobs"].format(column=sql.Identifier(column))
        return {name for (name,) in self.connection.execute(query, {"cluster": self.cluster})}

    def gaps(self, period: Period) -> ResultSet:
        """Returns the parts of a period in which jobs were not observed, before and after all polls too."""
        return self.query("gaps", period)

    def last_failure(self, period: Period) -> str | None:
        """Returns the error of the last poll that failed in a period."""
        rows = self.query("last_failure", period).rows
        return rows[0]["error"] if rows else None

    def require_kept(self, time: datetime, *, of_bmcs_too: bool = False) -> None:
        """Raises if retention has deleted the detail of that time."""
        kept_from = self.readings_from if of_bmcs_too else self.pruned_until
        if kept_from and time < kept_from:
            raise MonsterError(
                f"retention has deleted the detail before {self.format_time(kept_from)}: "
                "only the hourly views reach further back"
            )

    def state_at(self, at: datetime | None, settings: CapacitySettings) -> ClusterState:
        """Reads the poll that stands for `at`, or for None the last poll."""
        if at and self.query("imported", Period(at, at + INSTANT)).rows:
            raise MonsterError(
                f"only MonSter observed {self.format_time(at)}, and it stored no capacity or queue. "
                "'monster node NAME --at' and 'monster jobs' show what it did store."
            )
        if self.last_poll is None:
            raise MonsterError(
                f"no poll of {self.cluster} is stored: run 'monster collect', or give --slurm-url"
            )
        at = at or self.last_poll
        self.require_kept(at)
        before, after = polls_around(self.connection, self.cluster, at)
        if before is None or not _stands_for(before, at, after.time if after else at):
            raise MonsterError(self._why_unobserved(at, before, after))
        snapshot = read_snapshot(self.connection, self.cluster, before)
        return ClusterState(snapshot, settings, before.saw_jobs, before.rejected)

    def _why_unobserved(self, at: datetime, before: LoggedPoll | None, after: LoggedPoll | None) -> str:
        asked = self.format_time(at)
        if before is None:
            first = f", of {self.format_time(after.time)}" if after else ""
            return f"{asked} is before the first poll{first}"
        start = self.format_time(before.time)
        if after is None and at > self.now:
            return f"{asked} is in the future: the last poll is of {start}"
        error = self.last_failure(Period(before.time, at + timedelta(seconds=before.interval_seconds)))
        end = f"{self.format_time(after.time)}: give one of these" if after else "now: give --at last"
        why = f"The collector said: {error}" if error else "No failed poll is recorded for that time."
        return f"{asked} is in a gap. Nothing was observed between {start} and {end}. {why}"


def _stands_for(poll: LoggedPoll, time: datetime, next_poll_time: datetime) -> bool:
    """Tells whether a poll stands for a time. It does until the next or, before a gap, for its interval."""
    if is_gap((next_poll_time - poll.time).total_seconds(), poll.interval_seconds):
        return time < poll.time + timedelta(seconds=poll.interval_seconds)
    return True
