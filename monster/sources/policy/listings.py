"""Reads a reply that is a list of records, and validates only those that differ from the last list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec

from monster.errors import SlurmError
from monster.sources.slurm.client import Response
from monster.sources.slurm.replies import Splitter
from monster.sources.slurm.values import why_unreadable

T = TypeVar("T")


@dataclass
class Listing(Generic[T]):
    records: list[T] = field(default_factory=list)
    # For each record that could not be read, why.
    unreadable: list[str] = field(default_factory=list)
    # Slurm's own name for the cluster, from v0.0.40 on.
    cluster: str | None = None


class ListingReader(Generic[T]):
    def __init__(self, parse: Callable[[str], T]) -> None:
        """`parse` takes a record's JSON, and raises ValueError."""
        self._parse = parse
        # The records of the last list, and of the replies since, by the hash of their JSON.
        self._known: dict[int, T] = {}
        self._since: dict[int, T] = {}

    def end_list(self) -> None:
        """Says that the replies read so far are one list, whose records need not be validated again."""
        self._known, self._since = self._since, {}

    def read(self, response: Response, key: str) -> Listing[T]:
        """Reads the list under `key`. Raises SlurmError for an error, even with status 200."""
        listing: Listing[T] = Listing()
        seen: dict[int, T] = {}

        def take(batch: Sequence[msgspec.Raw]) -> None:
            for text in map(bytes, batch):
                digest = hash(text)
                try:
                    seen[digest] = self._known.get(digest) or self._parse(text.decode(errors="replace"))
                except ValueError as error:
                    listing.unreadable.append(why_unreadable(error))

        is_accounting = response.path.startswith("/slurmdb/")
        envelope = Splitter(key, msgspec.Raw, accounting_errors_hide_data=is_accounting).split(response, take)
        if errors := [each for each in envelope.errors or () if is_accounting or not each.about_accounting]:
            raise SlurmError(f"{response.path} is incomplete ({errors[0]}). Check slurmrestd's log.")
        self._since |= seen
        listing.records, listing.cluster = list(seen.values()), envelope.cluster
        return listing
