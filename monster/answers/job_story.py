"""Answers `monster job`: every run of a job, and what went on around it."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from monster.answers.history import ClusterHistory
from monster.answers.job_energy import POWER_FIELDS, power_steps
from monster.answers.job_list import JobFilters, JobId, query_runs
from monster.answers.names import natural_key
from monster.answers.period import INSTANT, Period, enclosing_period, merge_periods, overlaps_any
from monster.answers.rows import ResultSet, Row
from monster.errors import MonsterError, SettingsError
from monster.sources.slurm.gres import parse_ranges

# A node that killed a job is often drained, or found dead, only some minutes later.
AFTERMATH = timedelta(minutes=10)
# A job id and a submit time identify a run.
_RunKey = tuple[int, datetime]
# The tasks of a pending array, as in 123_[4-9%2], stand for the whole array.
_JOB_ID = re.compile(r"(?P<id>[0-9]{1,18})(?:_(?P<task>[0-9]{1,18})|\+(?P<component>[0-9]{1,9})|_\[.*\])?")
_ROUTINE_STATES = frozenset({"IDLE", "MIXED", "ALLOCATED"})
_ROUTINE_FLAGS = frozenset({"COMPLETING", "PLANNED", "CLOUD", "DYNAMIC_NORM", "DYNAMIC_FUTURE"})
_EVENT_FIELDS = ("node", "state", "flags", "reason", "reason_user", "start_time", "end_time")
_PEAK_FIELDS = (
    *("job", "run", "node", "peak_cpu_load", "peak_memory_used_mib"),
    *("peak_inlet_celsius", "peak_cpu_celsius", "peak_gpu_celsius", "celsius_of_whole_hours"),
)


def parse_job_id(text: str) -> JobId:
    if not (match := _JOB_ID.fullmatch(text.strip())):
        raise SettingsError(f"{text!r} is not a job id: write it like 123, 123_4 or 123+1")
    return JobId(**{name: int(digits) for name, digits in match.groupdict().items() if digits})


def find_runs(history: ClusterHistory, text: str) -> ResultSet:
    """Returns the runs of the job whose id is in `text`.

    An array's or a heterogeneous job's own id gives all of its parts. `run` numbers each part's runs.
    """
    job_id = parse_job_id(text)
    fields, runs = query_runs(history, JobFilters(job_id=job_id))
    if job_id.task is not None:
        runs = [run for run in runs if _has_task(run, job_id.task)]
    if not runs:
        raise MonsterError(
            f"no job {text} of {history.cluster} is stored. "
            "If no poll saw it, load it with 'monster backfill' or 'monster import'."
        )
    counts: Counter[str] = Counter()
    numbered = []
    for run in runs:
        counts[run["job"]] += 1
        numbered.append({**run, "run": counts[run["job"]]})
    return ResultSet(["job", "run", *fields[1:]], numbered)


def job_story(history: ClusterHistory, runs: ResultSet, sections: Sequence[str]) -> dict[str, ResultSet]:
    """Returns the wanted sections about the runs that `find_runs` gave and `with_energy` completed."""
    story = _JobStory(history, runs)
    return {section: getattr(story, section)() for section in sections}


class _JobStory:
    """Has a method for each choice of `monster job --section`, by the same name."""

    def __init__(self, history: ClusterHistory, runs: ResultSet) -> None:
        self._history = history
        self._runs = runs
        self._runs_by_key = {_run_key(run): run for run in runs.rows}

    def runs(self) -> ResultSet:
        return self._runs

    def waits(self) -> ResultSet:
        return self._query_own("waits")

    def allocations(self) -> ResultSet:
        return self._allocations

    def steps(self) -> ResultSet:
        return self._query_own("steps")

    def neighbours(self) -> ResultSet:
        fields, rows = self._query_nodes("allocations_on_nodes")
        return ResultSet(fields, [row for row in rows if _run_key(row) not in self._runs_by_key])

    def events(self) -> ResultSet:
        """Returns the nodes' boots, and their states that are more than jobs coming and going."""
        rows = [row for row in self._query_nodes("node_states", AFTERMATH).rows if not _is_routine(row)]
        for boot in self._query_nodes("boots", AFTERMATH).rows:
            rows.append({**boot, "state": "BOOTED", "flags": [], "reason": None, "reason_user": None})
        return ResultSet(_EVENT_FIELDS, sorted(rows, key=lambda row: row["start_time"]))

    def peaks(self) -> ResultSet:
        # A run holds all its nodes for the same time, unless it was resized, so one query mostly does.
        held_together = defaultdict(list)
        for node, periods in self._periods_held.items():
            for key, period in periods.items():
                held_together[key, period].append(node)
        rows = []
        for (key, period), nodes in held_together.items():
            peaks: defaultdict[str, dict[str, Any]] = defaultdict(lambda: dict.fromkeys(_PEAK_FIELDS))
            for statement in ("peaks", "peak_temperatures") if self._history.last_bmc_poll else ("peaks",):
                for peak in self._history.query(statement, period, nodes=nodes).rows:
                    peaks[peak["node"]].update(peak)
            rows += [self._labelled(peaks[node], key) for node in sorted(peaks, key=natural_key)]
        return ResultSet(_PEAK_FIELDS, rows)

    def power(self) -> ResultSet:
        rows = [
            self._labelled(step, key)
            for key, run in self._runs_by_key.items()
            for step in power_steps(self._history, run)
        ]
        return ResultSet(["job", "run", *POWER_FIELDS], rows)

    def hardware(self) -> ResultSet:
        return self._query_own("hardware_events_of_jobs")

    def gaps(self) -> ResultSet:
        lifetimes = merge_periods(self._until_end(run["submit_time"], [run]) for run in self._runs.rows)
        fields, gaps = self._history.gaps(enclosing_period(lifetimes))
        return ResultSet(fields, [gap for gap in gaps if _overlaps(lifetimes, gap)])

    @functools.cached_property
    def _allocations(self) -> ResultSet:
        return self._query_own("allocations_of_jobs")

    @functools.cached_property
    def _periods_held(self) -> dict[str, dict[_RunKey, Period]]:
        """Gives, for each node, the period in which each run held it."""
        grouped: defaultdict[tuple[str, _RunKey], list[Row]] = defaultdict(list)
        for allocation in self._allocations.rows:
            # Accounting may name no nodes.
            if allocation["node"]:
                grouped[allocation["node"], _run_key(allocation)].append(allocation)
        periods: defaultdict[str, dict[_RunKey, Period]] = defaultdict(dict)
        for (node, key), allocations in grouped.items():
            periods[node][key] = self._until_end(allocations[0]["start_time"], allocations)
        return periods

    def _until_end(self, since: datetime, intervals: list[Row]) -> Period:
        """Returns the period from `since` until the last of the intervals ends, or until now."""
        ends = (each["end_time"] or self._history.now for each in intervals)
        return Period(since, max(since + INSTANT, *ends))

    def _query_nodes(self, statement: str, extension: timedelta = timedelta()) -> ResultSet:
        """Queries the intervals on the job's nodes that overlap its time there, or the `extension` after."""
        periods = {}
        for node, by_run in self._periods_held.items():
            periods[node] = merge_periods(
                Period(since, until + extension) for since, until in by_run.values()
            )
        whole = enclosing_period([period for of_node in periods.values() for period in of_node])
        fields, rows = self._history.query(statement, whole, nodes=list(periods))
        return ResultSet(fields, [row for row in rows if _overlaps(periods[row["node"]], row)])

    def _query_own(self, statement: str) -> ResultSet:
        """Queries rows by job id, and keeps those that belong to these runs."""
        fields, rows = self._history.query(statement, ids=list({job_id for job_id, _ in self._runs_by_key}))
        own = [self._labelled(row, _run_key(row)) for row in rows if _run_key(row) in self._runs_by_key]
        return ResultSet(["job", "run", *fields], own)

    def _labelled(self, row: Row, key: _RunKey) -> Row:
        run = self._runs_by_key[key]
        return {**row, "job": run["job"], "run": run["run"]}


def _run_key(row: Row) -> _RunKey:
    return row["job_id"], row["submit_time"]


def _overlaps(merged: Sequence[Period], row: Row) -> bool:
    return overlaps_any(merged, row["start_time"], row["end_time"])


def _is_routine(row: Row) -> bool:
    return not row["reason"] and row["state"] in _ROUTINE_STATES and _ROUTINE_FLAGS.issuperset(row["flags"])


def _has_task(run: Row, task: int) -> bool:
    """Tells whether a run is that array task, or stands for pending tasks that include it."""
    if run["array_task_id"] == task:
        return True
    # Slurm may cut a long list short, in the middle of a number.
    tasks = re.sub(r"%.*|[^,]*\.\.\.$", "", run["array_tasks"] or "").strip("[]")
    return any(task in each for each in parse_ranges(tasks))
