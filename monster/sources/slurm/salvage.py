"""Saves a record whose optional fields cannot all be read, by making those fields unknown."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import ValidationError

from monster.sources.slurm.values import why_unreadable

T = TypeVar("T")
FieldPath = tuple[str, ...]


class UnreadableField(NamedTuple):
    path: FieldPath
    reason: str
    # As JSON.
    value: str


class EssentialFieldUnreadable(ValueError):
    """The record cannot be saved. `path` leads to the field that is to blame."""

    def __init__(self, reason: str, path: FieldPath) -> None:
        super().__init__(reason)
        self.path = path


class Salvager(Generic[T]):
    """Takes the fields that `read` refuses out of a record, until it accepts the rest."""

    def __init__(self, read: Callable[[str], T], essential: Collection[FieldPath]) -> None:
        """`read` takes JSON and raises ValueError. A record is lost with any of its `essential` fields."""
        self._read, self._essential = read, essential
        self._last_bad_field: str | None = None

    def read(self, text: str) -> tuple[T, list[UnreadableField]]:
        """Gives the result, and the fields that it lacks. Raises ValueError if the record is lost."""
        try:
            return self._read(text), []
        except ValueError as first:
            error = first
        try:
            fields = json.loads(text)
        except RecursionError:
            raise error from None
        unreadable: dict[FieldPath, UnreadableField] = {}
        while isinstance(fields, dict):
            path = self._bad_field(fields, error)
            value = _blank(fields, path)
            unreadable.setdefault(path, UnreadableField(path, why_unreadable(error), json.dumps(value)))
            try:
                return self._read(json.dumps(fields)), list(unreadable.values())
            except ValueError as later:
                error = later
        raise error

    def _bad_field(self, fields: dict[str, Any], error: ValueError) -> FieldPath:
        if not isinstance(error, ValidationError):
            return self._bad_field_by_trial(fields, error)
        location = error.errors(include_input=False, include_url=False)[0]["loc"]
        path = _existing_part(fields, location)
        if not path or self._is_essential(path):
            raise EssentialFieldUnreadable(why_unreadable(error), path or tuple(map(str, location)))
        return path

    def _bad_field_by_trial(self, fields: dict[str, Any], error: ValueError) -> FieldPath:
        """Finds the bad field where pydantic does not name it. The last record's is tried first."""
        for key in sorted(fields, key=lambda key: key != self._last_bad_field):
            if fields[key] is None or self._is_essential((key,)):
                continue
            try:
                self._read(json.dumps(fields | {key: None}))
            except ValueError:
                continue
            self._last_bad_field = key
            return (key,)
        raise error

    def _is_essential(self, path: FieldPath) -> bool:
        """Whether the path leads to, into or through an essential field."""
        return any(path[: len(each)] == each[: len(path)] for each in self._essential)


def with_fields_from(earlier_text: str, text: str, paths: Sequence[FieldPath]) -> str:
    """Gives a record's JSON with the fields at `paths` taken from an earlier one, where that has them."""
    earlier, fields = json.loads(earlier_text), json.loads(text)
    for path in paths:
        if _existing_part(earlier, path) == path:
            _parent(fields, path)[path[-1]] = _parent(earlier, path)[path[-1]]
    return json.dumps(fields)


def _parent(fields: dict[str, Any], path: FieldPath) -> dict[str, Any]:
    for key in path[:-1]:
        fields = fields[key]
    return fields


def _existing_part(fields: dict[str, Any], location: Sequence[int | str]) -> FieldPath:
    """Follows pydantic's location through objects. A list goes whole, since a part of it would mislead."""
    path: list[str] = []
    value: Any = fields
    for key in location:
        if not (isinstance(value, dict) and isinstance(key, str) and key in value):
            break
        path.append(key)
        value = value[key]
    return tuple(path)


def _blank(fields: dict[str, Any], path: FieldPath) -> Any:
    """Makes a field null or, if null is what was refused, removes it. Gives its value."""
    parent = _parent(fields, path)
    value = parent.pop(path[-1])
    if value is not None:
        parent[path[-1]] = None
    return value
