"""Parses times as people type them, and formats them as monster prints them."""

import calendar
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from monster.errors import SettingsError
from monster.suggestions import did_you_mean

# Stands for the last stored poll.
LAST = "last"
_EXAMPLES = "2027-01-02 03:12, 2027-01-02, 2027-01, 03:12, yesterday, 3h ago or epoch seconds"
# No time is this long, and the patterns below are slow on long text.
_TOO_LONG = 80
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86_400),
}
_MONTHS = {
    **dict.fromkeys(("mo", "month", "months"), 1),
    **dict.fromkeys(("q", "quarter", "quarters"), 3),
    **dict.fromkeys(("y", "year", "years"), 12),
}
# As in Grafana, M is a month and m a minute. The case of no other letter matters.
_CAPITAL_M = re.compile(r"(?<=\d)\s*M(?=ago|[^A-Za-z]|$)")
_DAYS_BACK = {"today": 0, "yesterday": 1}
_AMOUNT = r"(\d+(?:\.\d+)?) ?([a-z]+) ?"
# "now-3hours" is how sacct takes it.
_AGO = re.compile(rf"(?:now ?- ?|-)?((?:{_AMOUNT})+?)(?:ago)?")
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_WRITTEN = re.compile(
    rf"(?P<day>today|yesterday|\d{{4}}[-/]\d\d?[-/]\d\d?|\d{{8}}|\d{{4}}(?:-\d\d?)?$)?[ t]?"
    rf"(?:(?P<clock>{_CLOCK}|(?<=t)\d\d(?:\d\d){{0,2}}))? ?"
    r"(?P<zone>(?<=[\d ])[+-]\d\d(?::?\d\d)?|[a-z]{1,5})?"
)


def parse_zone(name: str | None) -> ZoneInfo:
    """Returns the zone of that name, or for None this machine's."""
    if name is None:
        import tzlocal

        try:
            return tzlocal.get_localzone()
        except (LookupError, ValueError, OSError):
            raise SettingsError("the local time zone has no name: set TZ to one like Europe/Paris") from None
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        known = sorted(available_timezones())
        # Only a zone's own name or its city counts, since a zone of a similar name has another time.
        matches = [each for each in known if name.lower() in (each.lower(), each.lower().rpartition("/")[2])]
        hint = did_you_mean(matches[:1], otherwise="give one like Europe/Paris or UTC")
        raise SettingsError(f"there is no time zone {name!r}{hint}") from None


def parse_time(text: str, zone: tzinfo | None = None, now: datetime | None = None) -> datetime:
    """Parses a time into `zone`, by default the local one. A day, month or year stands for its start."""
    zone = zone or parse_zone(None)
    now = (now or datetime.now(UTC)).astimezone(zone)
    words = " ".join(_CAPITAL_M.sub("mo", text).lower().split())
    if _CAPITAL_M.search(text) and re.search(r"\d ?[dh][a-z]* ?[\d.]+mo", words):
        raise SettingsError(f"{text!r} could end in minutes or months: write m for minutes, or months first")
    if re.match(r"\d\d?[/.-]\d\d?[/.-]\d", words):
        raise SettingsError(f"{text!r} could be day or month first: write the date as YYYY-MM-DD")
    try:
        found = _read(words, zone, now) if len(words) < _TOO_LONG else None
        if found and found.year >= 1970:
            return found.astimezone(zone)
    except (ValueError, OverflowError):
        pass
    raise SettingsError(f"{text!r} is not a time: write it like {_EXAMPLES}")


def _read(words: str, zone: tzinfo, now: datetime) -> datetime | None:
    """Reads lower-case words as now, epoch seconds, a time ago or a date. Returns None for anything else."""
    if words == "now":
        return now
    if re.fullmatch(r"@\d{1,11}|\d{9,10}(\.\d+)?", words):
        return datetime.fromtimestamp(float(words.lstrip("@")), UTC)
    if ago := _AGO.fullmatch(words):
        amounts = re.findall(_AMOUNT, ago[1].removesuffix("ago"))
        if amounts and all(unit in _SECONDS or unit in _MONTHS for _, unit in amounts):
            months = sum(float(count) * _MONTHS.get(unit, 0) for count, unit in amounts)
            seconds = sum(float(count) * _SECONDS.get(unit, 0) for count, unit in amounts)
            # In UTC, since a zone's own arithmetic ignores a change of its clocks.
            return _months_before(now, months).astimezone(UTC) - timedelta(seconds=seconds)
    written = _WRITTEN.fullmatch(words)
    if written and (written["day"] or written["clock"]):
        return _read_written(written["day"], written["clock"], written["zone"], zone, now)
    return None


