"""Divides a whole number among several holders."""

import itertools
from collections.abc import Sequence


def apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Gives whole parts that add up to `total`, as near to the weights as they can be."""
    weights = weights if any(weights) else [1] * len(weights)
    whole = sum(weights)
    # -(-a // b) divides and rounds up, exactly.
    bounds = [-(-total * reached // whole) for reached in itertools.accumulate(weights, initial=0)]
    return [high - low for low, high in itertools.pairwise(bounds)]
