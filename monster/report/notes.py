"""The notes on what a report leaves out that belong to no single section."""

from collections.abc import Iterator

from msgspec import Struct

from monster.report.formatting import counted, day, listed
from monster.report.scope import SQL, Scope
from monster.report.section import Part, Report


class _LateRunsRow(Struct):
    runs: int


def _count_late_runs(scope: Scope, report: Report) -> int:
    """Counts the period's runs that were loaded after release 0.1 had pruned their hours.

    They are in no figure, unless they were known before.
    """
    if scope.sealed.upper is None:
        return 0
    since = max(scope.since, scope.sealed.lower or scope.since)
    until = min(scope.until, scope.sealed.upper)
    if since >= until:
        return 0
    (row,) = scope.rows(_LateRunsRow, SQL["late_runs"], since=since, until=until)
    return row.runs


RUNS_LOADED_LATE = Part("runs_loaded_late", _count_late_runs)


def note_unobserved_period(report: Report) -> Iterator[str]:
    if not report.header.observed_share:
        yield (
            "monster did not poll the cluster in this period, so this is from accounting and imports alone. "
            "That leaves out where the hours went, why jobs waited, and reliability."
        )


def note_pruned_detail(report: Report) -> Iterator[str]:
    header = report.header
    if header.detail_from is None:
        return
    date = day(header.detail_from)
    if lost := [name for section in report.sections for name in section.lost_to_retention(report)]:
        yield (
            f"Retention has deleted the single jobs and polls before {date}. "
            f"For that time, this leaves out {listed(lost)}."
        )
    edges = (header.previous_start_time, header.start_time, header.end_time)
    if any(header.is_pruned(edge) and edge.timestamp() % 3600 for edge in edges):
        yield (
            "Retention keeps only whole hours of UTC, "
            f"so a period's edges before {date} are moved back to the hour."
        )


def note_late_runs(report: Report) -> Iterator[str]:
    if runs := report[RUNS_LOADED_LATE]:
        yield (
            f"Accounting for {counted(runs, 'job')} was loaded after release 0.1 had "
            "pruned that time. The figures leave out those that were not known before."
        )


GENERAL_NOTES = (note_unobserved_period, note_pruned_detail, note_late_runs)
