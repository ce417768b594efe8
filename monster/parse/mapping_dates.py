"""Reads the dates of the mapping file, as people type them and as spreadsheets save them."""

import contextlib
import re
from collections.abc import Collection
from datetime import date

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
# Other years are placeholders, such as 1900, 1970 and 9999.
_YEARS = range(1990, 2100)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME = re.compile(r"(,? |t)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?$")
_NUMERIC = re.compile(r"(\d{1,4})([-/. ]) ?(\d\d?)\2 ?(\d{1,4})\.?", re.ASCII)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)", re.ASCII)
_PART = r"([a-z]{3,9}|\d{1,4})(?:st|nd|rd|th)?"
_WORDED = re.compile(rf"{_PART}(?: of |[-/., ]+){_PART}[-/., ]+(\d{{1,4}})", re.ASCII)
_LONGEST = 60


def read_dates(cells: Collection[str], heading: str) -> dict[str, list[date]]:
    """Gives the days that each of a column's cells may mean: none if it is no date, several if ambiguous.

    The order of day and month is settled by the heading, or by the cells that are written in the same way.
    """
    readings = {cell: _readings(cell) for cell in cells}
    stated = re.search(r"\b(d)d?\W(m)m?\W(y)y|\b(m)m?\W(d)d?\W(y)y", heading.lower())
    possible = {"".join(stated.groups(""))} if stated else {"dmy", "mdy", "ymd"}
    orders: dict[str, set[str]] = {}
    for style, days in readings.values():
        if days:
            orders[style] = orders.get(style, possible) & days.keys()
    return {
        cell: sorted({days[order] for order in orders.get(style) or days}) if days else []
        for cell, (style, days) in readings.items()
    }


def _readings(cell: str) -> tuple[str, dict[str, date]]:
    """Gives the way in which a cell is written, and the day that it means in each order of its parts."""
    if len(cell) > _LONGEST:
        return "", {}
    text = _TIME.sub("", _WEEKDAY.sub("", " ".join(cell.lower().lstrip("'").split())))
    if match := _COMPACT.fullmatch(text):
        return "ymd", _days(match.groups(), ["ymd"])
    if match := _NUMERIC.fullmatch(text):
        parts, separator = match.group(1, 3, 4), match[2]
        if len(parts[0]) == 4:
            return "ymd", _days(parts, ["ymd"])
        # 24-03-15 may be ISO's order with a short year.
        return separator, _days(parts, ["dmy", "mdy", "ymd"] if separator == "-" else ["dmy", "mdy"])
    if (match := _WORDED.fullmatch(text)) and match[1].isalpha() != match[2].isalpha():
        order = "mdy" if match[1].isalpha() else "ymd" if len(match[1]) == 4 else "dmy"
        return order, _days(match.groups(), [order])
    return "", {}


def _days(parts: tuple[str, ...], orders: list[str]) -> dict[str, date]:
    days = {}
    for order in orders:
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(month))
        with contextlib.suppress(ValueError):
            if len(year) == 2:
                year = ("20" if year < "69" else "19") + year
            if int(year) in _YEARS:
                days[order] = date(int(year), next(named, 0) or int(month), int(day))
    return days
