"""Validates an endpoint's records one by one, and only those that differ from the last reply."""

import functools
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Generic

import msgspec
from msgspec.structs import astuple
from pydantic import AliasChoices, AliasPath

from monster.errors import SlurmError
from monster.records import Rejection
from monster.sources.slurm.client import Response
from monster.sources.slurm.replies import Splitter, start_of
from monster.sources.slurm.results import Entry, R, Reply, V
from monster.sources.slurm.salvage import (
    EssentialFieldUnreadable,
    Salvager,
    UnreadableField,
    with_fields_from,
)
from monster.sources.slurm.values import Payload, storable, why_unreadable

EXCERPT_CHARACTERS = 4000
MAX_REJECTIONS = 20_000
_ABSENT = msgspec.Raw()
_FIRST_RECORD_BYTES = 2**17


class _Picker:
    """Picks some keys out of each record of a reply, undecoded."""

    def __init__(self, kind: str, wanted: list[str], layout: Sequence[str] = ()) -> None:
        """msgspec is a quarter quicker when it knows the `layout`: every key of a record, in its order."""
        self.knows_layout, self._wanted = bool(layout), wanted
        usable = (key for key in layout[:500] if re.fullmatch("[a-z][a-z_]*", key))
        keys = list(dict.fromkeys([*usable, *wanted]))
        self.picked = msgspec.defstruct("Picked", [(key, msgspec.Raw, _ABSENT) for key in keys], gc=False)
        self.parts = operator.itemgetter(*map(keys.index, wanted))
        # Anything but an object is one bad record, not a bad reply.
        element = self.picked | list[msgspec.Raw] | str | float | bool | None
        self.splitter = Splitter(f"{kind}s", element, accounting_errors_hide_data=kind != "reservation")

    def text(self, picked: Any) -> str:
        """Gives the JSON of only the wanted keys, so that an excerpt holds nothing more of a job."""
        if type(picked) is not self.picked:
            return _text(picked)
        parts = zip(self._wanted, self.parts(astuple(picked)), strict=True)
        return _text({key: part for key, part in parts if part})


