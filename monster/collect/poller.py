"""One poll: ask Slurm, and make a Snapshot of what it said."""

import time
from collections.abc import Callable

from monster.collect.hosts import Hosts
from monster.parse.snapshot import Assembler
from monster.records import Snapshot
from monster.settings import Settings
from monster.slurm.source import Source

Clock = Callable[[], float]


class Poller:
    def __init__(self, settings: Settings, clock: Clock = time.time) -> None:
        self.clock = clock
        self.interval = settings.interval
        self._source = Source(settings.slurm, settings.interval)
        self._hosts = Hosts(settings.hosts, settings.host_rules)
        self._assembler = Assembler(settings.capacity)
        self._given_name = settings.cluster
        self._reported_name: str | None = None

    def poll(self) -> Snapshot:
        """A failure of Slurm's is in the Snapshot, not raised."""
        began = time.monotonic()
        snapshot = Snapshot(time=int(self.clock()), interval_seconds=self.interval, source=self._source.url)
        answers = self._source.ask(snapshot.time)
        self._reported_name = answers.cluster or self._reported_name
        snapshot.cluster = self._given_name or self._reported_name
        self._assembler.fill(snapshot, answers, self._hosts.current())
        snapshot.duration_seconds = time.monotonic() - began
        return snapshot

    def refresh(self) -> None:
        """Call between polls. It spares them the fetching of jobs that are merely getting stale."""
        self._source.refresh(int(self.clock()))

    def close(self) -> None:
        self._source.close()
