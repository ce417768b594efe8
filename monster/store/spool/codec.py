"""Turns polls into the spool's entries and back.

An entry is compressed MessagePack, in which every field stands under its name. Of a field that is a
mapping, it holds only the difference from the entries before it in its chain.
"""

import zlib
from collections.abc import Mapping
from typing import Any, Generic

import msgspec
from msgspec.structs import asdict, replace

from monster.records import Poll
from monster.records.polls import P

# What decoding raises for an entry that is damaged, or of a record that has changed too much.
DECODING_ERRORS = (zlib.error, msgspec.DecodeError, KeyError, TypeError)


class _Entry(msgspec.Struct, Generic[P]):
    changed: P
    # By field, the keys that its mapping has lost.
    removed: dict[str, list[int | str]]


def pack(entry: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(entry), 1)


class ChainCodec(Generic[P]):
    """Encodes or decodes the polls of one chain, in order."""

    def __init__(self, poll_type: type[P]) -> None:
        self._entry_type = _Entry[poll_type]  # type: ignore[valid-type]
        self._mappings: dict[str, Mapping[Any, Any]] = {}

    def encode(self, poll: P) -> bytes:
        changed, removed = {}, {}
        for name, mapping in _mappings_of(poll).items():
            before = self._mappings.get(name, {})
            changed[name] = {key: value for key, value in mapping.items() if before.get(key, ...) != value}
            removed[name] = list(before.keys() - mapping.keys())
            self._mappings[name] = mapping
        return pack(_Entry(replace(poll, **changed), removed))

    def decode(self, data: bytes) -> P:
        """Raises one of DECODING_ERRORS, after which the rest of the chain cannot be read."""
        entry: _Entry[P] = msgspec.msgpack.decode(zlib.decompress(data), type=self._entry_type)
        whole = {}
        for name, changed in _mappings_of(entry.changed).items():
            mapping = whole[name] = {**self._mappings.get(name, {}), **changed}
            for key in entry.removed[name]:
                del mapping[key]
        self._mappings |= whole
        return replace(entry.changed, **whole)


def _mappings_of(poll: Poll) -> dict[str, Mapping[Any, Any]]:
    return {name: value for name, value in asdict(poll).items() if isinstance(value, Mapping)}
