"""Reads the period of a command that adds up: --month, or --from and --to."""

from collections.abc import Sequence
from datetime import timedelta
from zoneinfo import ZoneInfo

from monster.answers.history import ClusterHistory
from monster.answers.period import ALWAYS, Period
from monster.cli.period import read_ends
from monster.cli.times import parse_month
from monster.errors import SettingsError
from monster.report.scope import choose_scope
from monster.settings import Settings

# February, where the clocks go forward in it.
_SHORTEST_MONTH = timedelta(days=28, hours=-1)


def read_month(
    histories: Sequence[ClusterHistory],
    settings: Settings,
    zone: ZoneInfo,
    month: str | None,
    since: str | None,
    until: str | None,
) -> Period:
    """Returns one period for all the clusters. With no flag it is the report's: the last full month.

    An end that is left out is the history's start, or now. One that is given stays as it is.
    """
    latest = max(histories, key=lambda each: each.last_reading or ALWAYS.since)

    def default(history: ClusterHistory) -> tuple[Period, Period]:
        scope = choose_scope(history.connection, settings, history.cluster, None, zone, (None, None))
        return Period(scope.since, scope.until), Period(scope.first, scope.last)

    if month is not None:
        if since is not None or until is not None:
            raise SettingsError("give either --month, or --from and --to")
        period = Period(*parse_month(month, zone))
        if period.since > latest.now:
            raise SettingsError(f"the month {month} is in the future")
        return period
    start, end = read_ends(latest, zone, since, until)
    if start:
        return Period(start, end or latest.now)
    defaults = [default(each) for each in histories]
    if end is None:
        # A cluster that was added a few days ago must not shorten the others' month.
        months = [month for month, _ in defaults]
        return max(months, key=lambda each: (each.until - each.since >= _SHORTEST_MONTH, each.until))
    first = min(whole.since for _, whole in defaults)
    if first >= end:
        raise SettingsError(f"nothing is stored before {latest.format_time(first)}: give a later --to")
    return Period(first, end)
