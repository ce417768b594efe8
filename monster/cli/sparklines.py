"""Prints a series as one line of bars."""

import math
from collections.abc import Callable, Sequence

from monster.answers.rows import Row
from monster.cli.layout import UNKNOWN, can_print, terminal_width

_BARS = "▁▂▃▄▅▆▇█"
_ASCII_BARS = "_.:-=+*#"
_WIDTH_IN_A_PIPE = 80
# What a sparkline's label and its highest value take of the width.
_MARGINS = 20
_LEAST_BARS = 10


def group_into_bars(steps: Sequence[Row]) -> list[Sequence[Row]]:
    """Puts as many steps into each bar as it takes for a sparkline to fit the terminal."""
    most_bars = max((terminal_width() or _WIDTH_IN_A_PIPE) - _MARGINS, _LEAST_BARS)
    steps_per_bar = math.ceil(len(steps) / most_bars)
    return [steps[first : first + steps_per_bar] for first in range(0, len(steps), steps_per_bar)]


def print_sparkline(
    label: str, values: Sequence[float | None], show: Callable[[float], str], capacity: float | None = None
) -> None:
    """Prints a bar for each value, a blank for None, and then the highest value.

    The bars begin at 0. A full bar is the capacity, or the highest value if that is more.
    """
    highest = max((value for value in values if value is not None), default=None)
    full = max(capacity or 0, highest or 0) or 1
    shapes = _BARS if can_print(_BARS) else _ASCII_BARS
    bars = (
        " " if each is None else shapes[round(max(each, 0) / full * (len(shapes) - 1))] for each in values
    )
    print(f"{label and label.ljust(7)}|{''.join(bars)}| {UNKNOWN if highest is None else show(highest)}")
