"""What the entries of an event log say, and in which order a BMC lists them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from monster.records.bmcs import digest
from monster.sources.bmc.fields import seconds
from monster.sources.bmc.payloads import LogEntry
from monster.sources.bmc.resources import leaf

HEALTHS = ("OK", "Warning", "Critical")
# Bytes by which an entry is remembered. Among 1,024 others, a new one is mistaken once in 10**11 times.
KEY_SIZE = 6
# A clock that nobody has set starts in 1970 or 2000, so no real time is before 2005.
_EARLIEST = 1104537600
_SLACK_SECONDS = 300


def entry_id(entry: LogEntry) -> str | None:
    return entry.id or leaf(entry.path or "") or None


def raw_time(entry: LogEntry) -> str | None:
    # Where there are both, Created may be when the BMC last started and rebuilt its log.
    return entry.event_timestamp or entry.created


def key_of(value: object) -> bytes:
    return digest(value).to_bytes(8, signed=True)[:KEY_SIZE]


def entry_key(entry: LogEntry) -> bytes:
    return key_of((entry_id(entry), raw_time(entry), entry.message))


def split_keys(packed: bytes) -> list[bytes]:
    return [packed[start : start + KEY_SIZE] for start in range(0, len(packed), KEY_SIZE)]


def has_content(entry: LogEntry) -> bool:
    """Tells an entry from a member that is only a link, or nothing."""
    return bool(entry.message or entry.message_id or (entry.id and raw_time(entry)))


def true_time(entry: LogEntry, offset: float | None, now: int, last_read: int | None) -> int | None:
    """Gives an entry's time by our clock, or None if it cannot be right."""
    if (raw := seconds(raw_time(entry))) is None:
        return None
    time = raw - (offset or 0)
    if raw < _EARLIEST:
        # An unset clock starts again with each boot, so its offset holds only for what has just appeared.
        if last_read is None or time < last_read - _SLACK_SECONDS:
            return None
    elif time < _EARLIEST:
        return None
    return round(time) if time <= now + _SLACK_SECONDS else None


def direction(entries: Sequence[LogEntry]) -> int:
    """Gives 1 for oldest first, -1 for newest first, and 0 if the ids and times disagree or do not tell."""
    ids = [entry_id(each) or "" for each in entries]
    by_id = _trend(int(each) for each in ids if each.isdecimal())
    by_time = _trend(time for each in entries if (time := seconds(raw_time(each))) is not None)
    return 0 if by_id * by_time < 0 else by_id or by_time


def ends_with_newest(entries: Sequence[LogEntry]) -> bool:
    """Is false for a log that overwrites in place, whose newest entry is somewhere in the middle."""
    times = [time for each in (*entries[:1], *entries[-1:]) if (time := seconds(raw_time(each))) is not None]
    return times == sorted(times)


def _trend(values: Iterable[float]) -> int:
    """Goes by most of the steps, as ids wrap and clocks jump."""
    votes = sum((after > before) - (after < before) for before, after in pairwise(values))
    return (votes > 1) - (votes < -1)
