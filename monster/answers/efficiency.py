"""Answers `monster efficiency`: who held the most that they did not use, and one user's worst jobs."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from monster.answers.advice import advise
from monster.answers.history import ClusterHistory
from monster.answers.period import ALWAYS, Period
from monster.answers.rows import ResultSet, Row, sum_known

# Each resource, and how the fields of its hours end.
HOURS = {"cpu": "cpu_hours", "memory": "memory_gib_hours", "gpu": "gpu_hours"}
# Similar jobs are sought this far to either side of the period.
SIMILAR_WITHIN = timedelta(days=30)
# What a worst job's row shows of its similar jobs.
_PEAKS = ("completed_runs", "peak_node_memory_mib", "peak_busy_cpus", "longest_seconds")
_ADVICE = (
    "suggested_cpus",
    "suggested_node_memory_mib",
    "suggested_time_limit_minutes",
    "suggestion",
    "reasons",
)


class WasteFilters(NamedTuple):
    """Says which runs count. A filter that is None passes all."""

    users: list[str] | None
    # With the accounts below them.
    accounts: list[str] | None
    partitions: list[str] | None
    qos: list[str] | None


def waste_by(history: ClusterHistory, period: Period, filters: WasteFilters, by: str) -> ResultSet:
    """Returns a row for each user or account, whose name is in the field that `by` names."""
    (_, *amounts), rows = history.query("waste", period, by=by, **filters._asdict())
    key = name_field(by)
    fields = [key, *amounts, *(f"{resource}_efficiency" for resource in HOURS)]
    return ResultSet(fields, [_with_efficiencies({key: row["name"], **row}) for row in rows])


def name_field(by: str) -> str:
    return "user_name" if by == "user" else by


def ranked(waste: ResultSet, resource: str) -> ResultSet:
    """Sorts from the most unused hours of a resource down. The other resources settle ties."""
    order = [f"unused_{HOURS[each]}" for each in (resource, *HOURS)]

    def place(row: Row) -> tuple[list[float], list[str]]:
        return [1 if row[key] is None else -row[key] for key in order], [
            str(row[key]) for key in waste.fields[:2]
        ]

    return ResultSet(waste.fields, sorted(waste.rows, key=place))


def add_up(rows: Sequence[Row], fields: Sequence[str]) -> Row:
    """Adds up rows of `waste_by`, but for their names."""
    return _with_efficiencies(
        {key: sum_known(rows, key) for key in fields if key.endswith(("hours", "runs"))}
    )


def _with_efficiencies(row: Row) -> Row:
    shares = {}
    for resource, hours in HOURS.items():
        measured, unused = row[f"measured_{hours}"], row[f"unused_{hours}"]
        shares[f"{resource}_efficiency"] = max(1 - unused / measured, 0.0) if measured else None
    return {**row, **shares}


def worst_jobs(
    history: ClusterHistory, period: Period, filters: WasteFilters, user: str, sort: str | None, limit: int
) -> ResultSet:
    """Returns the worst run of each of a user's most wasteful kinds of job, with the advice for it."""
    fields, runs = history.query(
        "worst_kinds", period, user=user, sort=sort, limit=limit, **filters._asdict()
    )
    around = Period(period.since - SIMILAR_WITHIN, min(period.until, ALWAYS.until) + SIMILAR_WITHIN)
    kinds = [run["kind"] for run in runs]
    peaks = history.query("similar_jobs", around, user=user, kinds=kinds).rows if kinds else []
    similar = {row["kind"]: row for row in peaks}
    rows = []
    for run in runs:
        own = similar[run["kind"]]
        advice = advise(run, own)
        suggested = (*advice[:3], advice.options(), advice.reasons)
        rows.append(
            {**run, **{key: own[key] for key in _PEAKS}, **dict(zip(_ADVICE, suggested, strict=True))}
        )
    return ResultSet([*(field for field in fields if field != "kind"), *_PEAKS, *_ADVICE], rows)
