"""Writes numbers, dates and the names of resources as every section of the report shows them."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from monster.settings.rates import decimals_of

UNKNOWN = "\N{EN DASH}"
RESOURCE_NAMES = {"cpu": "CPUs", "memory": "memory", "gpu": "GPUs"}
UNITS = {"cpu": "CPUs", "memory": "GiB", "gpu": "GPUs"}
HOUR_UNITS = {"cpu": "CPU-hours", "memory": "GiB-hours", "gpu": "GPU-hours"}
# Each unit of time, its seconds, and how many of it a duration must have to be shown in it.
_TIME_UNITS = (("days", 86_400, 2), ("h", 3600, 1), ("min", 60, 1))


def number(value: float | None) -> str:
    """Writes a number with one decimal if it is under ten and not whole, and never a little as 0."""
    if value is None:
        return UNKNOWN
    if 0 < abs(value) < 0.05:
        return "<0.1"
    return f"{value:,.0f}" if abs(value) >= 9.95 or value == int(value) else f"{value:.1f}"


def money(value: float | None, currency: str) -> str:
    return UNKNOWN if value is None else f"{value:,.{decimals_of(currency)}f} {currency}".rstrip()


def percent(share: float | None) -> str:
    """Writes a share in percent, but never 0% for a little, or 100% for nearly all."""
    if share is None:
        return UNKNOWN
    share = round(share, 9)
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    for unit, unit_seconds, least in _TIME_UNITS:
        if seconds >= least * unit_seconds:
            return f"{number(seconds / unit_seconds)}\N{NO-BREAK SPACE}{unit}"
    return f"{seconds:.0f}\N{NO-BREAK SPACE}s"


def counted(count: int, noun: str) -> str:
    """Writes "1 job" or "2 jobs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    """Writes "a, b and c"."""
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def listed_briefly(names: Sequence[str]) -> str:
    """Lists up to four names, and of a longer list writes "a, b, c and 5 more"."""
    return listed([*names[:3], f"{len(names) - 3} more"] if len(names) > 4 else names)


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def period(start: datetime, end: datetime) -> str:
    """Writes a period as a month or as days where it is whole ones, and else with its times."""
    if start.time() == end.time() == time():
        last = end - timedelta(days=1)
        if start.day == end.day == 1 and (start.year, start.month) == (last.year, last.month):
            return f"{start:%B %Y}"
        return day(start) if last == start else f"{day(start)} to {day(last)}"
    return f"{day(start)} {start:%H:%M} to {day(end)} {end:%H:%M}"


def resource_label(resource: str, gpu_model: str | None) -> str:
    """Names a resource at the start of a table's row."""
    if gpu_model:
        return f"{gpu_model} GPUs"
    return "Memory" if resource == "memory" else RESOURCE_NAMES[resource]
