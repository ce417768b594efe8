"""Collects one cluster: polls it, stores the result, and stands by while another collector does so."""

import contextlib
import math
import time
from dataclasses import dataclass

import structlog

from monster.collect.delivery import Delivery
from monster.collect.poller import Clock, Poller
from monster.collect.slurmdbd import Follower
from monster.errors import DatabaseError, MonsterError, SettingsError
from monster.parse.visibility import held_by_nobody, hidden_jobs_message
from monster.records import Snapshot
from monster.settings import Settings
from monster.store import rollups
from monster.store.database import Database, DatabaseUnavailable
from monster.store.session import Session
from monster.store.spool import Spool, SpoolError
from monster.store.turns import Turns
from monster.store.writer import UNNAMED, Writer

_TIDYING_SECONDS = 2
_SHORTEST_LOCK_WAIT = 5

log = structlog.get_logger()


@dataclass
class Health:
    polls: int = 0
    failed_polls: int = 0
    last_good_time: int | None = None
    database_up: bool = False
    spooled_polls: int = 0
    spool_bytes: int = 0
    spool_limit_bytes: int = 0


class Collector:
    def __init__(self, settings: Settings, clock: Clock = time.time) -> None:
        """Wrong settings are refused here, before `attach` makes a database."""
        self.settings = settings
        self.poller = Poller(settings, clock)
        self.latest: Snapshot | None = None
        self.standing_by = False
        self.health = Health()
        self._cluster = settings.cluster
        self._stopping = False
        self._unexplained: set[str] = set()

    def attach(self, database: Database) -> None:
        """A database that is down is no reason not to start."""
        settings = self.settings
        # Waiting for a lock must not cost the next poll.
        lock_timeout = max(settings.interval / 4, _SHORTEST_LOCK_WAIT)
        self._session = Session(database, settings.database.timeout, lock_timeout)
        self._turns = Turns(self._session, settings.interval)
        writer = self._writer = Writer(self._session, accept_new_nodes=settings.accept_new_nodes)
        self._follower = Follower(settings, database)
        self._spool = Spool(settings.data_dir, settings.spool_limit_mib)
        self._delivery = Delivery(writer, self._spool, self.poller.source)
        try:
            self._spool.check_writable()
        except SpoolError as error:
            log.warning("an outage of the database would lose polls", error=str(error))
        try:
            self._session.open()
        except DatabaseUnavailable as error:
            log.error("starting without the database", error=str(error))

    def once(self) -> None:
        """One poll, whether or not another collector is at work. Raises if it failed."""
        snapshot = self.poller.poll()
        outcome = self._delivery.send(snapshot, math.inf)
        if outcome == "late":
            # Polls are keyed by the second, and the last one may have been in this very second.
            time.sleep(1)
            snapshot = self.poller.poll()
            outcome = self._delivery.send(snapshot, math.inf)
        self._conclude(snapshot, outcome)
        self.follow_accounting()

    def follow_accounting(self) -> None:
        """Reads slurmdbd if that is due. Another thread may call it during a poll."""
        if self._cluster and self.health.last_good_time and not self.standing_by:
            self._follower.follow(self._cluster)

    def tick(self) -> None:
        """One turn of the schedule. Raises if it failed."""
        health = self.health
        try:
            self._tick()
            health.polls += not self.standing_by
        except MonsterError:
            health.polls, health.failed_polls = health.polls + 1, health.failed_polls + 1
            raise
        finally:
            health.database_up, health.spool_limit_bytes = self._session.is_open, self._spool.limit_bytes
            with contextlib.suppress(SpoolError):
                health.spooled_polls, _, health.spool_bytes = self._spool.status()

    def _tick(self) -> None:
        patience = self.settings.interval / 2
        snapshot = None if self._cluster else self.poller.poll()
        self._cluster = self._cluster or self.poller.cluster
        try:
            if self._another_is_at_work():
                self._delivery.replay(self._cluster, patience)
                return
            unavailable = None
        except DatabaseUnavailable as error:
            unavailable = error
        snapshot = self.latest = snapshot or self.poller.poll()
        if self._stopping and snapshot.error:
            return
        try:
            if unavailable:
                self._delivery.keep(snapshot, unavailable)
            outcome = self._delivery.send(snapshot, patience)
            self._turns.note(
                self._writer.jobs_seen, succeeded=outcome != "late" and snapshot.jobs is not None
            )
            self._conclude(snapshot, outcome)
        finally:
            self.poller.refresh()

    def stop(self) -> None:
        """From another thread: ends the requests under way. A poll already fetched is still stored."""
        self._stopping = True
        self.poller.close()
        self._follower.stop()

    def abort(self) -> None:
        """From another thread: sends a write that is under way to the spool."""
        self._session.abort()
        self._follower.session.abort()

    def close(self) -> None:
        self.stop()
        self._session.close()
        self._follower.session.close()

    def _another_is_at_work(self) -> bool:
        waiting = self._turns.must_wait(self._cluster, int(self.poller.clock()))
        if waiting != self.standing_by:
            log.info("another collector is at work: standing by" if waiting else "taking over")
        self.standing_by = waiting
        return waiting

    def _conclude(self, snapshot: Snapshot, outcome: str) -> None:
        self._cluster = snapshot.cluster or self._cluster
        if snapshot.rejections:
            first = snapshot.rejections[0].reason
            log.warning(
                "records are set aside in rejected_records", count=len(snapshot.rejections), first=first
            )
        if snapshot.field_rejections:
            first = snapshot.field_rejections[0].reason
            log.warning(
                "fields cannot be read, and are unknown", count=snapshot.unreadable_fields, first=first
            )
        if snapshot.error:
            raise (SettingsError if snapshot.error == UNNAMED else MonsterError)(snapshot.error)
        if outcome == "late":
            raise MonsterError(f"another collector has stored a poll of {snapshot.cluster} that is no older")
        self.health.last_good_time = snapshot.time
        self._watch_visibility(snapshot)
        sizes = {"nodes": len(snapshot.nodes or ()), "jobs": len(snapshot.jobs or ())}
        log.info(
            f"{outcome} a poll",
            cluster=snapshot.cluster,
            **sizes,
            seconds=round(snapshot.duration_seconds, 2),
        )
        if snapshot.cluster and outcome == "stored" and not self._stopping:
            self._tidy(snapshot.cluster)

    def _tidy(self, cluster: str) -> None:
        seconds = min(self.settings.interval / 4, _TIDYING_SECONDS)
        try:
            rollups.tidy(self._session, cluster, seconds, self.settings.database.retention_days)
        except DatabaseError as error:
            log.error("rollups and retention wait for a later poll", error=str(error))

    def _watch_visibility(self, snapshot: Snapshot) -> None:
        unexplained = held_by_nobody(snapshot)
        # A job that ends between two requests looks the same, but not twice.
        hidden, self._unexplained = unexplained & self._unexplained, unexplained
        if hidden:
            log.error("jobs are missing from the history", error=hidden_jobs_message(hidden))
