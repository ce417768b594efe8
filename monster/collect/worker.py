"""Runs one source of one cluster: polls it, stores the result, or stands by while another collector does."""

import contextlib
import math
import time
from dataclasses import dataclass
from typing import Generic, Literal

import structlog
from msgspec.structs import replace

from monster.collect.delivery import Delivery
from monster.collect.polling import NothingToRead
from monster.collect.source import Source
from monster.errors import DatabaseError, MonsterError, SettingsError
from monster.records import Poll
from monster.records.polls import P
from monster.store.database import Database, DatabaseUnavailable
from monster.store.leader_lock import LeaderLock
from monster.store.poll_log import Receipt
from monster.store.pruning import roll_up_and_prune
from monster.store.session import Session
from monster.store.snapshot_writer import UNNAMED
from monster.store.spool import Spool, SpoolError

# In seconds.
_SHORTEST_LOCK_WAIT = 5
_LONGEST_UPKEEP = 2

log = structlog.get_logger()


@dataclass
class Health:
    polls: int = 0
    failed_polls: int = 0
    last_good_time: int | None = None
    standing_by: bool = False
    # False once the source has had nothing to read, until it has.
    offered: bool = True
    database_up: bool = False
    spooled_polls: int = 0
    spool_bytes: int = 0
    spool_limit_bytes: int = 0


