"""Reads the period that --at, or --from and --to, name, and says what the polls saw of it."""

from datetime import UTC, datetime, tzinfo

from monster.answers.history import ClusterHistory
from monster.answers.period import ALWAYS, INSTANT, Period
from monster.cli.output import note
from monster.cli.times import LAST, format_duration, parse_time
from monster.errors import SettingsError


def read_ends(
    history: ClusterHistory, zone: tzinfo, since: str | None, until: str | None
) -> tuple[datetime | None, datetime | None]:
    """Parses and checks --from and --to. An end that is not given is None.

    The times are in UTC, since a zone's own arithmetic cannot tell apart the two hours that autumn repeats.
    """

    def read(text: str) -> datetime:
        time = (
            (history.last_poll or history.last_bmc_poll or history.now)
            if text == LAST
            else parse_time(text, zone)
        )
        return time.astimezone(UTC)

    start, end = (None if text is None else read(text) for text in (since, until))
    # "now" is read a little after the history was opened.
    history.now = max(history.now, datetime.now(UTC))
    if start and end and start >= end:
        raise SettingsError(f"--to must be later than --from, which is {history.format_time(start)}")
    if start and start > history.now:
        raise SettingsError(f"{history.format_time(start)} is in the future")
    return start, end


def read_period(
    history: ClusterHistory, zone: tzinfo, at: str | None, since: str | None, until: str | None
) -> Period | None:
    """Returns the period that the flags name, or None if none is given. An end that is left out is open."""
    if at is not None and (since is not None or until is not None):
        raise SettingsError("give either --at, or --from and --to")
    start, end = read_ends(history, zone, since if at is None else at, until)
    if at is not None and start:
        return Period.at(start)
    if not (start or end):
        return None
    return Period(start or ALWAYS.since, min(end or ALWAYS.until, history.now + INSTANT))


def introduce_period(history: ClusterHistory, period: Period | None) -> None:
    """Notes the cluster, the period, the age of the last poll, and any detail that retention deleted."""
    note_period(history, period, history.last_poll or history.last_bmc_poll)
    if history.pruned_until and (period or ALWAYS).since < history.pruned_until:
        note(f"Retention has deleted the detail before {history.format_time(history.pruned_until)}.")


def note_period(history: ClusterHistory, period: Period | None, last_poll: datetime | None) -> None:
    if period is None:
        when = ""
    elif period.is_moment:
        when = f" at {history.format_time(period.since)}"
    else:
        end = history.format_time(period.until)
        if period.since == ALWAYS.since:
            when = f" until {end}"
        else:
            when = f" from {history.format_time(period.since)} to {end}"
    polled = "never polled"
    if last_poll:
        polled = f"last polled {format_duration((history.now - last_poll).total_seconds())} ago"
    note(f"{history.cluster}{when}, {polled}")


def note_gaps(history: ClusterHistory, period: Period, *, named: bool = False) -> None:
    """Notes the gaps in a period. With `named`, the note says whose they are."""
    gaps = history.gaps(period).rows
    whose = f"{history.cluster}: " if named else ""
    if gaps and period.is_moment:
        note(f"{whose}That moment is in a gap: no poll saw it. {gaps[0]['error'] or ''}".rstrip())
    elif gaps:
        longest = max(gaps, key=lambda gap: gap["seconds"])
        total = format_duration(sum(gap["seconds"] for gap in gaps))
        start, end = history.format_time(longest["start_time"]), history.format_time(longest["end_time"])
        longest_gap = f"The longest is from {start} to {end}."
        note(f"{whose}Gaps in the polls cover {total} of this period. {longest_gap}")


def note_missing_tree(history: ClusterHistory, accounts: list[str] | None) -> None:
    """Says so if -A cannot take in sub-accounts."""
    if accounts and "root" not in accounts and not history.query("all_accounts").rows:
        note(f"No account tree of {history.cluster} is stored, so -A takes in no sub-accounts.")
