"""The period that --from and --to name."""

from datetime import datetime, tzinfo

from monster.cli.times import parse_time, show_time
from monster.errors import SettingsError


def parse_period(
    since: str | None, until: str | None, zone: tzinfo
) -> tuple[datetime | None, datetime | None]:
    start, end = (None if text is None else parse_time(text, zone) for text in (since, until))
    if start and end and start.timestamp() >= end.timestamp():
        raise SettingsError(f"--to must be later than --from, which is {show_time(start, zone)}")
    return start, end
