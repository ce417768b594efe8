from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monster.cli.times import format_time, parse_time, parse_zone
from monster.errors import SettingsError

PARIS = ZoneInfo("Europe/Paris")
# The clocks there went forward at 01:00 UTC.
NOW = datetime(2027, 3, 28, 2, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2027-01-02 03:12", "2027-01-02 02:12"),
        ("2027-01-02T03:12:05Z", "2027-01-02 03:12:05"),
        ("2027-01-02T03:12+05:30", "2027-01-01 21:42"),
        ("20270102T031200Z", "2027-01-02 03:12"),
        ("2027-01", "2026-12-31 23:00"),
        ("2027-07-01", "2027-06-30 22:00"),
        ("2026-10-25 02:30 CET", "2026-10-25 01:30"),
        ("Yesterday", "2027-03-26 23:00"),
        ("yesterday 3:12", "2027-03-27 02:12"),
        ("23:00", "2027-03-27 22:00"),
        ("3h ago", "2027-03-27 23:00"),
        ("1 hour 30 min ago", "2027-03-28 00:30"),
        ("now-2days", "2027-03-26 02:00"),
        ("6m", "2027-03-28 01:54"),
        ("now-6MIN", "2027-03-28 01:54"),
        ("1800000000", "2027-01-15 08:00"),
    ],
)
def test_times_as_people_type_them(text, utc):
    assert parse_time(text, PARIS, NOW).astimezone(UTC) == datetime.fromisoformat(utc + "Z")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("01/02/2027", "day or month first"),
        ("2026-10-25 02:30", r"add \+0200 or \+0100"),
        ("2027-03-28 02:30", "clocks"),
        ("2027-02-30", "not a time"),
        ("2027-01-02 03:12 PST", "not a time"),
        ("99999999999y ago", "not a time"),
        ("1H30M", "minutes or months"),
        ("now-1M/M", "not a time"),
        ("123", "not a time"),
        ("", "not a time"),
    ],
)
def test_doubtful_times_are_refused(text, says):
    with pytest.raises(SettingsError, match=says):
        parse_time(text, PARIS, NOW)


@pytest.mark.parametrize(
    ("text", "local"),
    [
        ("6M", "2027-02-28 12:00"),
        ("now-6M", "2027-02-28 12:00"),
        ("6 M ago", "2027-02-28 12:00"),
        ("1M6m", "2027-07-31 11:54"),
        ("2 months ago", "2027-06-30 12:00"),
        ("now-1Q", "2027-05-31 12:00"),
        ("now-4y", "2023-08-31 12:00"),
        ("0.5y", "2027-02-28 12:00"),
        ("1.5mo", "2027-07-16 12:00"),
    ],
)
def test_months_and_years_are_the_calendars(text, local):
    now = datetime(2027, 8, 31, 12, tzinfo=PARIS)
    assert parse_time(text, PARIS, now) == datetime.fromisoformat(local).replace(tzinfo=PARIS)


@given(
    st.integers(10**9, 4 * 10**9), st.sampled_from(["Europe/Paris", "America/Sao_Paulo", "Asia/Kathmandu"])
)
def test_a_printed_time_can_be_typed_back(epoch, name):
    zone = parse_zone(name)
    assert parse_time(format_time(datetime.fromtimestamp(epoch, UTC), zone), zone).timestamp() == epoch


def test_an_unknown_zone_gets_a_near_match():
    with pytest.raises(SettingsError, match="did you mean Europe/Paris"):
        parse_zone("paris")
