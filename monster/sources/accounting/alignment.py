"""Finds which cells belong to which column, where a value that holds the delimiter has made too many."""

from collections.abc import Callable, Sequence

# The values that each column has in some reading of the row.
Choices = list[set[str]]


def readings(
    cells: Sequence[str], delimiter: str, elastic: Sequence[bool], fits: Callable[[int, str], bool]
) -> Choices | None:
    """Tries every way to give the extra cells to the `elastic` columns. None if no way suits every column."""
    extra = len(cells) - len(elastic)
    # For each column: how many extra cells are used before it and after it, and its value.
    moves: list[list[tuple[int, int, str]]] = []
    reached = {0}
    for index, stretches in enumerate(elastic):
        moves.append(
            [
                (before, after, value)
                for before in reached
                for after in range(before, (extra if stretches else before) + 1)
                if fits(index, value := delimiter.join(cells[index + before : index + after + 1]))
            ]
        )
        if not (reached := {after for _, after, _ in moves[-1]}):
            return None
    if extra not in reached:
        return None
    choices: Choices = []
    wanted = {extra}
    for column in reversed(moves):
        useful = [move for move in column if move[1] in wanted]
        choices.append({value for _, _, value in useful})
        wanted = {before for before, _, _ in useful}
    return choices[::-1]
