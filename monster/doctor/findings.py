"""What a check gives, and what the checks share."""

from datetime import timedelta
from typing import Literal, NamedTuple

MAX_SKEW_SECONDS = 5


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    cluster: str | None = None


def check_clock(whose: str, theirs: float, earliest: float, latest: float) -> Finding:
    skew = theirs - min(max(theirs, earliest), latest)
    if abs(skew) <= MAX_SKEW_SECONDS:
        return Finding("clock", "ok", f"It agrees with {whose}'s.")
    side = "ahead of" if skew > 0 else "behind"
    return Finding(
        "clock", "warning", f"{whose}'s is {span(abs(skew))} {side} this machine's. Run NTP on both."
    )


def span(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
