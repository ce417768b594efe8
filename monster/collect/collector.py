"""Collects one cluster, with a worker for each of its sources."""

import time
from collections.abc import Callable
from typing import Any

import structlog

from monster.collect.delivery import PollLost
from monster.collect.polled import enabled_sources, spool_limit_bytes
from monster.collect.polled.slurm import SlurmSource
from monster.collect.polling import Clock
from monster.collect.worker import Worker
from monster.errors import MonsterError
from monster.records import Snapshot
from monster.settings import Settings
from monster.store.database import Database, DatabaseUnavailable
from monster.store.spool import SpoolError

log = structlog.get_logger()


class Collector:
    def __init__(self, settings: Settings, clock: Clock = time.time) -> None:
        """Raises SettingsError for wrong settings, before `attach` makes a database."""
        self.settings, self.clock = settings, clock
        self._sources = [source(settings, clock) for source in enabled_sources(settings)]
        self.workers: dict[str, Worker[Any]] = {}
        self._warned_of: set[str] = set()

    @property
    def slurm(self) -> Worker[Snapshot]:
        """The worker that polls slurmctld."""
        return self.workers[SlurmSource.name]

    def attach(self, database: Database) -> None:
        """Gives each source its worker. A database that is down is no reason not to start."""
        for source in self._sources:
            self.workers[source.name] = Worker(
                source, database, spool_limit_bytes(self.settings, type(source))
            )
        try:
            self.slurm.spool.check_writable()
        except SpoolError as error:
            log.warning("an outage of the database would lose polls", error=str(error))
        try:
            self.slurm.session.open()
        except DatabaseUnavailable as error:
            log.error("starting without the database", error=str(error))

    def is_ready(self, name: str) -> bool:
        """Whether a source can be polled by now. All but Slurm need to know their cluster."""
        source, slurm = self.workers[name].source, self.slurm
        if source is slurm.source:
            return True
        if not slurm.source.cluster or slurm.identity == "refused":
            return False
        if source.follows_slurm:
            # Before a poll is accepted, this slurmrestd may belong to another cluster of the same name.
            # During an outage that cannot be known, so the writer checks the address later.
            spooling = slurm.identity == "unchecked" and slurm.health.spooled_polls > 0
            return (slurm.identity == "accepted" or spooling) and not slurm.health.standing_by
        return True

    def tick(self, name: str) -> None:
        """Takes one turn of a source's schedule. Raises MonsterError if a poll failed that users rely on."""
        self._run(self.workers[name], Worker.tick)

    def once(self) -> None:
        """Polls each source once, whether or not another collector is at work. Raises as `tick` does."""
        failures = []
        for worker in self.workers.values():
            try:
                self._run(worker, Worker.once)
            except MonsterError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def stop(self) -> None:
        """Ends the requests under way. A poll already read is still stored. Another thread calls this."""
        for worker in self.workers.values():
            worker.stop()

    def abort(self) -> None:
        """Sends the writes under way to the spool. Another thread calls this."""
        for worker in self.workers.values():
            worker.session.abort()

    def close(self) -> None:
        self.stop()
        for worker in self.workers.values():
            worker.session.close()

    def _run(self, worker: Worker[Any], turn: Callable[[Worker[Any]], None]) -> None:
        source = worker.source
        if not self.is_ready(source.name):
            worker.stand_by()
            return
        source.cluster = self.slurm.source.cluster
        try:
            turn(worker)
        except MonsterError as error:
            if source.loss is None or isinstance(error, PollLost):
                raise
            if source.name not in self._warned_of:
                log.warning(source.loss, error=str(error))
            self._warned_of.add(source.name)
        else:
            self._warned_of.discard(source.name)
