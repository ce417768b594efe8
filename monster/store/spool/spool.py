"""One source's polls in the spool.

They are kept in chains: one whole poll, then the next few as differences. A chain is deleted once it is
stored. The database's mark makes it safe to send one twice.
"""

import contextlib
import os
from pathlib import Path
from typing import Any, Generic, NamedTuple

from monster.records.polls import P
from monster.store.spool.codec import DECODING_ERRORS, ChainCodec
from monster.store.spool.file import SQL, SpoolError, transaction

CHAIN_POLLS = 30


class Chain(NamedTuple, Generic[P]):
    first_id: int
    last_id: int
    polls: list[P]
    # How many more it has that cannot be read back.
    damaged: int


class SpoolStatus(NamedTuple):
    waiting: int = 0
    set_aside: int = 0
    size_bytes: int = 0


class Spool(Generic[P]):
    """One worker's use of the file. No file is made until it is needed."""

    def __init__(
        self,
        data_dir: Path,
        source: str,
        poll_type: type[P],
        limit_bytes: int,
        *,
        aside: bool = False,
        chain_polls: int = CHAIN_POLLS,
    ) -> None:
        self.path, self.limit_bytes = data_dir / "spool" / "spool.sqlite", limit_bytes
        self._data_dir, self._source, self._poll_type, self._aside = data_dir, source, poll_type, aside
        self._chain_polls = chain_polls
        self._start_chain()

    def for_refused_polls(self) -> "Spool[P]":
        """Gives the spool for polls that wait for the next start. They leave half of the room to outages."""
        return Spool(
            self._data_dir,
            self._source,
            self._poll_type,
            self.limit_bytes // 2,
            aside=True,
            chain_polls=self._chain_polls,
        )

    def append(self, poll: P) -> None:
        try:
            self._append(poll)
        except SpoolError:
            # The next poll must not be a difference from one that was not kept.
            self._start_chain()
            raise

    def oldest(self, address: str, cluster: str | None) -> Chain[P] | None:
        """Gives the oldest chain of this address or, should that have changed, of this cluster."""
        rows = self._execute("oldest_chain", address=address, cluster=cluster)
        codec, polls = ChainCodec(self._poll_type), []
        with contextlib.suppress(*DECODING_ERRORS):
            for _, data in rows:
                polls.append(codec.decode(data))
        return Chain(rows[0][0], rows[-1][0], polls, len(rows) - len(polls)) if rows else None

    def holds(self, address: str, cluster: str | None) -> bool:
        return bool(self._execute("any_waiting", address=address, cluster=cluster))

    def remove(self, chain: Chain[P]) -> None:
        self._execute("remove_chain", first=chain.first_id, last=chain.last_id)

    def set_aside(self, chain: Chain[P]) -> None:
        """Keeps a chain for a collector's next start. A later release may be able to read it."""
        self._execute("set_aside", first=chain.first_id)

    def retry_set_aside(self, address: str) -> None:
        self._execute("retry_set_aside", address=address)

    def status(self) -> SpoolStatus:
        rows = self._execute("status")
        return SpoolStatus(*rows[0]) if rows else SpoolStatus()

    def check_writable(self) -> None:
        folder = next(each for each in (self.path, *self.path.parents) if os.path.lexists(each))
        if not os.access(folder, os.W_OK | os.R_OK):
            raise SpoolError(
                f"polls cannot wait in {self.path}, as {folder} is not writable. Check --data-dir."
            )

    def _start_chain(self) -> None:
        self._chain: int | None = None
        self._codec = ChainCodec(self._poll_type)

    def _append(self, poll: P) -> None:
        own = {"source": self._source, "aside": self._aside}
        with transaction(self.path) as file:
            status = SpoolStatus(*file.execute(SQL["status"], own).fetchone())
            # Another collector of the same cluster may have replayed the chain.
            (length,) = file.execute(SQL["chain_length"], own | {"first": self._chain}).fetchone()
            if length in (0, self._chain_polls):
                self._start_chain()
            data = self._codec.encode(poll)
            if status.size_bytes + len(data) > self.limit_bytes:
                raise SpoolError(
                    f"the spool {self.path} is full, with {self.limit_bytes / 2**20:,.0f} MiB for "
                    f"{self._source}: restore the database, or raise spool_limit_mib."
                )
            entry = {"address": poll.address, "cluster": poll.cluster, "time": poll.time, "data": data}
            entry_id = file.execute(SQL["append"], own | entry | {"follows": self._chain}).lastrowid
            self._chain = self._chain or entry_id

    def _execute(self, statement: str, **parameters: object) -> list[Any]:
        """Runs a statement on this source's entries. Without a file there are none."""
        # Unlike Path.exists, this does not raise for a folder that is closed to us.
        if not os.path.lexists(self.path):
            return []
        with transaction(self.path) as file:
            return file.execute(SQL[statement], parameters | {"source": self._source}).fetchall()
