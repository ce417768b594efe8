"""Gives the energy of a job's runs, and their power over time."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from monster.answers.history import ClusterHistory
from monster.answers.rows import ResultSet, Row
from monster.settings.energy import EnergySettings, Footprint

POWER_FIELDS = ("start_time", "end_time", "watts", "source")
_HOUR = 3600
# job_power takes these as they are.
_STEP_SECONDS = (10, 30, 60, 120, 300, 600, 900, 1800)
_MOST_STEPS = 60
# A run with more than this is read by the hour, since hours are stored.
_MOST_NODE_SECONDS = 2000 * _HOUR


def with_energy(history: ClusterHistory, runs: ResultSet, rates: EnergySettings) -> ResultSet:
    """Adds to each run its energy, and what that comes to at the rates."""
    fields, rows = history.query("energy_of_jobs", ids=list({run["job_id"] for run in runs.rows}))
    added = [field for field in fields if field not in runs.fields]
    by_run = {(row["job_id"], row["submit_time"]): row for row in rows}
    completed = []
    for run in runs.rows:
        energy = by_run.get((run["job_id"], run["submit_time"])) or dict.fromkeys(added)
        completed.append({**run, **energy, **rates.footprint(energy["kwh"])._asdict()})
    return ResultSet([*runs.fields, *added, *Footprint._fields], completed)


def power_steps(history: ClusterHistory, run: Row) -> Iterator[Row]:
    """Gives a run's mean power in each step from its start to its end. A step without readings has None."""
    if run["kwh"] is None:
        return
    start, end = run["start_time"], run["end_time"] or history.last_poll or history.now
    seconds = _step_seconds(history, run, (end - start).total_seconds())
    step = timedelta(seconds=seconds)
    rows = history.query("power_of_run", id=run["job_id"], submitted=run["submit_time"], step=step).rows
    by_start = {row["time"]: row for row in rows}
    while start < end:
        # Steps begin at round times, apart from the first.
        following = datetime.fromtimestamp(start.timestamp() // seconds * seconds, UTC) + step
        found = by_start.get(start, {})
        yield dict(
            zip(
                POWER_FIELDS,
                (start, min(following, end), found.get("watts"), found.get("source")),
                strict=True,
            )
        )
        start = following


def _step_seconds(history: ClusterHistory, run: Row, seconds: float) -> int:
    only_hours_kept = history.readings_from and run["start_time"] < history.readings_from
    if only_hours_kept or seconds * (run["node_count"] or 1) > _MOST_NODE_SECONDS:
        return _HOUR
    return next((step for step in _STEP_SECONDS if seconds <= step * _MOST_STEPS), _HOUR)
