"""What a report is about: a cluster or one of its partitions, and a period."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from typing import Self, TypeVar
from zoneinfo import ZoneInfo

from msgspec import Struct
from psycopg import sql
from psycopg.rows import class_row
from psycopg.types.range import Range

from monster.errors import MonsterError, SettingsError
from monster.settings import ReportSettings, Settings
from monster.settings.energy import EnergySettings
from monster.store.database import Connection
from monster.store.statements import statements
from monster.suggestions import close_matches, did_you_mean

T = TypeVar("T")

SQL = statements("report")


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Times are in UTC, where their differences are true. `first` and `last` bound the whole history."""

    connection: Connection
    settings: ReportSettings
    energy: EnergySettings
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
    # Use and waste are only those of these accounts and their sub-accounts. None is all.
    accounts: list[str] | None = None

    def rows(self, row_type: type[T], statement: sql.SQL, **parameters: object) -> list[T]:
        """Runs a statement whose columns are the fields of `row_type`.

        It may use the parameters cluster, partition, accounts, since, until and zone, or `parameters`.
        """
        defaults = {
            "cluster": self.cluster,
            "partition": self.partition,
            "accounts": self.accounts,
            "since": self.since,
            "until": self.until,
            "zone": str(self.zone),
        }
        cursor = self.connection.cursor(row_factory=class_row(row_type))
        return cursor.execute(statement, defaults | parameters).fetchall()

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(self.zone)

    def previous(self) -> Self:
        """Gives the period before: as many calendar months, or else the same length of time."""
        since, until = self.local(self.since), self.local(self.until)
        earlier = self.since - (self.until - self.since)
        if (since, until) == (_month_start(since), _month_start(until)):
            months = (until.year - since.year) * 12 + until.month - since.month
            earlier = _month_start(since, -months)
        return replace(self, since=earlier.astimezone(UTC), until=self.since)


class _BoundsRow(Struct):
    first_time: datetime
    last_time: datetime
    first_poll: datetime | None
    whole_from: datetime | None
    jobs_seen: datetime | None
    detail_from: datetime | None
    outages_from: datetime | None
    sealed: Range[datetime]


class _FoundRow(Struct):
    found: bool


class _NameRow(Struct):
    name: str


class _PartitionRow(Struct):
    partition: str


def choose_scope(
    connection: Connection,
    settings: Settings,
    cluster: str,
    partition: str | None,
    zone: ZoneInfo,
    period: tuple[datetime | None, datetime | None],
) -> Scope:
    """Checks what was asked for against the history, and fills in the ends of the period that are missing.

    With neither end given, the period is the history's last full month, or all of a shorter one.
    """
    cursor = connection.cursor(row_factory=class_row(_BoundsRow))
    bounds = cursor.execute(SQL["bounds"], {"cluster": cluster}).fetchone()
    if bounds is None:
        raise MonsterError(f"{cluster} has no history yet: run 'monster collect' or 'monster import'")
    first, whole_from = _history_start(bounds)
    last = bounds.last_time.astimezone(UTC)
    # A period leaves out its end, but the last job of an import belongs in it, and so does a lone poll.
    end = last
    if last != bounds.jobs_seen or last == first:
        end += timedelta(seconds=1)

    since, until = (each.astimezone(UTC) if each else None for each in period)
    as_of = min(until or last, last)
    if since is None and until is None:
        month_end = _month_start(end.astimezone(zone))
        month_start = _month_start(month_end, -1)
        if month_start >= whole_from:
            since, until = month_start.astimezone(UTC), month_end.astimezone(UTC)
    since = since or first
    until = min(until, max(datetime.now(UTC), end)) if until else end
    if since >= end or until <= bounds.first_time or since >= until:
        span = " to ".join(f"{each.astimezone(zone):%Y-%m-%d %H:%M}" for each in (first, last))
        raise SettingsError(f"nothing is stored for that period: the history of {cluster} runs from {span}")

    scope = Scope(
        connection=connection,
        settings=settings.report,
        energy=settings.energy,
        cluster=cluster,
        partition=partition,
        zone=zone,
        since=since,
        until=until,
        first=first,
        last=last,
        as_of=as_of,
        detail_from=bounds.detail_from,
        outages_from=bounds.outages_from,
        sealed=bounds.sealed,
    )
    _check_partition(scope)
    return scope


def for_accounts(scope: Scope, accounts: list[str]) -> Scope:
    """Narrows use and waste to some accounts. Raises for one that is neither in the tree nor has hours."""
    known = [row.name for row in scope.rows(_NameRow, SQL["account_names"])]
    # Slurm takes an account in any case.
    accounts = [account if account in known else account.lower() for account in accounts]
    for account in accounts:
        if account not in known:
            hint = did_you_mean(close_matches(account, known), otherwise="'monster usage' lists them")
            raise SettingsError(f"{scope.cluster} has no account {account!r}{hint}")
    return replace(scope, accounts=accounts)


def _history_start(bounds: _BoundsRow) -> tuple[datetime, datetime]:
    """Gives the time at which the history starts, and the time from which it has every job."""
    first = bounds.first_time.astimezone(UTC)
    whole_from = (bounds.whole_from or first).astimezone(UTC)
    if bounds.first_poll and bounds.first_poll.astimezone(UTC) - whole_from < timedelta(hours=1):
        # What is older than the first poll is only the jobs that it found.
        first = whole_from = bounds.first_poll.astimezone(UTC)
    return first, whole_from


def _check_partition(scope: Scope) -> None:
    if scope.partition is not None and not scope.rows(_FoundRow, SQL["has_partition"])[0].found:
        known = ", ".join(row.partition for row in scope.rows(_PartitionRow, SQL["partitions"]))
        remedy = f"give one of {known}" if known else "leave out --partition"
        raise SettingsError(f"{scope.cluster} has no partition {scope.partition!r}: {remedy}")


def _month_start(moment: datetime, months_later: int = 0) -> datetime:
    year, month = divmod(moment.year * 12 + moment.month - 1 + months_later, 12)
    return datetime.combine(moment.date().replace(year, month + 1, 1), time(), moment.tzinfo)
