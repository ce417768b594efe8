"""Finds which cells belong to which column, where a value that holds the delimiter has made too many."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class _Candidate(NamedTuple):
    """A value that a column can have, and how many extra cells are used up before it and after it."""

    value: str
    used_before: int
    used_after: int


def possible_values(
    cells: Sequence[str], delimiter: str, may_hold_delimiter: Sequence[bool], fits: Callable[[int, str], bool]
) -> list[set[str]] | None:
    """Tries every way to give the extra cells to the columns that may hold the delimiter.

    Gives the values that each column has in any of those ways, or None if no way suits every column.
    """
    extra = len(cells) - len(may_hold_delimiter)
    # From left to right: what each column can be, given the columns before it.
    by_column: list[list[_Candidate]] = []
    used = {0}
    for index, may_hold in enumerate(may_hold_delimiter):
        candidates = []
        for before in used:
            for after in range(before, (extra if may_hold else before) + 1):
                value = delimiter.join(cells[index + before : index + after + 1])
                if fits(index, value):
                    candidates.append(_Candidate(value, before, after))
        if not candidates:
            return None
        by_column.append(candidates)
        used = {each.used_after for each in candidates}
    if extra not in used:
        return None
    # From right to left: keep only what leads to a row that uses every cell.
    values = []
    used = {extra}
    for candidates in reversed(by_column):
        useful = [each for each in candidates if each.used_after in used]
        values.append({each.value for each in useful})
        used = {each.used_before for each in useful}
    return values[::-1]
