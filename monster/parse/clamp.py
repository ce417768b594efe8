"""Fits every value that is bound for an INT4 column into it."""

import functools
import typing
from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from monster.records import Int4, Record

INT4_MIN, INT4_MAX = -(2**31), 2**31 - 1
R = TypeVar("R", bound=Record)
Owner = tuple[str, int | str]


def clamp(record: R, clamped: list[str]) -> R:
    """Fits a record's values, and notes each change in `clamped`. One that fits stays the same object."""
    changes: dict[str, Any] = {}
    numbers, nested = _fields(type(record))
    for name in numbers:
        value = getattr(record, name)
        if not value or (type(value) is int and INT4_MIN <= value <= INT4_MAX):
            continue
        values = value if type(value) is tuple else (value,)
        fitted = tuple(max(INT4_MIN, min(each, INT4_MAX)) for each in values)
        if fitted != values:
            clamped.append(f"{name}={value}")
            changes[name] = fitted if type(value) is tuple else fitted[0]
    for name in nested:
        part = getattr(record, name)
        if (fitted_part := clamp(part, clamped)) is not part:
            changes[name] = fitted_part
    return replace(record, **changes) if changes else record


@functools.cache
def _fields(kind: type[Record]) -> tuple[list[str], list[str]]:
    """Gives the names of the INT4 fields, and of the fields that are records themselves."""
    hints = typing.get_type_hints(kind, include_extras=True)
    return (
        [name for name, hint in hints.items() if Int4 in _parts(hint)],
        [name for name, hint in hints.items() if isinstance(hint, type) and issubclass(hint, Record)],
    )


def _parts(hint: Any) -> Iterator[Any]:
    yield hint
    for argument in typing.get_args(hint):
        yield from _parts(argument)


class ClampCounter:
    """Counts the clamped values of the records now held, and notes each when it first appears."""

    def __init__(self) -> None:
        self._counts: Counter[Owner] = Counter()
        self._unreported: dict[Owner, list[str]] = {}

    def fit(self, owner: Owner, record: R) -> R:
        clamped: list[str] = []
        record = clamp(record, clamped)
        if clamped:
            self._counts[owner] += len(clamped)
            self._unreported.setdefault(owner, []).extend(clamped)
        return record

    def forget(self, owner: Owner) -> None:
        self._counts.pop(owner, None)

    def total(self) -> int:
        return self._counts.total()

    def take_unreported(self) -> dict[Owner, list[str]]:
        unreported, self._unreported = self._unreported, {}
        return unreported
