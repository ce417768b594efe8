"""Defines what a check gives, and the helpers that the checks share."""

from datetime import timedelta
from typing import Literal, NamedTuple

MAX_SKEW_SECONDS = 5


class Finding(NamedTuple):
    """One line of `monster doctor`. The detail of a warning or a failure ends with its fix."""

    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    cluster: str | None = None


def check_clock(whose: str, theirs: float, earliest: float, latest: float) -> Finding:
    """Compares another machine's time with ours. It was read between `earliest` and `latest`, by ours."""
    nearest = min(max(theirs, earliest), latest)
    skew = theirs - nearest
    if abs(skew) <= MAX_SKEW_SECONDS:
        return Finding("clock", "ok", f"It agrees with {whose}'s.")
    side = "ahead of" if skew > 0 else "behind"
    return Finding(
        "clock", "warning", f"{whose}'s is {duration(abs(skew))} {side} this machine's. Run NTP on both."
    )


def duration(seconds: float) -> timedelta:
    """Rounds to whole seconds, so that the result prints as H:MM:SS."""
    return timedelta(seconds=round(seconds))
