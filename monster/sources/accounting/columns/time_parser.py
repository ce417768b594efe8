"""Reads sacct's times, which name no zone, as epoch seconds."""

import functools
import re
from datetime import datetime, tzinfo
from itertools import pairwise, product

from monster.sources.accounting.columns.cells import BLANK, SECONDS_INTO_HOUR, cached
from monster.sources.accounting.job_rows import LAST_TIME, JobRow, StepRow
from monster.sources.slurm.sentinels import SENTINELS_32

_ISO = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?: ?(?:Z|[+-]\d\d(?::?\d\d)?))?", re.ASCII
)
_HOUR = 3600
# A job that waited no longer than this started at once.
_AT_ONCE_SECONDS = 5
# A step may begin a moment before its job.
_STEP_LEAD_SECONDS = 60


class TimeParser:
    """Reads the times of one zone. `read` gives 0 for no time.

    When the clocks go back, a local time occurs twice. `read` then gives the first of the two, negated, and
    `resolve_job` or `resolve_step` chooses between them once the whole row is known.
    """

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._start_of_hour = functools.lru_cache(2**14)(self._plain_hour)
        self._read_slowly = cached(self._any_time)
        self.read = functools.lru_cache(64)(self._read)

    def _read(self, text: str) -> int:
        # The usual spelling is "2025-11-02T10" and ":00:00", and both parts can be looked up.
        into = SECONDS_INTO_HOUR.get(text[13:])
        if into is not None and (hour := self._start_of_hour(text[:13])):
            return hour + into
        return self._read_slowly(text)

    def _plain_hour(self, hour: str) -> int:
        """Gives the time when this hour starts, or 0 if the clocks change in it."""
        try:
            first, last = self._any_time(f"{hour}:00:00"), self._any_time(f"{hour}:59:59")
        except ValueError:
            return 0
        return first if first > 0 and last - first == _HOUR - 1 else 0

    def _any_time(self, text: str) -> int:
        if text in BLANK:
            return 0
        if re.fullmatch("0|[0-9]{9,11}", text):
            return 0 if int(text) in SENTINELS_32 else int(text)
        try:
            if not _ISO.fullmatch(text):
                raise ValueError
            written = datetime.fromisoformat(text.replace("/", "-"))
            local = written.replace(tzinfo=written.tzinfo or self._zone)
            first, second = int(local.timestamp()), int(local.replace(fold=1).timestamp())
        except (ValueError, OverflowError):
            raise ValueError("is not a time such as 2025-11-02T10:00:00, or epoch seconds") from None
        if first > second:
            raise ValueError(f"does not exist in {self._zone}, where clocks skip it: check --timezone")
        if not 0 < first < LAST_TIME or first in SENTINELS_32:
            return 0
        return first if first == second else -first

    def resolve_job(self, row: JobRow, last_submit: int) -> None:
        """Takes the reading that fits the order of events, Elapsed, and sacct's order, which is by Submit."""
        length = None if row.elapsed is None else row.elapsed + (row.suspended or 0)
        # Only a row close before this one says which side of the change the file has reached.
        follows = 0 <= abs(row.submit) + _HOUR - last_submit < 2 * _HOUR

        def contradictions(times: tuple[int, ...]) -> tuple[int, int, bool]:
            submit, _, start, end = times
            return _disorder(times), _mismatch(start, end, length), follows and submit < last_submit

        def unlikelihood(times: tuple[int, ...]) -> tuple[int, ...]:
            submit, _, start, _ = times
            wait = _wait(submit, start)
            return wait > _AT_ONCE_SECONDS, submit if follows else wait, *times

        readings = self._readings(row.submit, row.eligible, row.start, row.end)
        least = min(map(contradictions, readings))
        fitting = [times for times in readings if contradictions(times) == least]
        row.submit, row.eligible, row.start, row.end = min(fitting, key=unlikelihood)
        row.estimated = len({(submit, start, end) for submit, _, start, end in fitting}) > 1
        row.start_estimated = len({_wait(submit, start) for submit, _, start, _ in fitting}) > 1

    def resolve_step(self, step: StepRow, job: JobRow) -> None:
        """Takes the reading that fits Elapsed and the start of the step's job."""
        earliest = job.start - _STEP_LEAD_SECONDS if job.start else 0

        def contradictions(times: tuple[int, ...]) -> tuple[int, int]:
            start, end = times
            return _mismatch(start, end, step.elapsed), _disorder((earliest, start, end))

        step.start, step.end = min(self._readings(step.start, step.end), key=contradictions)

    def _readings(self, *times: int) -> list[tuple[int, ...]]:
        """Gives every combination of what these times can mean."""
        meanings = [(time,) if time >= 0 else (-time, self._second_occurrence(-time)) for time in times]
        return list(product(*meanings))

    def _second_occurrence(self, first: int) -> int:
        return int(datetime.fromtimestamp(first, self._zone).replace(fold=1).timestamp())


def _wait(submit: int, start: int) -> int:
    return start - submit if start else 0


def _disorder(times: tuple[int, ...]) -> int:
    """Counts the known times that are later than the next."""
    return sum(1 for earlier, later in pairwise(filter(None, times)) if earlier > later)


def _mismatch(start: int, end: int, length: int | None) -> int:
    """Gives how far Elapsed is from end less start: in quarters of an hour, since it is not always exact."""
    return abs(end - start - length) // 900 if start and end and length is not None else 0
