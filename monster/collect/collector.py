"""Polls one cluster and stores the result."""

import time

import structlog

from monster.collect.poller import Poller
from monster.errors import MonsterError, SettingsError
from monster.records import Snapshot
from monster.store.database import DatabaseUnavailable
from monster.store.writer import UNNAMED, Writer

log = structlog.get_logger()


class Collector:
    def __init__(self, poller: Poller, writer: Writer, retention_days: int | None = None) -> None:
        self.poller, self._writer, self._retention_days = poller, writer, retention_days

    def collect(self) -> Snapshot:
        """Raises if the poll failed, after recording that."""
        snapshot, late = self._poll_and_write()
        if late and self.poller.clock() - snapshot.time < 2:
            # Polls are keyed by the second, and the last one may have been in this very second.
            time.sleep(1)
            snapshot, late = self._poll_and_write()
        if snapshot.error:
            raise (SettingsError if snapshot.error == UNNAMED else MonsterError)(snapshot.error)
        if late:
            raise MonsterError(
                f"a later poll of {snapshot.cluster} is already stored: check this machine's clock, "
                "and whether another collector is running"
            )
        log.info(
            "stored a poll",
            cluster=snapshot.cluster,
            nodes=len(snapshot.nodes or ()),
            jobs=len(snapshot.jobs or ()),
            seconds=round(snapshot.duration_seconds, 2),
        )
        if snapshot.rejections:
            log.warning(
                "records were set aside in monster.rejected_records",
                count=len(snapshot.rejections),
                first=snapshot.rejections[0].reason,
            )
        if snapshot.cluster:
            self._writer.tidy(snapshot.cluster, snapshot.interval_seconds / 4, self._retention_days)
        return snapshot

    def _poll_and_write(self) -> tuple[Snapshot, bool]:
        snapshot = self.poller.poll()
        try:
            outcomes = self._writer.write(snapshot)
        except DatabaseUnavailable:
            # The server may have restarted since the last poll.
            outcomes = self._writer.write(snapshot)
        return snapshot, outcomes == ["late"]
