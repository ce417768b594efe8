"""Noise that is a function of the time, so that a reading can be worked out again later."""

import math
from itertools import accumulate
from random import Random

SIZE = 8191
_STEP_SECONDS = 30
# How much of a wander is left after one step.
_MEMORY = 0.95

_random = Random(0)
_JITTER = [_random.gauss() for _ in range(SIZE)]
# Twice over, so that a place plus a stream's offset needs no remainder.
WANDER = 2 * list(accumulate(_JITTER, lambda last, new: _MEMORY * last + math.sqrt(1 - _MEMORY**2) * new))


def jitter(seed: int, second: int) -> float:
    """Gives a standard normal value that is new every second."""
    # A hash of integers is the same in every process.
    return _JITTER[hash((seed, second)) % SIZE]


def wander_place(seed: int, second: int) -> int:
    """Gives a place in WANDER, whose standard normal values drift over some ten minutes."""
    return (hash((seed, SIZE)) + second // _STEP_SECONDS) % SIZE
