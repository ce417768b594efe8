"""Takes a converter through its tables, in slices that each are one short transaction."""

from collections.abc import Callable, Mapping
from typing import Any

from monster.collect.conversion.converter import Converter, Tally, Target
from monster.sources.monster_db.catalogue import Period
from monster.store.conversion.progress import note_read
from monster.store.session import Session

_MINUTE = 60
_FIRST_SECONDS = 10 * _MINUTE
_MAX_SECONDS = 7 * 86_400
_MAX_GROWTH = 4


def unread(converter: Converter[Any], read_until: Mapping[str, int], until: int) -> Period | None:
    """Gives the period of the rows that are still to be read, or None without any."""
    periods = [
        period
        for table in converter.tables
        if (period := converter.extent(table, Period(read_until.get(table.name, 0), until)))
    ]
    if not periods:
        return None
    return Period(min(each.since for each in periods), max(each.until for each in periods))


def convert(
    session: Session, target: Target, converter: Converter[Any], whole: Period, reached: Callable[[int], None]
) -> Tally:
    """Converts a period, and calls `reached` with the end of each slice."""
    tally = Tally()
    names = [table.name for table in converter.tables]
    settled = min(whole.until, converter.old.now() - converter.settle_seconds)
    since, seconds = whole.since // _MINUTE * _MINUTE, _FIRST_SECONDS
    while since < whole.until:
        period = Period(since, since + seconds)
        read = converter.read(target, period)
        with session.transaction() as bulk:
            counted = converter.store(bulk, target, period, read)
            note_read(bulk, target.cluster_id, target.old_database, names, min(period.until, settled))
        tally += counted
        reached(min(period.until, whole.until))
        since = period.until
        if rows := counted.total():
            seconds = min(seconds * converter.slice_rows // rows, seconds * _MAX_GROWTH, _MAX_SECONDS)
            seconds = max(seconds // _MINUTE, 1) * _MINUTE
        elif rest := unread(converter, dict.fromkeys(names, since), whole.until):
            since = rest.since // _MINUTE * _MINUTE
        else:
            break
    with session.transaction() as bulk:
        converter.finish(bulk, target)
    return tally
