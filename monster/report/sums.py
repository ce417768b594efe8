"""Groups a query's rows, and adds up amounts of which some may be unknown."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K")


def grouped(rows: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def total(amounts: Iterable[float | None]) -> float:
    """Adds up the amounts that are known."""
    return sum(amount or 0 for amount in amounts)


def total_or_unknown(amounts: Iterable[float | None]) -> float | None:
    """Adds up what is known. Gives None, not 0, if the only amounts there may be are unknown."""
    amounts = list(amounts)
    known = total(amounts)
    return None if not known and None in amounts else known


def rounded_to_add_up(amounts: Sequence[float], digits: int) -> list[float]:
    """Rounds amounts so that they add up to their rounded sum. The largest remainders are rounded up."""
    scale: int = 10**digits
    units = [math.floor(amount * scale) for amount in amounts]
    by_remainder = sorted(range(len(units)), key=lambda place: units[place] - amounts[place] * scale)
    for place in by_remainder[: round(round(sum(amounts), digits) * scale) - sum(units)]:
        units[place] += 1
    return [each / scale for each in units]
