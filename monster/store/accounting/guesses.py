"""The rules for a start or a size that a file did not give: a guess never overrides what is known."""

from collections.abc import Mapping

from msgspec.structs import replace

from monster.records import NO_NODE, Allocation, Run, Segment
from monster.store.accounting.holdings import Held, seconds_within

_SIZE = ("node_count", "cpus", "memory_mib", "gpus", "gpu_models", "gpu_counts", "shards", "billing")
_AMOUNTS = ("memory_mib", "gpus", "shards")
# A share that names no node and no amount leaves the stored ones as they are.
_UNKNOWN_SHARE = Allocation(None, None, None, None, (), (), (), None, False, estimated=True, accounted=True)


def has_guess(run: Run) -> bool:
    return run.start_estimated or run.size_estimated


def marked(segment: Segment) -> Segment:
    """Marks the shares of a run whose start or size is a guess as estimates."""
    if not has_guess(segment.row.run):
        return segment
    return replace(segment, shares={n: replace(each, estimated=True) for n, each in segment.shares.items()})


def informed(segment: Segment, stored: Run, held: tuple[Held, ...]) -> Segment:
    """Replaces a row's guesses with what is known of the stored run."""
    run = segment.row.run
    if run.start_time is None or stored.start_time is None:
        return segment
    if run.start_estimated and not stored.start_estimated:
        shift = stored.start_time - run.start_time
        run = _shifted(run, shift)
        segment = replace(segment, since=segment.since + shift, until=segment.until + shift)
        if stored.end_time is not None and not stored.estimated:
            run = replace(run, end_time=stored.end_time, estimated=False)
            segment = replace(segment, until=stored.end_time)
    if run.size_estimated and _knows_size(stored):
        run = _with_size(run, stored)
        if run.size_estimated:
            # The row adds a guess where nothing was known.
            segment = replace(segment, shares=_without_cpus(segment.shares))
        elif any(seconds_within(each, segment.since, segment.until + 1) for each in held):
            segment = replace(segment, shares={NO_NODE: _UNKNOWN_SHARE})
        else:
            segment = marked(segment)
    elif stored.size_estimated and (run.cpus is None or _with_size(stored, run).size_estimated):
        # The row leaves a stored guess in place.
        run = replace(run, size_estimated=True)
    return replace(segment, row=replace(segment.row, run=run))


def corrected(stored: Run, held: tuple[Held, ...], given: Run) -> tuple[Run, tuple[Held, ...]]:
    """Replaces a stored run's guesses with what a row knows."""
    if given.start_time is None or stored.start_time is None:
        return stored, held
    if stored.start_estimated and not given.start_estimated:
        shift = given.start_time - stored.start_time
        stored = _shifted(stored, shift)
        held = tuple(
            replace(
                each,
                start_time=each.start_time + shift,
                end_time=each.end_time and each.end_time + shift,
                end_estimated=True,
            )
            for each in held
        )
    if stored.size_estimated and _knows_size(given):
        stored = _with_size(stored, given)
    return stored, held


def _shifted(run: Run, seconds: int) -> Run:
    """Moves a run to its known start. Its end was counted from the guess, so that moves too."""
    return replace(
        run,
        start_time=run.start_time and run.start_time + seconds,
        end_time=run.end_time and run.end_time + seconds,
        start_estimated=False,
        estimated=run.end_time is not None,
    )


def _without_cpus(shares: Mapping[str, Allocation]) -> dict[str, Allocation]:
    return {node: replace(share, cpus=None) for node, share in shares.items()}


def _knows_size(run: Run) -> bool:
    return run.cpus is not None and not run.size_estimated


def _with_size(run: Run, known: Run) -> Run:
    """Gives a run the amounts that are known. It stays marked if it keeps a guess at another."""
    size = {name: value for name in _SIZE if (value := getattr(known, name)) is not None}
    if known.gpus is None:
        del size["gpu_models"], size["gpu_counts"]
    keeps_a_guess = any(getattr(run, name) for name in _AMOUNTS if name not in size)
    return replace(run, size_estimated=keeps_a_guess, **size)
