"""sacct's times, which name no zone, as epoch seconds."""

import functools
import re
from datetime import datetime, tzinfo
from itertools import pairwise, product

from monster.sources.accounting.cells import BLANK, INTO_HOUR, remembered
from monster.sources.accounting.rows import LAST_TIME, JobRow, StepRow
from monster.sources.slurm.sentinels import SENTINELS_32

_ISO = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?: ?(?:Z|[+-]\d\d(?::?\d\d)?))?", re.ASCII
)
_HOUR = 3600
_AT_ONCE = 5


class Clock:
    """`read` gives 0 for no time. A time that occurs twice is the first one, negated, until it is settled."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._hour = functools.lru_cache(2**14)(self._plain_hour)
        self._exactly = remembered(self._any_time)
        self.read = functools.lru_cache(64)(self._read)

    def _read(self, text: str) -> int:
        if (into := INTO_HOUR.get(text[13:])) is not None and (hour := self._hour(text[:13])):
            return hour + into
        return self._exactly(text)

    def _plain_hour(self, hour: str) -> int:
        """When this hour starts, or 0 if the clocks change in it."""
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

    def settle_job(self, row: JobRow, last_submit: int) -> None:
        """Takes the reading that fits the order of events, Elapsed, and sacct's order, which is by Submit."""
        length = None if row.elapsed is None else row.elapsed + (row.suspended or 0)
        # Only a row close before this one says which side of the change the file has reached.
        follows = 0 <= abs(row.submit) + _HOUR - last_submit < 2 * _HOUR

        def misfit(times: tuple[int, ...]) -> tuple[int, int, bool]:
            return _disorder(times), _mismatch(times[2], times[3], length), follows and times[0] < last_submit

        def unlikelihood(times: tuple[int, ...]) -> tuple[int, ...]:
            wait = times[2] and times[2] - times[0]
            return wait > _AT_ONCE, times[0] if follows else wait, *times

        readings = self._readings(row.submit, row.eligible, row.start, row.end)
        least = min(map(misfit, readings))
        fitting = [times for times in readings if misfit(times) == least]
        row.submit, row.eligible, row.start, row.end = min(fitting, key=unlikelihood)
        row.estimated = len({(submit, start, end) for submit, _, start, end in fitting}) > 1
        row.start_estimated = len({start and start - submit for submit, _, start, _ in fitting}) > 1

    def settle_step(self, step: StepRow, job: JobRow) -> None:
        def misfit(times: tuple[int, ...]) -> tuple[int, int]:
            # A step may begin a moment before its job.
            early = job.start and job.start - 60
            return _mismatch(times[0], times[1], step.elapsed), _disorder((early, *times))

        step.start, step.end = min(self._readings(step.start, step.end), key=misfit)

    def _readings(self, *times: int) -> list[tuple[int, ...]]:
        return list(product(*((time,) if time >= 0 else (-time, self._repeat(-time)) for time in times)))

    def _repeat(self, first: int) -> int:
        return int(datetime.fromtimestamp(first, self._zone).replace(fold=1).timestamp())


def _disorder(times: tuple[int, ...]) -> int:
    return sum(earlier > later for earlier, later in pairwise(filter(None, times)))


def _mismatch(start: int, end: int, length: int | None) -> int:
    """In quarters of an hour, since Elapsed is not always exactly end less start."""
    return abs(end - start - length) // 900 if start and end and length is not None else 0
