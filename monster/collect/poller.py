"""One poll: ask Slurm, and make a Snapshot of what it said."""

import time
from collections.abc import Callable

import structlog

from monster.collect.hosts import Hosts
from monster.parse.snapshot import Assembler
from monster.records import FairShare, Snapshot
from monster.settings import Settings
from monster.slurm.shares import SharesWatch
from monster.slurm.source import Source

Clock = Callable[[], float]
log = structlog.get_logger()


class Poller:
    def __init__(self, settings: Settings, clock: Clock = time.time) -> None:
        self.clock = clock
        self._settings = settings
        self._source = Source(settings.slurm, settings.interval)
        self.source, self.tokens = self._source.url, self._source.tokens
        self.cluster = settings.cluster
        self._hosts = Hosts(settings.hosts, settings.host_rules)
        self._assembler = Assembler(settings.capacity)

    def poll(self, *, jobs: bool = True) -> Snapshot:
        """A failure is in the Snapshot, not raised."""
        began, settings = time.monotonic(), self._settings
        snapshot = Snapshot(time=int(self.clock()), interval_seconds=settings.interval, source=self.source)
        try:
            answers = self._source.ask(snapshot.time, jobs=jobs)
            self.cluster = settings.cluster or answers.cluster or self.cluster
            self._assembler.fill(snapshot, answers, self._hosts.current())
        except Exception as error:
            # A fault of monster's own must leave a recorded gap, and no half-updated totals.
            log.exception("this is a fault in monster: please report it")
            self._assembler = Assembler(settings.capacity)
            snapshot = snapshot.failed(
                f"a fault in monster ({type(error).__name__}): see the collector's log"
            )
        snapshot.cluster, snapshot.duration_seconds = self.cluster, time.monotonic() - began
        return snapshot

    def watch_shares(self, patience: float = 0) -> None:
        """From now on, also reads /shares. An answer that is not there in time goes with the next poll."""
        self._source.shares = SharesWatch(self._source.api, self._settings.interval, patience)

    def fair_shares(self) -> tuple[FairShare, ...] | None:
        """The last ones read, unless they are stale. Asks nothing of Slurm."""
        return self._source.shares.current(self.clock()) if self._source.shares else None

    def refresh(self) -> None:
        """Call between polls. It spares them the fetching of jobs that are merely getting stale."""
        self._source.refresh(int(self.clock()))

    def close(self) -> None:
        self._source.close()
