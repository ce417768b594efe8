"""One poll of slurmctld: asks slurmrestd, and makes a Snapshot of what it said. It needs no database."""

import time

from msgspec.structs import replace

from monster.collect.hosts import Hosts
from monster.collect.polling import Clock, take_poll
from monster.parse.snapshot import Assembler
from monster.records import Snapshot
from monster.settings import Settings
from monster.sources.slurm.slurmctld import Slurmctld


class Poller:
    def __init__(self, settings: Settings, clock: Clock = time.time) -> None:
        self._settings, self._clock = settings, clock
        self._slurmctld = Slurmctld(settings.slurm, settings.interval)
        self.address, self.tokens = self._slurmctld.url, self._slurmctld.tokens
        self._cluster = settings.cluster
        self._hosts = Hosts(settings.hosts, settings.host_rules)
        self._assembler = Assembler(settings.capacity)

    def poll(self, *, jobs: bool = True) -> Snapshot:
        """Polls for a command that runs without a collector. A failure is in the Snapshot, not raised."""
        blank = Snapshot(
            time=int(self._clock()),
            interval_seconds=self._settings.interval,
            address=self.address,
            cluster=self._cluster,
        )
        return take_poll(blank, lambda blank: self.read(blank, jobs=jobs))

    def read(self, blank: Snapshot, *, jobs: bool = True) -> Snapshot:
        """Gives a copy of the blank poll with all that Slurm gave, and an error for what it did not."""
        answers = self._slurmctld.ask(blank.time, jobs=jobs)
        self._cluster = self._settings.cluster or answers.cluster or self._cluster
        try:
            return self._assembler.assemble(
                replace(blank, cluster=self._cluster), answers, self._hosts.current()
            )
        except Exception:
            # Its totals may be half updated.
            self._assembler = Assembler(self._settings.capacity)
            raise

    def refresh(self) -> None:
        """Fetches the jobs that are merely getting stale, so that no poll has to. Call it between polls."""
        self._slurmctld.refresh(int(self._clock()))

    def close(self) -> None:
        self._slurmctld.close()
