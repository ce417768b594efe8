"""Notices times that were read in the wrong zone, which would store each run twice."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import structlog

from monster.records import Allocation, Run
from monster.store.accounting.chosen import CHOSEN, chosen_runs
from monster.store.accounting.dossier import is_cut_from
from monster.store.bulk import Bulk
from monster.store.statements import column_list, statements

_ZONES = statements("zones")
_ZONE_STEP, WIDEST_ZONES = 900, 26 * 3600

log = structlog.get_logger()


def file_offset(given: Sequence[Run], stored: Sequence[Run]) -> str | None:
    """By how much a file's runs are ahead of the same ones in the database, such as `+02:00`."""
    given, stored = _one_offs(given), _one_offs(stored)
    exact = len({run.key for run in stored} & {run.key for run in given})
    offsets = Counter(_offset(*pair) for pair in _zones_apart(given, stored))
    for offset, count in offsets.most_common(1):
        # One job alone may be scrontab's all the same, in a file without the columns that show it.
        if count >= min(2, len(given)) and offsets.total() > exact:
            return _spelled(-offset)
    return None


def redate(bulk: Bulk, cluster_id: int, given: Sequence[Run], stored: Iterable[Run]) -> bool:
    """Moves imported runs to the times that Slurm itself now gives for them. Says whether there were any."""
    twins = [(old, new) for old, new in _zones_apart(given, stored) if not old.polled and _alike(old, new)]
    if not twins:
        return False
    known = {offset for (offset,) in bulk.rows(_ZONES["known_offsets"], cluster_id)}
    # Two runs of a job that repeats can be just as alike, so they only follow where other jobs lead.
    offsets = known | {_offset(*pair) for pair in twins if not any(map(_may_repeat, pair))}
    by_target = {new.key: (old, new) for old, new in twins if _offset(old, new) in offsets}
    pairs = {old.key: (old, new) for old, new in by_target.values()}.values()
    moves = chosen_runs(bulk, cluster_id, [old.key for old, _ in pairs])
    moves["offsets"] = [_offset(*pair) for pair in pairs]
    kept = column_list(("cluster_id", "end_estimated", "job_id", "node_id", *Allocation.__struct_fields__))
    query = _ZONES["redate"].format(kept=kept, narrowed=CHOSEN["between_ends"])
    found = bulk.connection.execute(query, moves).fetchall()
    for file, offset in found:
        if offset not in known:
            log.error(
                f"an import's times are {_spelled(offset)} from Slurm's, and are mended only where Slurm "
                "gives the same job. Run 'monster import --undo', and import with the right --timezone.",
                file=file,
            )
    return bool(found)


def _zones_apart(given: Sequence[Run], stored: Iterable[Run]) -> Iterator[tuple[Run, Run]]:
    """Pairs of a stored run and a given one of its job, neither of which the other side has."""
    others = {run.key: run for run in stored}
    if not others:
        return
    unmatched = [run for run in given if run.key not in others]
    for run in given:
        others.pop(run.key, None)
    in_step: defaultdict[tuple[int, int], list[Run]] = defaultdict(list)
    for old in others.values():
        in_step[old.job_id, old.submit_time % _ZONE_STEP].append(old)
    for new in unmatched:
        for old in in_step.get((new.job_id, new.submit_time % _ZONE_STEP), ()):
            if abs(_offset(old, new)) <= WIDEST_ZONES:
                yield old, new


def _alike(old: Run, new: Run) -> bool:
    """In all that both of them say."""
    offset = _offset(old, new)
    facts: list[tuple[object, object]] = [
        (old.user_name, new.user_name),
        (None if is_cut_from(old.name, new.name) else old.name, new.name),
        (old.restarts, new.restarts),
    ]
    # A guessed start makes the end a guess too.
    timed = not (old.start_estimated or new.start_estimated)
    if timed:
        facts.append((old.start_time and old.start_time - offset, new.start_time))
    if timed and not (old.estimated or new.estimated or new.state == "RESIZING"):
        facts.append((old.end_time and old.end_time - offset, new.end_time))
    return all(one is None or other is None or one == other for one, other in facts)


def _one_offs(runs: Sequence[Run]) -> list[Run]:
    """Without scrontab's jobs, which recur at just such intervals and are due on the minute."""
    counts = Counter([run.job_id for run in runs])
    return [
        run
        for run in runs
        if counts[run.job_id] == 1 and not (_may_repeat(run) and not (run.eligible_time or 0) % 60)
    ]


def _may_repeat(run: Run) -> bool:
    """A requeue and scrontab both set a begin time."""
    return bool(run.restarts) or (run.eligible_time or 0) > run.submit_time + 1


def _offset(old: Run, new: Run) -> int:
    return old.submit_time - new.submit_time


def _spelled(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{'+' if offset > 0 else '-'}{hours:02}:{minutes:02}"
