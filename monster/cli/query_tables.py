"""Prints the result of a user's query for people: rounded, as a table or with a line for each column."""

from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import chain, islice
from typing import Any

from rich.cells import cell_len

from monster.cli.layout import ROWS_MEASURED
from monster.cli.tables import ValueRows, as_text, print_rows
from monster.cli.text import escape_controls

# A column with no more decimals than this was rounded by its query, or is as it was stored.
_MOST_DECIMALS_KEPT = 6


def print_query_table(columns: Sequence[str], rows: ValueRows, *, vertical: bool) -> None:
    if not vertical:
        print_rows(columns, _rounded(rows), "table")
        return
    titles = [escape_controls(column) for column in columns]
    width = max(map(cell_len, titles))
    count = 0
    for count, row in enumerate(_rounded(rows), 1):
        print(f"-[ RECORD {count} ]-")
        for title, value in zip(titles, row, strict=True):
            print(f"{title}{' ' * (width - cell_len(title))}  {escape_controls(as_text(value))}".rstrip())
    if not count:
        print("(0 rows)")


def _rounded(rows: ValueRows) -> Iterator[list[Any]]:
    rows = iter(rows)
    head = list(islice(rows, ROWS_MEASURED))
    rules = [_choose_rule(values) for values in zip(*head, strict=True)]
    for row in chain(head, rows):
        yield [
            rule(exact) if (exact := _exact(value)) is not None else value
            for rule, value in zip(rules, row, strict=True)
        ]


def _exact(value: Any) -> Decimal | None:
    """Returns a finite float or numeric as its decimal digits, and None for any other value."""
    if type(value) is float:
        value = Decimal(repr(value).removesuffix(".0"))
    return value if type(value) is Decimal and value.is_finite() else None


def _choose_rule(values: Sequence[Any]) -> Callable[[Decimal], Decimal]:
    decimals = (-int(exact.as_tuple().exponent) for exact in map(_exact, values) if exact is not None)
    return _round if max(decimals, default=0) > _MOST_DECIMALS_KEPT else Decimal


def _round(number: Decimal) -> Decimal:
    """Keeps two decimals or, below 1, three digits, so that cents stay and nothing becomes 0 or 1."""
    # As SQL's round() does.
    with localcontext(rounding=ROUND_HALF_UP):
        if not 0 < abs(number) < 1:
            return Decimal(f"{number:.2f}")
        forms = (Decimal(f"{number:.{decimals}e}") for decimals in range(2, _MOST_DECIMALS_KEPT))
        # A share that is nearly whole keeps more digits. What is nearer still is a float's error.
        return next((form for form in forms if abs(form) < 1), Decimal("1.00").copy_sign(number))