class Worker(Generic[P]):
    """Has a connection, a lock and a share of the spool of its own, so that it outlives others' trouble."""

    def __init__(self, source: Source[P], database: Database, spool_limit_bytes: int) -> None:
        settings = source.settings
        self.source, self.interval = source, source.interval(settings)
        # Waiting for a lock must not cost the next poll.
        lock_timeout = max(self.interval / 4, _SHORTEST_LOCK_WAIT)
        self.session = Session(database, settings.database.timeout, lock_timeout)
        self.writer = source.writer(self.session)
        self.spool = Spool(
            settings.data_dir,
            source.name,
            source.poll_type,
            spool_limit_bytes,
            chain_polls=source.spool_chain_polls,
        )
        self.health = Health(spool_limit_bytes=spool_limit_bytes)
        # The last poll, for the metrics. Another thread reads it.
        self.latest: P | None = None
        # Whether the database has found the source's polls to be of the cluster that they name.
        self.identity: Literal["unchecked", "accepted", "refused"] = "unchecked"
        self._leader_lock = LeaderLock(self.writer, source.name + source.part(settings), self.interval)
        self._delivery = Delivery(self.writer, self.spool, source.address)
        # A worker also stands by while its source is not ready, which is nothing to log.
        self._lock_is_taken = False
        self._stopping = False

    def tick(self) -> None:
        """Takes one turn of the schedule. Raises MonsterError if its poll failed."""
        health = self.health
        try:
            self._take_turn()
        except NothingToRead:
            self._go_without_poll()
        except MonsterError:
            health.polls += 1
            health.failed_polls += 1
            raise
        else:
            if not health.standing_by:
                health.polls += 1
        finally:
            health.database_up = self.session.is_open
            with contextlib.suppress(SpoolError):
                health.spooled_polls, _, health.spool_bytes = self.spool.status()

    def once(self) -> None:
        """Polls and stores, whether or not another collector is at work. Raises MonsterError if it failed."""
        self.source.is_last_poll = True
        try:
            poll, receipt = self.collect()
            if receipt.outcome == "late":
                # Polls are keyed by the second, and the last one may have been in this very second.
                time.sleep(1)
                poll, receipt = self.collect()
            if poll.error and not poll.is_failure:
                log.warning("the poll is incomplete", source=self.source.name, error=poll.error)
                return
            _raise_if_failed(poll, receipt)
            while self.source.is_behind:
                _raise_if_failed(*self.collect())
        except NothingToRead:
            self._go_without_poll()

    def collect(self, poll: P | None = None, replay_seconds: float = math.inf) -> tuple[P, Receipt]:
        """Makes a poll unless one is given, and stores it. Raises only if it has to wait in the spool."""
        poll = poll or self._poll()
        receipt = self._delivery.send(poll, replay_seconds)
        self.source.cluster = receipt.cluster or self.source.cluster
        if receipt.outcome == "refused":
            self.identity = "refused"
            poll = replace(poll.failed(receipt.reason or ""), cluster=None)
        else:
            if receipt.outcome == "stored" and poll.closes_gap:
                self.identity = "accepted"
            poll = replace(poll, cluster=receipt.cluster, error=receipt.reason or poll.error)
        self.latest = poll
        if poll.error is None and receipt.outcome != "late":
            self._after_good_poll(poll, receipt)
        return poll, receipt

    def stand_by(self) -> None:
        """Leaves the source to another collector. Closing the connection frees the lock."""
        self.health.standing_by = True
        self.source.stand_by()
        self.session.close()

    def stop(self) -> None:
        """Ends the requests under way. A poll already read is still stored. Another thread calls this."""
        self._stopping = True
        self.source.close()

    def close(self) -> None:
        """Stores what a stopped source still holds, and ends the connection."""
        if leftover := self.source.take_leftover():
            try:
                self._delivery.send(leftover, 0)
            except MonsterError as error:
                log.error("the last readings are not stored yet", error=str(error))
        self.session.close()

    def _take_turn(self) -> None:
        replay_seconds = self.interval / 2
        # The lock needs the cluster's name, which only a poll may tell.
        poll = None if self.source.cluster else self._poll()
        outage = None
        try:
            if self._must_stand_by():
                self.source.stand_by()
                self._delivery.replay(self.source.cluster, replay_seconds)
                return
        except DatabaseUnavailable as error:
            outage = error
        poll = poll or self._poll()
        try:
            self._deliver(poll, outage, replay_seconds)
            while self.source.is_behind and not self._stopping:
                self._deliver(self._poll(), None, replay_seconds)
        finally:
            if not self._stopping:
                self.source.between_polls()

    def _go_without_poll(self) -> None:
        """Stores what still waits in the spool from when the source had something to read."""
        self.latest, self.health.offered = None, False
        with contextlib.suppress(DatabaseUnavailable):
            self._delivery.replay(self.source.cluster, self.interval / 2)

    def _poll(self) -> P:
        poll = self.latest = self.source.poll()
        self.health.offered = True
        self.source.cluster = poll.cluster or self.source.cluster
        return poll

    def _deliver(self, poll: P, outage: DatabaseUnavailable | None, replay_seconds: float) -> None:
        if self._stopping and poll.error:
            # It failed only because the collector was stopped.
            return
        if outage:
            self._delivery.spool_and_raise(poll, outage)
        poll, receipt = self.collect(poll, replay_seconds)
        if receipt.outcome != "late" and poll.closes_gap:
            self._leader_lock.note_success(receipt.time)
        else:
            self._leader_lock.note_failure()
        _raise_if_failed(poll, receipt)

    def _must_stand_by(self) -> bool:
        standing_by = self._leader_lock.must_stand_by(self.source.cluster, int(self.source.clock()))
        if standing_by != self._lock_is_taken:
            log.info("another collector is at work: standing by" if standing_by else "taking over")
        self.health.standing_by = self._lock_is_taken = standing_by
        return standing_by

    def _after_good_poll(self, poll: P, receipt: Receipt) -> None:
        self.health.last_good_time = poll.time
        if (figures := self.source.summary(poll)) is not None:
            seconds = round(poll.duration_seconds, 2)
            log.info(f"{receipt.outcome} a poll", cluster=poll.cluster, **figures, seconds=seconds)
        if receipt.outcome == "stored" and not self._stopping:
            self._roll_up_and_prune(poll)

    def _roll_up_and_prune(self, poll: P) -> None:
        assert poll.cluster
        seconds = min(self.interval / 4, _LONGEST_UPKEEP)
        days = self.source.settings.database.retention_days
        try:
            roll_up_and_prune(self.session, poll.cluster, seconds, days, self.source.name)
        except DatabaseError as error:
            log.error("rollups and retention wait for a later poll", error=str(error))


def _raise_if_failed(poll: Poll, receipt: Receipt) -> None:
    if poll.error == UNNAMED:
        raise SettingsError(poll.error)
    if poll.error:
        raise MonsterError(poll.error)
    if receipt.outcome == "late":
        raise MonsterError(f"another collector has stored a poll of {poll.cluster} that is no older")
