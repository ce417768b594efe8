"""Refuses times that cannot be true, since one such row would outweigh years of real use."""

import time
from datetime import UTC, datetime

from monster.sources.accounting.job_rows import LAST_TIME

# Two time zones differ by up to 26 hours, and this machine's clock may be behind as well.
FILE_LEAD_SECONDS = 2 * 86_400
# A run is missing from the history while its record is refused, so only a clock that is far out may do that.
REPLY_LEAD_SECONDS = 30 * 86_400
# A change of the clocks that the given zone does not have moves Start or End by an hour.
_MISMATCH_SECONDS = 1800


def latest_time(lead_seconds: int) -> int:
    """Gives the last time that is not taken to be in the future."""
    return int(time.time()) + lead_seconds


def check_past(latest: int, submit: int, start: int, end: int) -> None:
    """Raises ValueError for a time after `latest`."""
    if submit > latest or start > latest or end > latest:
        raise ValueError(describe_future_time(latest, submit, start, end))


def describe_future_time(latest: int, submit: int, start: int, end: int) -> str:
    """Says which of these times is after `latest`."""
    times = {"submit time": submit, "start": start, "end": end}
    name, late = next((name, each) for name, each in times.items() if each > latest)
    day = datetime.fromtimestamp(min(late, LAST_TIME), UTC).date()
    return f"its {name}, on {day}, is in the future: mend it, or this machine's clock"


def check_elapsed(length: int, elapsed: int, suspended: int | None) -> None:
    """Raises ValueError unless Elapsed is `length`, from Start to End, less a suspension."""
    excess = elapsed - max(length - (suspended or 0), 0)
    if excess > _MISMATCH_SECONDS or (suspended is not None and -excess > _MISMATCH_SECONDS):
        raise ValueError(
            f"its Start and End are {length:,} seconds apart, but Elapsed says {elapsed:,}: "
            "mend it, or check --timezone"
        )