class RecordReader(Generic[R, V]):
    """Reads one endpoint's replies into records.

    msgspec picks out, undecoded, the fields that the models name, and their hash tells what changed. The
    volatile fields, which change in most polls, have a model of their own so that the rest is not read again.
    """

    def __init__(
        self,
        kind: str,
        identity: str,
        model: type[Payload],
        to_record: Callable[[Any], R],
        volatile_model: type[Payload] = Payload,
        to_values: Callable[[Any, R], Any] = lambda payload, record: None,
        *,
        essential: Sequence[str] = (),
        lasting: Sequence[str] = (),
        to_partial_record: Callable[[Any, set[str]], R] | None = None,
    ) -> None:
        """A record is rejected only if its identity or an `essential` field cannot be read.

        Any other unreadable field is null, except that a `lasting` one keeps its last good value.
        `to_partial_record` makes the record of a payload with such nulls, and is told their names.
        """
        self._kind, self._identity, self._lasting = kind, identity, lasting
        self._model, self._to_record, self._to_values = model, to_record, to_values
        self._to_partial_record = to_partial_record
        self._stable, self._volatile = reply_keys(model), reply_keys(volatile_model)
        self._picker = _Picker(kind, self._stable + self._volatile)
        self._records = Salvager(self._validate, [(key,) for key in (identity, *essential)])
        self._volatile_values = Salvager(volatile_model.model_validate_json, ())
        # Many jobs share a priority.
        self._validate_volatile = functools.lru_cache(1024)(self._volatile_payload)
        self._known: dict[int, Entry[R, V]] = {}
        # Each record as last read, with the last good values of its lasting fields.
        self._last_texts: dict[Any, str] = {}

    def read(self, response: Response) -> Reply[R, V]:
        """Reads a whole reply. Several threads may do so at once, so each keeps to its first picker."""
        picker = self._picker
        if not picker.knows_layout:
            start = start_of(response, _FIRST_RECORD_BYTES)
            if layout := picker.splitter.first_keys(start):
                picker = self._picker = _Picker(self._kind, self._stable + self._volatile, layout)
            response = replace(response, chunks=itertools.chain([start], response.chunks))
        reply: Reply[R, V] = Reply()
        envelope = picker.splitter.split(response, lambda batch: self._add_batch(picker, batch, reply))
        reply.cluster, reply.release = envelope.cluster, envelope.release
        return reply

    def remember(self, entries: Iterable[Entry[R, V]]) -> None:
        """Keeps these entries, to give the same objects again for the records that do not change."""
        self._known = {entry.digest: entry for entry in entries}
        if len(self._last_texts) > len(self._known):
            keys = {entry.key for entry in self._known.values()}
            self._last_texts = {key: text for key, text in self._last_texts.items() if key in keys}

    def add_stand_ins(self, reply: Reply[R, V]) -> None:
        """Puts the last good record in the place of each rejected one, without its volatile values."""
        identities = {each.identity for each in reply.rejections}
        for entry in self._known.values() if identities else ():
            # A record without a legible identity may be any that is missing.
            if entry.key not in reply.entries and not identities.isdisjoint({str(entry.key), None}):
                reply.entries[entry.key] = self._with_values(entry, b"")
                reply.stand_ins.add(entry.key)

    def _add_batch(self, picker: _Picker, batch: Sequence[Any], reply: Reply[R, V]) -> None:
        """Adds a batch of records to the reply. One that has not changed is the same object as before."""
        # This loop runs for every record of every poll, so its look-ups are made once.
        known, entries, stable_count = self._known, reply.entries, len(self._stable)
        picked_type, wanted_parts, join = picker.picked, picker.parts, b"\0".join
        for picked in batch:
            try:
                if type(picked) is not picked_type:
                    raise ValueError("it is not a JSON object")
                parts = wanted_parts(astuple(picked))
                digest = hash(join(parts[:stable_count]))
                volatile_bytes = join(parts[stable_count:])
                entry = known.get(digest)
                if entry is None:
                    entry = self._with_values(self._entry(picker.text(picked), digest), volatile_bytes)
                elif entry.values_digest != hash(volatile_bytes):
                    entry = self._with_values(entry, volatile_bytes)
                entries[entry.key] = entry
            except ValueError as error:
                reply.rejections.append(self._rejection(picked, picker.text(picked), error))
                if len(reply.rejections) > MAX_REJECTIONS:
                    raise _unreadable_reply(reply, f"over {MAX_REJECTIONS:,} {self._kind}s") from None

    def _validate(self, text: str) -> tuple[Payload, R]:
        payload = self._model.model_validate_json(text)
        return payload, self._to_record(payload)

    def _entry(self, text: str, digest: int) -> Entry[R, Any]:
        """Validates a record that has changed. Its volatile values are still to be added."""
        (payload, record), unreadable = self._records.read(text)
        key, missing = getattr(payload, self._identity), unreadable
        lasting = [field.path for field in unreadable if field.path[0] in self._lasting]
        if lasting and key in self._last_texts:
            text = with_fields_from(self._last_texts[key], text, lasting)
            (payload, record), missing = self._records.read(text)
        if self._lasting:
            self._last_texts[key] = text
        if missing and self._to_partial_record:
            record = self._to_partial_record(payload, {field.path[0] for field in missing})
        return Entry(key, record, None, digest, 0, self._field_rejections(unreadable))

    def _with_values(self, entry: Entry[R, Any], volatile_bytes: bytes) -> Entry[R, V]:
        payload, unreadable = self._validate_volatile(volatile_bytes)
        values = self._to_values(payload, entry.record)
        return Entry(
            entry.key, entry.record, values, entry.digest, hash(volatile_bytes), entry.unreadable, unreadable
        )

    def _volatile_payload(self, volatile_bytes: bytes) -> tuple[Payload, tuple[Rejection, ...]]:
        parts = zip(self._volatile, volatile_bytes.split(b"\0"), strict=False)
        payload, unreadable = self._volatile_values.read(
            _text({key: msgspec.Raw(raw) for key, raw in parts if raw})
        )
        return payload, self._field_rejections(unreadable)

    def _field_rejections(self, unreadable: Sequence[UnreadableField]) -> tuple[Rejection, ...]:
        if not unreadable:
            return ()
        kind = f"{self._kind} field"
        return tuple(
            Rejection(kind, storable(".".join(path))[:255], reason[:500], value[:EXCERPT_CHARACTERS])
            for path, reason, value in unreadable
        )

    def _rejection(self, picked: Any, text: str, error: ValueError) -> Rejection:
        identity = bytes(getattr(picked, self._identity, b"")).decode(errors="replace").strip('"')[:255]
        is_scalar = identity not in ("", "null") and identity[0] not in "[{"
        is_to_blame = isinstance(error, EssentialFieldUnreadable) and error.path[:1] == (self._identity,)
        legible = identity if is_scalar and not is_to_blame else None
        return Rejection(self._kind, legible, why_unreadable(error)[:500], text[:EXCERPT_CHARACTERS])


def require_mostly_readable(reply: Reply[Any, Any], endpoint: str) -> None:
    """Raises SlurmError if more of an endpoint's records were rejected than read."""
    rejected, read = len(reply.rejections), len(reply.entries) - len(reply.stand_ins)
    if rejected > read:
        raise _unreadable_reply(reply, f"{rejected:,} of the {rejected + read:,} records of /{endpoint}")


def _unreadable_reply(reply: Reply[Any, Any], records: str) -> SlurmError:
    return SlurmError(
        f"{records} cannot be read ({reply.rejections[0].reason}). "
        "Set slurm.api_version to an older version, or upgrade monster."
    )


def _text(picked: Any) -> str:
    # slurmrestd passes invalid UTF-8 in names through as it is.
    return msgspec.json.encode(picked).decode(errors="replace")


def reply_keys(model: type[Payload]) -> list[str]:
    """Gives the keys of a record that the model reads, under all their spellings."""
    keys = []
    for name, info in model.model_fields.items():
        alias = info.validation_alias or name
        for choice in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            keys.append(str(choice.path[0]) if isinstance(choice, AliasPath) else choice)
    return list(dict.fromkeys(keys))
