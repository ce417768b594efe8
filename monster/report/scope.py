"""What a report is about: a cluster or one of its partitions, and a period."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from psycopg.rows import namedtuple_row
from psycopg.types.range import Range

from monster.errors import MonsterError, SettingsError
from monster.store.database import Connection
from monster.store.statements import statements

_QUERIES = statements("report")


@dataclass(frozen=True)
class Scope:
    """Times are in UTC, where their differences are true. `first` and `last` bound the whole history."""

    connection: Connection
    cluster: str
    partition: str | None
    zone: ZoneInfo
    since: datetime
    until: datetime
    first: datetime
    last: datetime
    # Where the forecast starts from.
    as_of: datetime
    # Retention has deleted the single runs, and the outages, before these.
    detail_from: datetime | None
    outages_from: datetime | None
    # The hours that release 0.1 pruned, which no later load changes.
    sealed: Range[datetime]

    def rows(self, query: str, **more: Any) -> list[Any]:
        named = {name: getattr(self, name) for name in ("cluster", "partition", "since", "until")}
        return _rows(self.connection, query, **named | {"zone": str(self.zone)} | more)

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(self.zone)

    def is_pruned(self, moment: datetime) -> bool:
        """Says whether retention has deleted the detail of that time."""
        return self.detail_from is not None and moment < self.detail_from

    def count_late_runs(self) -> int:
        """Counts the period's runs that were loaded into sealed hours."""
        if self.sealed.upper is None:
            return 0
        since, until = max(self.since, self.sealed.lower or self.since), min(self.until, self.sealed.upper)
        return self.rows("late_runs", since=since, until=until)[0].runs if since < until else 0

    def previous(self) -> Self:
        """As many calendar months before, or else the same length of time."""
        since, until = self.local(self.since), self.local(self.until)
        earlier = self.since - (self.until - self.since)
        if (since, until) == (_month(since), _month(until)):
            earlier = _month(since, (since.year - until.year) * 12 + since.month - until.month)
        return replace(self, since=earlier.astimezone(UTC), until=self.since)


def choose_scope(
    connection: Connection,
    cluster: str,
    partition: str | None,
    zone: ZoneInfo,
    period: tuple[datetime | None, datetime | None],
) -> Scope:
    """With neither end given, the period is the history's last full month, or all of a shorter one."""
    (bounds,) = _rows(connection, "bounds", cluster=cluster)
    if bounds.first_time is None or bounds.last_time is None:
        raise MonsterError(f"{cluster} has no history yet: run 'monster collect' or 'monster import'")
    first, last = bounds.first_time.astimezone(UTC), bounds.last_time.astimezone(UTC)
    whole_from = (bounds.whole_from or first).astimezone(UTC)
    if bounds.first_poll and bounds.first_poll.astimezone(UTC) - whole_from < timedelta(hours=1):
        # What is older than the first poll is only the jobs that it found.
        first = whole_from = bounds.first_poll.astimezone(UTC)
    since, until = (each and each.astimezone(UTC) for each in period)
    # A period leaves out its end, but the last job of an import belongs in it, and so does a lone poll.
    end = last + timedelta(seconds=last != bounds.jobs_seen or last == first)
    as_of = min(until or last, last)
    until = min(until, max(datetime.now(UTC), end)) if until else None
    if since is None:
        month_end = _month(end.astimezone(zone))
        month = _month(month_end, -1)
        if until or month < whole_from:
            since = first
        else:
            since, until = month.astimezone(UTC), month_end.astimezone(UTC)
    until = until or end
    if since >= end or until <= bounds.first_time or since >= until:
        span = " to ".join(f"{each.astimezone(zone):%Y-%m-%d %H:%M}" for each in (first, last))
        raise SettingsError(f"nothing is stored for that period: the history of {cluster} runs from {span}")
    retention = bounds.detail_from, bounds.outages_from, bounds.sealed
    scope = Scope(connection, cluster, partition, zone, since, until, first, last, as_of, *retention)
    if partition is not None and not scope.rows("has_partition")[0].found:
        known = ", ".join(row.partition for row in scope.rows("partitions"))
        remedy = f"give one of {known}" if known else "leave out --partition"
        raise SettingsError(f"{cluster} has no partition {partition!r}: {remedy}")
    return scope


def _month(moment: datetime, later: int = 0) -> datetime:
    """The start of its month, or of one so many later."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + later, 12)
    return datetime.combine(moment.date().replace(year, month + 1, 1), time(), moment.tzinfo)


def _rows(connection: Connection, query: str, **parameters: Any) -> list[Any]:
    return connection.cursor(row_factory=namedtuple_row).execute(_QUERIES[query], parameters).fetchall()
