"""Takes a converter through its tables, in slices that each are one short transaction."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from monster.collect.conversion.converter import Converter, ImportTarget, Tally
from monster.sources.monster_db.catalogue import EpochPeriod
from monster.store.conversion.progress import note_read
from monster.store.session import Session

_FIRST_SECONDS = 600
_MAX_SECONDS = 7 * 86_400
_MAX_GROWTH = 8
# To bound memory, the rows of a slice are counted first, unless it is this short and they come steadily.
_UNCHECKED_SECONDS = 3600
_PARTS = 32


def unread(converter: Converter[Any], read_until: Mapping[str, int], until: int) -> EpochPeriod | None:
    """Gives the period of the rows that are still to be read, or None without any."""
    periods = [
        period
        for table in converter.tables
        if (period := converter.extent(table, EpochPeriod(read_until.get(table.name, 0), until)))
    ]
    if not periods:
        return None
    return EpochPeriod(min(each.since for each in periods), max(each.until for each in periods))


def convert(
    session: Session,
    target: ImportTarget,
    converter: Converter[Any],
    whole: EpochPeriod,
    reached: Callable[[int], None],
) -> Tally:
    """Converts a period, and calls `reached` with the end of each slice.

    The old server reads each slice while the one before is stored.
    """
    tally = Tally()
    names = [table.name for table in converter.tables]
    settled = min(whole.until, converter.old.opened_time - converter.settle_seconds)
    seconds = _FIRST_SECONDS

    def read_from(since: int, seconds: int, *, skip: bool, is_steady: bool) -> tuple[EpochPeriod, Any] | None:
        """Reads the slice that begins at `since` or, with `skip`, at the next row."""
        rest: EpochPeriod | None = EpochPeriod(since, whole.until)
        if skip:
            rest = unread(converter, dict.fromkeys(names, since), whole.until)
        if rest is None or rest.since >= whole.until:
            return None
        step = converter.step_seconds
        since, last = rest.since // step * step, -(-whole.until // step) * step
        steps = min(max(seconds // step, 1), (last - since) // step)
        # While the rows come at an even rate, it is enough to see that the slice does not end in many more.
        parts, unchecked = (_PARTS, _UNCHECKED_SECONDS) if is_steady else (1, step)
        while steps * step > unchecked and converter.is_too_large(
            EpochPeriod(since, since + steps * step), parts
        ):
            steps, parts, unchecked = max(steps // 4, 1), 1, step
        period = EpochPeriod(since, since + steps * step)
        return period, converter.read(target, period)

    with ThreadPoolExecutor(1) as reader:
        reading = reader.submit(read_from, whole.since, seconds, skip=False, is_steady=False)
        was_empty = is_steady = False
        while found := reading.result():
            period, read = found
            reading = reader.submit(read_from, period.until, seconds, skip=was_empty, is_steady=is_steady)
            with session.transaction() as bulk:
                counted = converter.store(bulk, target, period, read)
                note_read(bulk, target.cluster_id, target.old_database, names, min(period.until, settled))
            converter.after_slice(session, target, period)
            reached(min(period.until, whole.until))
            tally += counted
            was_empty = not counted
            size = converter.size(counted)
            is_steady = 2 * size > converter.slice_rows
            if size:
                length = period.until - period.since
                seconds = min(length * converter.slice_rows // size, length * _MAX_GROWTH, _MAX_SECONDS)
    with session.transaction() as bulk:
        converter.finish(bulk, target)
    return tally
