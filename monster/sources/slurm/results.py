"""Holds what slurmrestd said in one poll, as records."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import msgspec

from monster.records import (
    Diagnostics,
    Node,
    Partition,
    Rejection,
    ReportedJob,
    Reservation,
    Sample,
)

R = TypeVar("R")
V = TypeVar("V")


class Entry(msgspec.Struct, Generic[R, V], gc=False):
    """A record, and its volatile values. An unchanged record is the same object in every reply."""

    key: Any
    record: R
    values: V
    # Hashes of the JSON that the record and the values were read from.
    digest: int
    values_digest: int
    # The fields that could not be read, and are unknown in the record and in its values.
    unreadable: tuple[Rejection, ...] = ()
    unreadable_values: tuple[Rejection, ...] = ()


@dataclass
class Reply(Generic[R, V]):
    """The records of one endpoint, by id or name, and those that were rejected."""

    entries: dict[Any, Entry[R, V]] = field(default_factory=dict)
    rejections: list[Rejection] = field(default_factory=list)
    cluster: str | None = None
    release: str | None = None
    # The keys whose records could not be read, so that their last good ones stand in.
    stand_ins: set[Any] = field(default_factory=set)


@dataclass
class PollResults:
    """The replies of all the endpoints. A part is None when it was not given."""

    nodes: Reply[Node, Sample] | None = None
    partitions: Reply[Partition, None] | None = None
    reservations: Reply[Reservation, None] | None = None
    jobs: Reply[ReportedJob, int | None] | None = None
    diagnostics: Diagnostics | None = None
    # As in Snapshot.
    queue_time: int | None = None
    details_times: dict[int, int] | None = None
    errors: list[str] = field(default_factory=list)
    api_version: str | None = None
    release: str | None = None
    cluster: str | None = None

    @property
    def sorts_node_names(self) -> bool:
        """Whether Slurm sorts a job's node names but leaves its shares in node order, as up to 21.08."""
        return (self.release or "").startswith(("20.", "21."))
