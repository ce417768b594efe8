"""The contract that every polled source meets."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, Literal

from monster.collect.polling import Clock, take_poll
from monster.records import Snapshot
from monster.records.polls import P
from monster.settings import Settings
from monster.store.bulk import Bulk
from monster.store.poll_log import LoggedWriter, Writer
from monster.store.session import Session
from monster.store.spool.spool import CHAIN_POLLS

# The network that a source is on, as `collect --only` names it.
Kind = Literal["slurm", "bmc"]


class Source(ABC, Generic[P]):
    """Something that the collector polls for one cluster.

    A source gives its name, its type of poll, its interval, and how to read and to store a poll. From the
    collector it gets a thread on the scheduler, a database connection, a leader lock, a poll log with a
    high-water mark, a share of the spool, the upkeep of its series, health metrics and a line in `doctor`.
    """

    name: ClassVar[str]
    kind: ClassVar[Kind] = "slurm"
    # Its fields are what the spool keeps.
    poll_type: type[P]
    # The spool's room is divided among the sources in proportion to this.
    spool_weight: ClassVar[int] = 1
    # How many polls of the spool are read back, and stored, at once.
    spool_chain_polls: ClassVar[int] = CHAIN_POLLS
    # Whether it is read from slurmrestd, and so only by the collector that polls slurmctld there.
    follows_slurm: ClassVar[bool] = False
    # Whether it needs to know the cluster's nodes, and so lets the first poll of slurmctld go first.
    needs_nodes: ClassVar[bool] = False
    # What users lose while it fails. Such a source logs one warning, and `collect --once` does not fail.
    loss: ClassVar[str | None] = None

    def __init__(self, settings: Settings, clock: Clock) -> None:
        """Raises SettingsError for settings with which the source cannot work."""
        self.settings, self.clock = settings, clock
        # The collector fills this in when the settings do not.
        self.cluster = settings.cluster
        self.address = ""
        # The collector fills these in too: whether it polls slurmctld, and its last such poll.
        self.is_beside_slurm = False
        self.snapshot: Snapshot | None = None
        # Whether no poll follows the next, which must then leave nothing for later.
        self.is_last_poll = False

    @classmethod
    @abstractmethod
    def interval(cls, settings: Settings) -> int:
        """Gives the seconds between polls, or 0 if the settings turn the source off."""

    @classmethod
    def part(cls, settings: Settings) -> str:
        """Names this collector's part of a source that several split. Each part has its own lock and log."""
        return ""

    @abstractmethod
    def read(self, blank: P) -> P:
        """Gives a copy of the blank poll with what the source says. Raises MonsterError or NothingToRead."""

    def store(self, bulk: Bulk, cluster_id: int, poll: P) -> None:
        """Writes what a poll read, in the transaction that logs the poll. A failed poll has read nothing.

        A source must define this unless it has a writer of its own, as slurmctld's does.
        """
        raise NotImplementedError(f"{type(self).__name__} must define store() or writer()")

    def writer(self, session: Session) -> Writer[P]:
        """Gives the writer for the source's own connection. Most sources need only to fill in `store`."""
        part = self.part(self.settings)
        return LoggedWriter(session, self.name, self.store, follows_slurm=self.follows_slurm, part=part)

    def poll(self) -> P:
        """Reads the source once. A failure is in the poll, not raised."""
        blank = self.poll_type(
            time=int(self.clock()),
            interval_seconds=self.interval(self.settings),
            address=self.address,
            cluster=self.cluster,
            part=self.part(self.settings),
        )
        return take_poll(blank, self.read)

    @property
    def is_behind(self) -> bool:
        """Whether the last poll left more to read, so that the next should follow at once."""
        return False

    def summary(self, poll: P) -> dict[str, int] | None:
        """Gives the figures for the log's line on a good poll, or None for no such line."""
        return None

    def between_polls(self) -> None:
        """Does work that makes the next poll quicker."""

    def stand_by(self) -> None:
        """Lets go of what the collector that now polls the source needs, such as logins."""

    def take_leftover(self) -> P | None:
        """Gives what came after the last poll, once the source is closed."""
        return None

    def close(self) -> None:
        """Ends the requests under way. Another thread calls this."""
