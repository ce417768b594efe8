"""slurmctld as a source: nodes, partitions, reservations, jobs and the scheduler's counters."""

import structlog

from monster.collect.poller import Poller
from monster.collect.polling import Clock
from monster.collect.source import Source
from monster.parse.visibility import held_by_nobody, hidden_jobs_message
from monster.records import Snapshot
from monster.settings import Settings
from monster.store.session import Session
from monster.store.snapshot_writer import SnapshotWriter

log = structlog.get_logger()


class SlurmSource(Source[Snapshot]):
    name = "slurm"
    poll_type = Snapshot
    spool_weight = 57

    def __init__(self, settings: Settings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self.poller = Poller(settings, clock)
        self.address = self.poller.address
        self._nodes_held_by_nobody: set[str] = set()

    @classmethod
    def interval(cls, settings: Settings) -> int:
        return settings.interval

    def read(self, blank: Snapshot) -> Snapshot:
        snapshot = self.poller.read(blank)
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
        if snapshot.error is None:
            self._report_hidden_jobs(snapshot)
        return snapshot

    def writer(self, session: Session) -> SnapshotWriter:
        return SnapshotWriter(session, accept_new_nodes=self.settings.accept_new_nodes)

    def summary(self, poll: Snapshot) -> dict[str, int]:
        return {"nodes": len(poll.nodes or ()), "jobs": len(poll.jobs or ())}

    def between_polls(self) -> None:
        self.poller.refresh()

    def close(self) -> None:
        self.poller.close()

    def _report_hidden_jobs(self, snapshot: Snapshot) -> None:
        before, self._nodes_held_by_nobody = self._nodes_held_by_nobody, held_by_nobody(snapshot)
        # A job that ends between two requests looks the same, but not twice.
        if hidden := before & self._nodes_held_by_nobody:
            log.error("jobs are missing from the history", error=hidden_jobs_message(hidden))
