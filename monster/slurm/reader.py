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
from monster.slurm.answers import Entry, R, Reply, V
from monster.slurm.client import Response
from monster.slurm.replies import Splitter, start_of
from monster.slurm.values import Payload, why_unreadable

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
        """Only the wanted keys, so that an excerpt holds nothing more of a job."""
        if type(picked) is not self.picked:
            return _text(picked)
        parts = zip(self._wanted, self.parts(astuple(picked)), strict=True)
        return _text({key: part for key, part in parts if part})


class Reader(Generic[R, V]):
    """msgspec picks out, undecoded, the fields that the models name; their hash tells what changed."""

    def __init__(
        self,
        kind: str,
        identity: str,
        model: type[Payload],
        to_record: Callable[[Any], R],
        volatile_model: type[Payload] = Payload,
        to_values: Callable[[Any, R], Any] = lambda payload, record: None,
    ) -> None:
        self._kind, self._identity = kind, identity
        self._model, self._to_record = model, to_record
        self._volatile_model, self._to_values = volatile_model, to_values
        self._stable, self._volatile = _reply_keys(model), _reply_keys(volatile_model)
        self._picker = _Picker(kind, self._stable + self._volatile)
        # Many jobs share a priority.
        self._validate_volatile = functools.lru_cache(1024)(self._volatile_payload)
        self._known: dict[int, Entry[R, V]] = {}

    def read(self, response: Response) -> Reply[R, V]:
        """Several threads may read at once, so each keeps to the picker that it began with."""
        picker = self._picker
        if not picker.knows_layout:
            start = start_of(response, _FIRST_RECORD_BYTES)
            if layout := picker.splitter.first_keys(start):
                picker = self._picker = _Picker(self._kind, self._stable + self._volatile, layout)
            response = replace(response, chunks=itertools.chain([start], response.chunks))
        reply: Reply[R, V] = Reply()
        envelope = picker.splitter.split(response, lambda batch: self._take(picker, batch, reply))
        reply.cluster, reply.release = envelope.cluster, envelope.release
        if reply.rejections and not reply.entries and not any(each.identity for each in reply.rejections):
            raise self._hopeless(reply, f"no record of {response.path} can")
        return reply

    def remember(self, entries: Iterable[Entry[R, V]]) -> None:
        self._known = {entry.digest: entry for entry in entries}

    def _take(self, picker: _Picker, batch: Sequence[Any], reply: Reply[R, V]) -> None:
        known, entries, split, join = self._known, reply.entries, len(self._stable), b"\0".join
        kind, named = picker.picked, picker.parts
        for picked in batch:
            try:
                if type(picked) is not kind:
                    raise ValueError("it is not a JSON object")
                parts = named(astuple(picked))
                digest, spelt = hash(join(parts[:split])), join(parts[split:])
                entry = known.get(digest)
                if entry is None:
                    payload = self._model.model_validate_json(picker.text(picked))
                    key, record = getattr(payload, self._identity), self._to_record(payload)
                    entry = Entry(key, record, self._values(spelt, record), digest, hash(spelt))
                elif entry.values_digest != hash(spelt):
                    entry = Entry(
                        entry.key, entry.record, self._values(spelt, entry.record), digest, hash(spelt)
                    )
                entries[entry.key] = entry
            except ValueError as error:
                reply.rejections.append(self._rejection(picked, picker.text(picked), error))
                if len(reply.rejections) > MAX_REJECTIONS:
                    raise self._hopeless(reply, f"over {MAX_REJECTIONS:,} {self._kind}s cannot") from None

    def _hopeless(self, reply: Reply[R, V], what: str) -> SlurmError:
        return SlurmError(
            f"{what} be read ({reply.rejections[0].reason}). "
            "Set slurm.api_version to an older version, or upgrade monster."
        )

    def _values(self, spelt: bytes, record: R) -> Any:
        return self._to_values(self._validate_volatile(spelt), record)

    def _volatile_payload(self, spelt: bytes) -> Payload:
        parts = zip(self._volatile, spelt.split(b"\0"), strict=False)
        return self._volatile_model.model_validate_json(
            _text({key: msgspec.Raw(raw) for key, raw in parts if raw})
        )

    def _rejection(self, picked: Any, text: str, error: ValueError) -> Rejection:
        spelt = bytes(getattr(picked, self._identity, b"")).decode(errors="replace").strip('"')
        identity = spelt if spelt and spelt != "null" and spelt[0] not in "[{" else None
        return Rejection(
            self._kind, identity and identity[:255], why_unreadable(error)[:500], text[:EXCERPT_CHARACTERS]
        )


def _text(picked: Any) -> str:
    # slurmrestd passes invalid UTF-8 in names through as it is.
    return msgspec.json.encode(picked).decode(errors="replace")


def _reply_keys(model: type[Payload]) -> list[str]:
    keys = []
    for name, info in model.model_fields.items():
        alias = info.validation_alias or name
        for choice in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            keys.append(str(choice.path[0]) if isinstance(choice, AliasPath) else choice)
    return list(dict.fromkeys(keys))