def _months_before(now: datetime, months: float) -> datetime:
    """Returns the same day and time of an earlier month, or its last day.

    A part of a month is a part of 30 days.
    """
    if not months:
        return now
    whole, part = divmod(months, 1)
    year, month = divmod(now.year * 12 + now.month - 1 - int(whole), 12)
    day = min(now.day, calendar.monthrange(year, month + 1)[1])
    return now.replace(year=year, month=month + 1, day=day) - timedelta(days=30 * part)


def _read_day(day: str | None, time_of_day: time, now: datetime) -> date:
    if day is None:
        # A bare time of day is the last time that the clock showed it.
        day = "yesterday" if time_of_day > now.time() else "today"
    if day in _DAYS_BACK:
        return now.date() - timedelta(days=_DAYS_BACK[day])
    if re.fullmatch(r"\d{8}", day):
        return date.fromisoformat(day)
    numbers = [int(each) for each in re.split("[-/]", day)]
    # A month or a day that is left out is the first.
    year, month, day_of_month = [*numbers, 1, 1][:3]
    return date(year, month, day_of_month)


def _read_written(
    day: str | None, clock: str | None, label: str | None, zone: tzinfo, now: datetime
) -> datetime:
    """Reads a date, a time of day or both. `label` is UTC, an offset, or an abbreviation of `zone`."""
    # ISO wants two digits for the hour.
    time_of_day = time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", clock or "00:00"))
    if label in ("z", "utc", "gmt"):
        zone, label = UTC, None
    elif label and label[0] in "+-":
        if not clock:
            raise ValueError(label)
        zone, label = time.fromisoformat(f"00:00{label}").tzinfo or UTC, None
    first = datetime.combine(_read_day(day, time_of_day, now.astimezone(zone)), time_of_day, zone)
    # Where the clocks change, one time of day has two readings.
    second = first.replace(fold=1)
    if label:
        for reading in (first, second):
            if (reading.tzname() or "").lower() == label:
                return reading
        raise ValueError(label)
    if clock and first.utcoffset() != second.utcoffset():
        raise SettingsError(
            f"the clocks of {zone} changed at {first:%Y-%m-%d %H:%M}: add {first:%z} or {second:%z} to it"
        )
    return first.astimezone(UTC)


def parse_month(text: str, zone: tzinfo) -> tuple[datetime, datetime]:
    """Parses 2026-12, `last` or `this` into the start of that month in `zone`, and that of the next."""
    words, now = text.strip().lower(), datetime.now(zone)
    if words in ("last", "this"):
        months = now.year * 12 + now.month - 1 - (words == "last")
    elif found := re.fullmatch(r"(19[7-9]\d|[2-8]\d{3})[-/](0?[1-9]|1[0-2])", words):
        months = int(found[1]) * 12 + int(found[2]) - 1
    else:
        raise SettingsError(f"{text!r} is not a month: give one like 2026-12, or last or this")
    start, end = (datetime(each // 12, each % 12 + 1, 1, tzinfo=zone) for each in (months, months + 1))
    return start.astimezone(UTC), end.astimezone(UTC)


def format_time(moment: datetime, zone: tzinfo) -> str:
    """Formats a time with its zone, in a form that `parse_time` takes back."""
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"


def format_duration(seconds: float) -> str:
    """Formats a duration in its two largest units, such as 3h12m."""
    minutes, second = divmod(max(round(seconds), 0), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d{hour:02}h"
    if hours:
        return f"{hour}h{minute:02}m"
    return f"{minute}m{second:02}s" if minutes else f"{second}s"
