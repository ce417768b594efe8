"""Where a command's facts come from: slurmrestd, or the database."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from monster.cli.logs import log_to_stderr
from monster.cli.output import Output, note
from monster.cli.times import parse_time, show_duration
from monster.errors import DatabaseError, SettingsError
from monster.records import is_gap
from monster.settings import Settings
from monster.slurm.hostlists import fold
from monster.status.moment import Moment

# The live commands do not load the database's driver, nor the stored ones the HTTP client.
if TYPE_CHECKING:
    from monster.status.history import History, Period

LAST = "last"


@contextlib.contextmanager
def open_history(settings: Settings, output: Output) -> Iterator["History"]:
    from monster.status.history import History
    from monster.store.database import open_database
    from monster.store.query import choose_cluster, reading

    log_to_stderr(errors_only=True)
    with open_database(settings, create=False) as database, reading(database) as connection:
        try:
            yield History(connection, choose_cluster(connection, settings.cluster), output.show)
        except UnicodeEncodeError as error:
            raise SettingsError(
                f"{error.object!a} is not valid text: check the terminal's encoding"
            ) from None


def is_live(settings: Settings, at: str | None) -> bool:
    configured = [each.name for each in settings.clusters]
    in_settings = settings.cluster in (None, *configured) if configured else settings.slurm.url
    return at in (None, "now") and bool(in_settings)


def read_moment(settings: Settings, at: str | None, output: Output, *, jobs: bool) -> Moment:
    """Live if a Slurm URL is set and no time is given, and else from the database."""
    if not is_live(settings, at):
        try:
            with open_history(settings, output) as history:
                return stored_moment(history, settings, at, output)
        except DatabaseError as error:
            raise DatabaseError(f"{error}{'' if at else ' To ask Slurm itself, give --slurm-url.'}") from None
    from monster.status.live import live_moment

    first, *others = clusters = settings.each_cluster()
    if others:
        names = ", ".join(str(each.cluster) for each in clusters)
        raise SettingsError(f"the settings have several clusters: give --cluster with one of {names}")
    log_to_stderr(errors_only=True)
    moment = live_moment(first, jobs=jobs)
    _introduce(moment, output, f"live from {moment.snapshot.source}")
    return moment


def stored_moment(history: "History", settings: Settings, at: str | None, output: Output) -> Moment:
    own = next((each.capacity for each in settings.clusters if each.name == history.cluster), None)
    time = None if at in (None, LAST) else parse_time(str(at), output.zone)
    moment = history.moment(time, own or settings.capacity)
    age = (datetime.now(UTC) - moment.time).total_seconds()
    _introduce(moment, output, f"from the database, {show_duration(age)} old")
    if at is None and is_gap(age, moment.snapshot.interval_seconds):
        from monster.status.history import Period

        why = history.last_failure(Period(moment.time, history.now)) or "Is 'monster collect' running?"
        note(f"This is not the present: nothing has been observed since. {why}")
    if moment.is_patched:
        note(
            "This poll was stored late, into a gap: the states of single nodes are those from before the gap."
        )
    return moment


def note_reserved_cores(moment: Moment) -> None:
    if names := moment.busy_with_reserved_cores():
        note(f"All reserved cores of {fold(names)[:200]} count as unused. --exact reads the jobs to tell.")


def _introduce(moment: Moment, output: Output, source: str) -> None:
    snapshot = moment.snapshot
    note(f"{snapshot.cluster or 'The cluster'} at {output.show(moment.time)}, {source}")
    if snapshot.error:
        note(f"Part of this poll failed: {snapshot.error}")
    if moment.rejected:
        note(f"Records that could not be read, and are left out: {moment.rejected}")


def read_period(
    history: "History", output: Output, at: str | None, since: str | None, until: str | None
) -> "Period | None":
    """An end that is not given is open."""
    from monster.status.history import ALWAYS, INSTANT, Period

    def read(text: str) -> datetime:
        return (history.last_poll or history.now) if text == LAST else parse_time(text, output.zone)

    if at is not None:
        if since is not None or until is not None:
            raise SettingsError("give either --at, or --from and --to")
        period = Period.at(read(at))
    elif since is None and until is None:
        return None
    else:
        period = Period(
            ALWAYS.since if since is None else read(since), history.now if until is None else read(until)
        )
    # "now" is read a little after the history was opened.
    history.now = max(history.now, datetime.now(UTC))
    if period.since > history.now:
        raise SettingsError(f"{output.show(period.since)} is in the future")
    if period.since >= period.until:
        raise SettingsError(
            f"--from, {output.show(period.since)}, is not before --to, {output.show(period.until)}"
        )
    return period if period.is_moment else Period(period.since, min(period.until, history.now + INSTANT))


def introduce_period(history: "History", output: Output, period: "Period | None") -> None:
    from monster.status.history import ALWAYS

    if period is None:
        when = ""
    elif period.is_moment:
        when = f" at {output.show(period.since)}"
    else:
        when = " until " if period.since == ALWAYS.since else f" from {output.show(period.since)} to "
        when += output.show(period.until)
    age = history.last_poll and show_duration((history.now - history.last_poll).total_seconds())
    note(f"{history.cluster}{when}, " + (f"last polled {age} ago" if age else "never polled"))
    if history.pruned_until and (period or ALWAYS).since < history.pruned_until:
        note(f"Retention has deleted the detail before {output.show(history.pruned_until)}.")


def note_gaps(history: "History", output: Output, period: "Period") -> None:
    gaps = list(history.gaps(period).rows)
    if gaps and period.is_moment:
        note(f"That moment is in a gap: no poll saw it. {gaps[0]['error'] or ''}".rstrip())
    elif gaps:
        longest = max(gaps, key=lambda gap: gap["seconds"])
        note(
            f"Gaps in the polls cover {show_duration(sum(gap['seconds'] for gap in gaps))} of this period. "
            f"The longest is from {output.show(longest['start_time'])} to {output.show(longest['end_time'])}."
        )
