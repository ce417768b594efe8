"""`monster job`: every run of a job, and what went on around it."""

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from monster.answers.history import ALWAYS, INSTANT, STORIES, History, Period
from monster.answers.job_list import select_runs
from monster.answers.rows import Row, Rows, natural
from monster.errors import MonsterError, SettingsError
from monster.sources.slurm.gres import parse_ranges

SECTIONS = ("runs", "waits", "allocations", "steps", "neighbours", "events", "peaks", "gaps")
_Key = tuple[int, datetime]
# The tasks of a pending array, as in 123_[4-9%2], stand for the whole array.
_JOB_ID = re.compile(r"(?P<id>[0-9]{1,18})(?:_(?P<task>[0-9]{1,18})|\+(?P<component>[0-9]{1,9})|_\[.*\])?")
# A node that killed a job is often drained, or found dead, only some minutes later.
AFTERMATH = timedelta(minutes=10)
_ROUTINE_STATES = frozenset({"IDLE", "MIXED", "ALLOCATED"})
_ROUTINE_FLAGS = frozenset({"COMPLETING", "PLANNED", "CLOUD", "DYNAMIC_NORM", "DYNAMIC_FUTURE"})
_EVENT_FIELDS = ("node", "state", "flags", "reason", "reason_user", "start_time", "end_time")
_PEAK_FIELDS = ("job", "run", "node", "peak_cpu_load", "peak_memory_used_mib")
_NO_TIME = Period(ALWAYS.since, ALWAYS.since)


def parse_job_id(text: str) -> Row:
    if not (match := _JOB_ID.fullmatch(text.strip())):
        raise SettingsError(f"{text!r} is not a job id: write it like 123, 123_4 or 123+1")
    return {name: None if digits is None else int(digits) for name, digits in match.groupdict().items()}


def find_runs(history: History, text: str) -> Rows:
    """An array's or a heterogeneous job's own id gives all of its parts. `run` counts each part's runs."""
    wanted = parse_job_id(text)
    fields, runs = history.run(select_runs(STORIES["with_id"]), ALWAYS, wanted)
    if (task := wanted["task"]) is not None:
        runs = [run for run in runs if run["array_task_id"] == task or _includes(run["array_tasks"], task)]
    if not runs:
        raise MonsterError(
            f"no job {text} of {history.cluster} is stored. "
            "If no poll saw it, load it with 'monster backfill' or 'monster import'."
        )
    counts: defaultdict[str, int] = defaultdict(int)
    for run in runs:
        counts[run["job"]] += 1
        run["run"] = counts[run["job"]]
    return Rows([fields[0], "run", *fields[1:]], runs)


def job_story(history: History, found: Rows, sections: Sequence[str]) -> dict[str, Rows]:
    story = _Story(history, found)
    return {section: getattr(story, section)() for section in sections}


class _Story:
    """A method for each section."""

    def __init__(self, history: History, found: Rows) -> None:
        self._history, self._found = history, found
        self._runs = {_key(run): run for run in found.rows}

    def runs(self) -> Rows:
        return self._found

    def waits(self) -> Rows:
        return self._of_runs("waits")

    def allocations(self) -> Rows:
        return self._shares

    def steps(self) -> Rows:
        return self._of_runs("steps")

    def neighbours(self) -> Rows:
        fields, rows = self._meanwhile("holders")
        return Rows(fields, [row for row in rows if _key(row) not in self._runs])

    def events(self) -> Rows:
        """Boots, and whatever is more than jobs coming and going."""
        rows = [row for row in self._meanwhile("states", AFTERMATH).rows if not _is_routine(row)]
        for boot in self._meanwhile("boots", AFTERMATH).rows:
            rows.append(dict.fromkeys(_EVENT_FIELDS) | boot | {"state": "BOOTED", "flags": []})
        return Rows(_EVENT_FIELDS, sorted(rows, key=lambda row: row["start_time"]))

    def peaks(self) -> Rows:
        # A run holds all its nodes for the same time, unless it was resized.
        together = defaultdict(list)
        for node, spans in self._held.items():
            for key, span in spans.items():
                together[key, span].append(node)
        rows = [
            row | self._which(key)
            for (key, span), nodes in together.items()
            for row in sorted(
                self._history.rows("peaks", span, nodes=nodes), key=lambda r: natural(r["node"])
            )
        ]
        return Rows(_PEAK_FIELDS, rows)

    def gaps(self) -> Rows:
        lives = _merged(self._span(run["submit_time"], [run]) for run in self._runs.values())
        gaps = self._history.gaps(_hull(lives))
        return gaps._replace(rows=[gap for gap in gaps.rows if _overlaps(lives, gap)])

    @functools.cached_property
    def _shares(self) -> Rows:
        return self._of_runs("shares")

    @functools.cached_property
    def _held(self) -> dict[str, dict[_Key, Period]]:
        """When each run held each node."""
        shares: defaultdict[str, defaultdict[_Key, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for share in self._shares.rows:
            # Accounting may name no nodes.
            if share["node"]:
                shares[share["node"]][_key(share)].append(share)
        return {
            node: {key: self._span(own[0]["start_time"], own) for key, own in by_run.items()}
            for node, by_run in shares.items()
        }

    def _span(self, since: datetime, intervals: list[Row]) -> Period:
        ends = (each["end_time"] or self._history.now for each in intervals)
        return Period(since, max(since + INSTANT, *ends))

    def _meanwhile(self, statement: str, longer: timedelta = timedelta()) -> Rows:
        """The intervals on the job's nodes that overlap its time there."""
        spans = {
            node: _merged(Period(since, until + longer) for since, until in by_run.values())
            for node, by_run in self._held.items()
        }
        whole = _hull([span for own in spans.values() for span in own] or [_NO_TIME])
        fields, rows = self._history.fetch(statement, whole, nodes=list(spans))
        return Rows(fields, [row for row in rows if _overlaps(spans[row["node"]], row)])

    def _of_runs(self, statement: str) -> Rows:
        fields, rows = self._history.fetch(statement, ids=list({job_id for job_id, _ in self._runs}))
        own = [row | self._which(_key(row)) for row in rows if _key(row) in self._runs]
        return Rows(["job", "run", *fields], own)

    def _which(self, key: _Key) -> Row:
        return {name: self._runs[key][name] for name in ("job", "run")}


def _key(row: Row) -> _Key:
    return row["job_id"], row["submit_time"]


def _merged(periods: Iterable[Period]) -> list[Period]:
    """In order, and with none overlapping."""
    merged: list[Period] = []
    for each in sorted(periods):
        if merged and each.since <= merged[-1].until:
            merged[-1] = Period(merged[-1].since, max(merged[-1].until, each.until))
        else:
            merged.append(each)
    return merged


def _hull(periods: Sequence[Period]) -> Period:
    return Period(min(each.since for each in periods), max(each.until for each in periods))


def _overlaps(merged: Sequence[Period], row: Row) -> bool:
    first = bisect.bisect_right(merged, row["start_time"], key=lambda each: each.until)
    return first < len(merged) and merged[first].overlaps(row["start_time"], row["end_time"])


def _is_routine(row: Row) -> bool:
    return not row["reason"] and row["state"] in _ROUTINE_STATES and _ROUTINE_FLAGS.issuperset(row["flags"])


def _includes(tasks: str | None, task: int) -> bool:
    # Slurm may cut a long list short, in the middle of a number.
    whole = re.sub(r"%.*|[^,]*\.\.\.$", "", tasks or "").strip("[]")
    return any(task in each for each in parse_ranges(whole))
