"""Notices times that were read in the wrong time zone, which would store each run twice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from monster.parse.accounting.precedence import is_truncated
from monster.records import Run

# Time zones lie whole quarters of an hour apart, from UTC-12 to UTC+14.
_ZONE_STEP_SECONDS = 15 * 60
MAX_OFFSET_SECONDS = 26 * 3600


class ShiftedRun(NamedTuple):
    """A stored run and a given one of the same job, whose submit times are as far apart as two zones."""

    stored: Run
    given: Run

    @property
    def offset(self) -> int:
        """Gives the seconds by which the stored run is ahead."""
        return self.stored.submit_time - self.given.submit_time


def file_offset(given: Sequence[Run], stored: Sequence[Run]) -> int | None:
    """Gives the seconds by which a file's runs are ahead of the same ones as stored, if most of them are."""
    given, stored = _non_recurring(given), _non_recurring(stored)
    offsets = Counter(pair.offset for pair in _shifted_runs(given, stored))
    exact_matches = {run.key for run in stored} & {run.key for run in given}
    if offsets.total() <= len(exact_matches):
        return None
    ((offset, count),) = offsets.most_common(1)
    # One job alone may be scrontab's all the same, in a file without the columns that show it.
    if count < min(2, len(given)):
        return None
    return -offset


def find_duplicates(given: Sequence[Run], stored: Iterable[Run]) -> list[ShiftedRun]:
    """Finds the stored runs that no poll has seen, and that equal a given one but for a zone's offset."""
    return [pair for pair in _shifted_runs(given, stored) if not pair.stored.polled and _is_alike(pair)]


def choose_moves(duplicates: Sequence[ShiftedRun], known_offsets: set[int]) -> list[ShiftedRun]:
    """Chooses the duplicates that move to their given times: each stored run once, and one to each time.

    Two runs of a job that recurs can be just as alike. So they move only by an offset that is known, or
    that other jobs show.
    """
    offsets = known_offsets | {
        pair.offset for pair in duplicates if not (_may_recur(pair.stored) or _may_recur(pair.given))
    }
    by_given = {pair.given.key: pair for pair in duplicates if pair.offset in offsets}
    by_stored = {pair.stored.key: pair for pair in by_given.values()}
    return list(by_stored.values())


def format_offset(seconds: int) -> str:
    """Writes an offset as in `+02:00`."""
    hours, minutes = divmod(abs(seconds) // 60, 60)
    sign = "+" if seconds > 0 else "-"
    return f"{sign}{hours:02}:{minutes:02}"


def _shifted_runs(given: Sequence[Run], stored: Iterable[Run]) -> Iterator[ShiftedRun]:
    """Pairs the runs of each job that only one side has, where a zone's offset could lie between them."""
    only_stored = {run.key: run for run in stored}
    if not only_stored:
        return
    only_given = [run for run in given if run.key not in only_stored]
    for run in given:
        only_stored.pop(run.key, None)
    candidates: defaultdict[tuple[int, int], list[Run]] = defaultdict(list)
    for old in only_stored.values():
        candidates[old.job_id, old.submit_time % _ZONE_STEP_SECONDS].append(old)
    for new in only_given:
        for old in candidates.get((new.job_id, new.submit_time % _ZONE_STEP_SECONDS), ()):
            if abs(old.submit_time - new.submit_time) <= MAX_OFFSET_SECONDS:
                yield ShiftedRun(old, new)


def _is_alike(pair: ShiftedRun) -> bool:
    """Says whether two runs agree, but for their offset, in all that both of them say."""
    old, new = pair
    facts: list[tuple[object, object]] = [(old.user_name, new.user_name), (old.restarts, new.restarts)]
    if not is_truncated(old.name, new.name):
        facts.append((old.name, new.name))
    # A guessed start makes the end a guess too.
    if not (old.start_estimated or new.start_estimated):
        if old.start_time is not None:
            facts.append((old.start_time - pair.offset, new.start_time))
        if old.end_time is not None and not (old.estimated or new.estimated or new.state == "RESIZING"):
            facts.append((old.end_time - pair.offset, new.end_time))
    return all(one is None or other is None or one == other for one, other in facts)


def _non_recurring(runs: Sequence[Run]) -> list[Run]:
    """Leaves out scrontab's jobs, which recur at just such offsets and are due on the minute."""
    counts = Counter([run.job_id for run in runs])

    def looks_like_scrontab(run: Run) -> bool:
        return _may_recur(run) and (run.eligible_time or 0) % 60 == 0

    return [run for run in runs if counts[run.job_id] == 1 and not looks_like_scrontab(run)]


def _may_recur(run: Run) -> bool:
    """Says whether a run was restarted or had a begin time, which a requeue and scrontab both set."""
    return bool(run.restarts) or (run.eligible_time or 0) > run.submit_time + 1
