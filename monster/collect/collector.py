"""Collects one cluster, with a worker for each of its sources."""

import time
from collections.abc import Callable
from typing import Any

import structlog

from monster.collect.delivery import PollLost
from monster.collect.polled import enabled_sources, spool_limit_bytes
from monster.collect.polled.slurm import SlurmSource
from monster.collect.polling import Clock
from monster.collect.source import Kind
from monster.collect.worker import Worker
from monster.errors import DatabaseError, MonsterError, SettingsError
from monster.records import Snapshot
from monster.settings import Settings
from monster.store.clusters import cluster_names
from monster.store.database import Database, DatabaseUnavailable
from monster.store.energy import keep_energy_rolled
from monster.store.rates import store_rates
from monster.store.session import Session
from monster.store.spool import SpoolError

log = structlog.get_logger()


# How long a source that needs the nodes waits for the first poll of a slurmrestd that may hang.
_FIRST_POLL_SECONDS = 15
# How often energy is rolled up.
ENERGY_SECONDS = 60


class Collector:
    def __init__(self, settings: Settings, clock: Clock = time.time, only: Kind | None = None) -> None:
        """Raises SettingsError for wrong settings, before `attach` makes a database."""
        self.settings, self.clock = settings, clock
        chosen = enabled_sources(settings, only)
        self._sources = [source(settings, clock) for source in chosen]
        self.polls_slurm = SlurmSource in chosen
        self.workers: dict[str, Worker[Any]] = {}
        self._energy_session: Session | None = None
        self._is_stopping = False
        # Settings without rates leave the stored ones alone.
        self._rates_to_store = settings.report.price_list()
        self._warned_of: set[str] = set()
        self._first_poll_due = time.monotonic() + _FIRST_POLL_SECONDS

    @property
    def slurm(self) -> Worker[Snapshot]:
        """The worker that polls slurmctld. There is one only if `polls_slurm`."""
        return self.workers[SlurmSource.name]

    @property
    def first(self) -> Worker[Any]:
        """The worker whose source names the cluster: that of slurmctld, if there is one."""
        return next(iter(self.workers.values()))

    def attach(self, database: Database) -> None:
        """Gives each source its worker. A database that is down is no reason not to start."""
        for source in self._sources:
            source.is_beside_slurm = self.polls_slurm
            self.workers[source.name] = Worker(
                source, database, spool_limit_bytes(self.settings, type(source))
            )
        self._energy_session = Session(database, self.settings.database.timeout)
        try:
            self.first.spool.check_writable()
        except SpoolError as error:
            log.warning("an outage of the database would lose polls", error=str(error))
        stored = []
        try:
            self.first.session.open()
            with self.first.session.transaction() as bulk:
                stored = cluster_names(bulk.connection)
        except DatabaseUnavailable as error:
            log.error("starting without the database", error=str(error))
        if not self.polls_slurm and not self.settings.cluster:
            if len(stored) != 1:
                raise SettingsError(
                    "without Slurm, nothing says which cluster this is: name it with --cluster"
                )
            self.first.source.cluster = stored[0]

    def is_ready(self, name: str) -> bool:
        """Whether a source can be polled by now. All but the first need to know their cluster."""
        source, first = self.workers[name].source, self.first
        if source is first.source:
            return True
        if not first.source.cluster or first.identity == "refused":
            return False
        if source.follows_slurm:
            return self._is_slurm_trusted() and not first.health.standing_by
        if source.needs_nodes and not self._is_slurm_trusted():
            has_tried = first.health.standing_by or (
                first.latest is not None and first.latest.error is not None
            )
            return has_tried or time.monotonic() > self._first_poll_due
        return True

    def _is_slurm_trusted(self) -> bool:
        # Before a poll is accepted, this slurmrestd may belong to another cluster of the same name.
        # During an outage that cannot be known, so the writer checks the address later.
        spooling = self.slurm.identity == "unchecked" and self.slurm.health.spooled_polls > 0
        return self.slurm.identity == "accepted" or spooling

    def tick(self, name: str) -> None:
        """Takes one turn of a source's schedule. Raises MonsterError if a poll failed that users rely on."""
        self._run(self.workers[name], Worker.tick)

    def roll_up_energy(self) -> None:
        """Looks after the rollups of energy, which follow several sources and must delay none."""
        cluster = self.first.source.cluster
        is_at_work = any(
            worker.health.last_good_time and worker.session.is_open and not worker.health.standing_by
            for worker in self.workers.values()
        )
        if not (self._energy_session and cluster and is_at_work):
            return
        try:
            keep_energy_rolled(self._energy_session, cluster, ENERGY_SECONDS / 2)
        except DatabaseError as error:
            if not self._is_stopping:
                log.warning("the rollups of energy wait for the next try", error=str(error))

    def once(self) -> None:
        """Polls each source once, whether or not another collector is at work. Raises as `tick` does."""
        failures = []
        for worker in self.workers.values():
            try:
                self._run(worker, Worker.once)
            except MonsterError as error:
                failures.append(error)
        self.roll_up_energy()
        if failures:
            raise failures[0]

    def stop(self) -> None:
        """Ends the requests under way. A poll already read is still stored. Another thread calls this."""
        self._is_stopping = True
        if self._energy_session:
            self._energy_session.abort()
        for worker in self.workers.values():
            worker.stop()

    def abort(self) -> None:
        """Sends the writes under way to the spool. Another thread calls this."""
        for worker in self.workers.values():
            worker.session.abort()

    def close(self) -> None:
        self.stop()
        for worker in self.workers.values():
            worker.close()
        if self._energy_session:
            self._energy_session.close()

    def _run(self, worker: Worker[Any], turn: Callable[[Worker[Any]], None]) -> None:
        source = worker.source
        if not self.is_ready(source.name):
            worker.stand_by()
            return
        source.cluster = self.first.source.cluster
        if (source.needs_nodes or source.follows_slurm) and self.polls_slurm:
            is_current = self._is_slurm_trusted() and not self.slurm.health.standing_by
            source.snapshot = self.slurm.latest if is_current else None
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
            if source.name == SlurmSource.name:
                self._store_rates()

    def _store_rates(self) -> None:
        """Stores the rates of the settings once, after this collector's first good turn.

        A standby does not wait until it takes over, since by then the stored rates may be the newer ones.
        """
        worker, prices = self.slurm, self._rates_to_store
        is_ready = worker.session.is_open and (
            worker.identity == "accepted" or (worker.identity == "unchecked" and worker.health.standing_by)
        )
        if not (prices and worker.source.cluster and is_ready):
            return
        try:
            if store_rates(worker.session, worker.source.cluster, prices):
                log.info("stored the rates of the settings")
            self._rates_to_store = None
        except DatabaseError as error:
            log.warning("the rates wait for the next poll", error=str(error))
