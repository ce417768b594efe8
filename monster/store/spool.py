"""Polls that wait on disk for the database.

They are kept in chains: one whole poll, then up to 29 as differences, each as compressed MessagePack in
SQLite. A chain is deleted once it is stored. The database's mark makes it safe to send one twice.
"""

import contextlib
import copy
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from monster.errors import MonsterError
from monster.records import Snapshot
from monster.store.statements import statements

FORMAT = 1
CHAIN_POLLS = 30
_KEYED_PARTS = (
    "nodes",
    "samples",
    "aliases",
    "capacities",
    "partitions",
    "reservations",
    "jobs",
    "priorities",
    "details_times",
)
_SQL = {name: statement.as_string() for name, statement in statements("spool").items()}


class SpoolError(MonsterError):
    pass


class Chain(NamedTuple):
    first_id: int
    last_id: int
    snapshots: list[Snapshot]
    # How many of its polls could not be read back.
    damaged: int


class SpoolStatus(NamedTuple):
    waiting: int = 0
    set_aside: int = 0
    size_bytes: int = 0


class _Difference(msgspec.Struct):
    changed: Snapshot
    removed: dict[str, list[int | str]]


class Spool:
    """One collector's use of the file, which others may share. No file is made until it is needed."""

    def __init__(self, data_dir: Path, limit_mib: int) -> None:
        self.path, self.limit_bytes = data_dir / "spool" / "spool.sqlite", limit_mib * 2**20
        self._aside = False
        self._chain: int | None = None
        self._parts: dict[str, Mapping[Any, Any]] = {}

    def for_refused_polls(self) -> "Spool":
        """These wait for the collector's next start. They leave half of the room to outages."""
        other = copy.copy(self)
        other.limit_bytes, other._aside = self.limit_bytes // 2, True
        other._end_chain()
        return other

    def append(self, snapshot: Snapshot) -> None:
        with self._transaction() as file:
            status = SpoolStatus(*file.execute(_SQL["status"]).fetchone())
            # Another collector of the same cluster may have replayed the chain.
            (length,) = file.execute(_SQL["chain_length"], [self._chain, self._aside]).fetchone()
            if length in (0, CHAIN_POLLS):
                self._end_chain()
            data = zlib.compress(msgspec.msgpack.encode(_difference(self._parts, snapshot)), 1)
            if status.size_bytes + len(data) > self.limit_bytes:
                raise SpoolError(
                    f"the spool {self.path} is full at {self.limit_bytes >> 20} MiB: "
                    "restore the database, or raise spool_limit_mib."
                )
            row = (
                self._chain,
                snapshot.source,
                snapshot.cluster,
                snapshot.time,
                self._aside,
                len(data),
                data,
            )
            row_id = file.execute(_SQL["append"], row).lastrowid
            self._chain = self._chain or row_id
            self._parts |= _parts(snapshot)

    def oldest(self, source: str, cluster: str | None) -> Chain | None:
        """Of this address or, should that have changed, of this cluster."""
        if not self._exists():
            return None
        with self._transaction() as file:
            rows = file.execute(_SQL["oldest_chain"], [source, cluster]).fetchall()
        parts: dict[str, Mapping[Any, Any]] = {}
        snapshots = []
        with contextlib.suppress(zlib.error, msgspec.DecodeError, KeyError, TypeError):
            for _, data in rows:
                snapshots.append(
                    _restored(parts, msgspec.msgpack.decode(zlib.decompress(data), type=_Difference))
                )
                parts |= _parts(snapshots[-1])
        return Chain(rows[0][0], rows[-1][0], snapshots, len(rows) - len(snapshots)) if rows else None

    def holds(self, source: str, cluster: str | None) -> bool:
        if not self._exists():
            return False
        with self._transaction() as file:
            return bool(file.execute(_SQL["holds"], [source, cluster]).fetchone()[0])

    def remove(self, chain: Chain) -> None:
        with self._transaction() as file:
            file.execute(_SQL["remove_chain"], {"first": chain.first_id, "last": chain.last_id})

    def set_aside(self, chain: Chain) -> None:
        """Keeps a chain for a collector's next start. A later release may be able to read it."""
        with self._transaction() as file:
            file.execute(_SQL["set_aside"], [chain.first_id])

    def retry_set_aside(self, source: str) -> None:
        if self._exists():
            with self._transaction() as file:
                file.execute(_SQL["retry_set_aside"], [source])

    def status(self) -> SpoolStatus:
        if not self._exists():
            return SpoolStatus()
        with self._transaction() as file:
            return SpoolStatus(*file.execute(_SQL["status"]).fetchone())

    def check_writable(self) -> None:
        folder = next(each for each in (self.path, *self.path.parents) if os.path.lexists(each))
        if not os.access(folder, os.W_OK | os.R_OK):
            raise SpoolError(
                f"polls cannot wait in {self.path}, as {folder} is not writable. Check --data-dir."
            )

    def _exists(self) -> bool:
        # Unlike Path.exists, this does not raise for a folder that is closed to us.
        return os.path.lexists(self.path)

    def _end_chain(self) -> None:
        self._chain, self._parts = None, {}

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as file:
                (version,) = file.execute(_SQL["format"]).fetchone()
                if version > FORMAT:
                    raise SpoolError(f"{self.path} was written by a newer monster: upgrade this one")
                if not version:
                    self.path.chmod(0o600)
                    file.executescript(_SQL["create"])
                file.execute(_SQL["begin"])
                yield file
                file.commit()
        except (OSError, sqlite3.Error) as error:
            self._end_chain()
            raise SpoolError(
                f"cannot use the spool {self.path}: {error}. Check its disk, or move the file away."
            ) from None


def _parts(snapshot: Snapshot) -> dict[str, Mapping[Any, Any]]:
    return {name: part for name in _KEYED_PARTS if (part := getattr(snapshot, name)) is not None}


def _difference(before: Mapping[str, Mapping[Any, Any]], snapshot: Snapshot) -> _Difference:
    changed: dict[str, Any] = {}
    removed = {}
    for name, part in _parts(snapshot).items():
        old = before.get(name, {})
        changed[name] = {key: value for key, value in part.items() if old.get(key, ...) != value}
        removed[name] = list(old.keys() - part.keys())
    return _Difference(replace(snapshot, **changed), removed)


def _restored(before: Mapping[str, Mapping[Any, Any]], difference: _Difference) -> Snapshot:
    whole: dict[str, Any] = {}
    for name, changed in _parts(difference.changed).items():
        whole[name] = {**before.get(name, {}), **changed}
        for key in difference.removed[name]:
            del whole[name][key]
    return replace(difference.changed, **whole)
