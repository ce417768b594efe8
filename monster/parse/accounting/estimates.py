"""Merges a start or a size that a file did not give, and that was guessed. What is known always wins."""

from msgspec.structs import replace

from monster.parse.accounting.precedence import has_exact_end
from monster.parse.accounting.stored_run import StoredRun
from monster.records import NO_NODE, Allocation, Run, Segment

_SIZE = ("node_count", "cpus", "memory_mib", "gpus", "gpu_models", "gpu_counts", "shards", "billing")
_AMOUNTS_BESIDES_CPUS = ("memory_mib", "gpus", "shards")
# A share that names no node and no amount leaves the stored ones as they are.
UNKNOWN_SHARE = Allocation(
    cpus=None,
    cpu_ids=None,
    memory_mib=None,
    gpus=None,
    gpu_models=(),
    gpu_counts=(),
    gpu_indexes=(),
    shards=None,
    suspended=False,
    estimated=True,
    accounted=True,
)


def resolve_guesses(stored: StoredRun | None, segment: Segment) -> tuple[StoredRun | None, Segment]:
    """Replaces the guesses of each side with what the other knows.

    If the row still has a guess then, its shares are marked as estimates.
    """
    if stored and (_has_guess(stored.run) or _has_guess(segment.row.run)):
        # The start comes first, since shares are compared by their times.
        stored = _correct_stored_start(stored, segment.row.run)
        segment = _correct_segment(segment, stored)
        stored = _correct_stored_size(stored, segment.row.run)
    if _has_guess(segment.row.run):
        segment = _mark_shares(segment)
    return stored, segment


def _mark_shares(segment: Segment) -> Segment:
    shares = {node: replace(share, estimated=True) for node, share in segment.shares.items()}
    return replace(segment, shares=shares)


def _has_guess(run: Run) -> bool:
    return run.start_estimated or run.size_estimated


def _correct_segment(segment: Segment, stored: StoredRun) -> Segment:
    """Replaces a row's guesses with what is known of the stored run."""
    given, known = segment.row.run, stored.run
    if given.start_time is None or known.start_time is None:
        return segment
    if given.start_estimated and not known.start_estimated:
        shift = known.start_time - given.start_time
        given = _shifted(given, shift)
        segment = replace(segment, since=segment.since + shift, until=segment.until + shift)
        if has_exact_end(known):
            given = replace(given, end_time=known.end_time, estimated=False)
            segment = replace(segment, until=known.end_time)
    if given.size_estimated and _knows_size(known):
        return _with_stored_size(segment.with_run(given), stored)
    if known.size_estimated and (given.cpus is None or _with_size(known, given).size_estimated):
        # The row leaves a stored guess in place.
        given = replace(given, size_estimated=True)
    return segment.with_run(given)


def _correct_stored_start(stored: StoredRun, given: Run) -> StoredRun:
    """Moves a stored run whose start was guessed to the start that a row knows."""
    run = stored.run
    if given.start_time is None or run.start_time is None or given.start_estimated or not run.start_estimated:
        return stored
    shift = given.start_time - run.start_time
    intervals = tuple(
        replace(
            each,
            start_time=each.start_time + shift,
            end_time=_later(each.end_time, shift),
            end_estimated=True,
        )
        for each in stored.intervals
    )
    return replace(stored, run=_shifted(run, shift), intervals=intervals)


def _correct_stored_size(stored: StoredRun, given: Run) -> StoredRun:
    """Replaces a stored run's guessed size with the one that a row knows."""
    both_started = given.start_time is not None and stored.run.start_time is not None
    if both_started and stored.run.size_estimated and _knows_size(given):
        return replace(stored, run=_with_size(stored.run, given))
    return stored


def _with_stored_size(segment: Segment, stored: StoredRun) -> Segment:
    """Gives a segment the stored run's size, and keeps its guessed shares from replacing stored ones."""
    segment = segment.with_run(_with_size(segment.row.run, stored.run))
    if segment.row.run.size_estimated:
        # The row adds a guess where nothing was known. The CPUs were known.
        shares = {node: replace(share, cpus=None) for node, share in segment.shares.items()}
        return replace(segment, shares=shares)
    if any(each.seconds_within(segment.since, segment.until + 1) for each in stored.intervals):
        return replace(segment, shares={NO_NODE: UNKNOWN_SHARE})
    # Nothing is stored for this time, so the guessed shares are all there is.
    return _mark_shares(segment)


def _shifted(run: Run, seconds: int) -> Run:
    """Moves a run to its known start. Its end was counted from the guess, so that moves too."""
    return replace(
        run,
        start_time=_later(run.start_time, seconds),
        end_time=_later(run.end_time, seconds),
        start_estimated=False,
        estimated=run.end_time is not None,
    )


def _later(time: int | None, seconds: int) -> int | None:
    return None if time is None else time + seconds


def _knows_size(run: Run) -> bool:
    return run.cpus is not None and not run.size_estimated


def _with_size(run: Run, known: Run) -> Run:
    """Gives a run the amounts that are known. It stays marked if it keeps a guess at another."""
    size = {name: getattr(known, name) for name in _SIZE if getattr(known, name) is not None}
    if known.gpus is None:
        del size["gpu_models"], size["gpu_counts"]
    keeps_a_guess = any(getattr(run, name) for name in _AMOUNTS_BESIDES_CPUS if name not in size)
    return replace(run, size_estimated=keeps_a_guess, **size)
