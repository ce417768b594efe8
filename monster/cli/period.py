"""The period that --at, or --from and --to, name, and what the polls saw of it."""

from datetime import UTC, datetime, tzinfo

from monster.answers.history import ALWAYS, INSTANT, History, Period
from monster.cli.output import note
from monster.cli.times import LAST, parse_time, show_duration
from monster.errors import SettingsError


def read_ends(
    history: History, zone: tzinfo, since: str | None, until: str | None
) -> tuple[datetime | None, datetime | None]:
    """In UTC: a zone's own arithmetic cannot tell apart the two hours that autumn repeats."""

    def read(text: str) -> datetime:
        time = (history.last_poll or history.now) if text == LAST else parse_time(text, zone)
        return time.astimezone(UTC)

    start, end = (None if text is None else read(text) for text in (since, until))
    # "now" is read a little after the history was opened.
    history.now = max(history.now, datetime.now(UTC))
    if start and end and start >= end:
        raise SettingsError(f"--to must be later than --from, which is {history.show(start)}")
    if start and start > history.now:
        raise SettingsError(f"{history.show(start)} is in the future")
    return start, end


def read_period(
    history: History, zone: tzinfo, at: str | None, since: str | None, until: str | None
) -> Period | None:
    """An end that is not given is open."""
    if at is not None and (since is not None or until is not None):
        raise SettingsError("give either --at, or --from and --to")
    start, end = read_ends(history, zone, since if at is None else at, until)
    if at is not None and start:
        return Period.at(start)
    if not (start or end):
        return None
    return Period(start or ALWAYS.since, min(end or ALWAYS.until, history.now + INSTANT))


def introduce_period(history: History, period: Period | None) -> None:
    if period is None:
        when = ""
    elif period.is_moment:
        when = f" at {history.show(period.since)}"
    else:
        when = " until " if period.since == ALWAYS.since else f" from {history.show(period.since)} to "
        when += history.show(period.until)
    age = history.last_poll and show_duration((history.now - history.last_poll).total_seconds())
    note(f"{history.cluster}{when}, " + (f"last polled {age} ago" if age else "never polled"))
    if history.pruned_until and (period or ALWAYS).since < history.pruned_until:
        note(f"Retention has deleted the detail before {history.show(history.pruned_until)}.")


def note_gaps(history: History, period: Period) -> None:
    gaps = list(history.gaps(period).rows)
    if gaps and period.is_moment:
        note(f"That moment is in a gap: no poll saw it. {gaps[0]['error'] or ''}".rstrip())
    elif gaps:
        longest = max(gaps, key=lambda gap: gap["seconds"])
        total = show_duration(sum(gap["seconds"] for gap in gaps))
        start, end = history.show(longest["start_time"]), history.show(longest["end_time"])
        note(f"Gaps in the polls cover {total} of this period. The longest is from {start} to {end}.")
