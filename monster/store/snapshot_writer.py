"""Writes the polls of slurmctld, each atomically and at most once."""

from typing import NamedTuple

import structlog
from msgspec.structs import astuple, replace

from monster.parse.dating import TOLERANCE_SECONDS, LastPoll, poll_time, redated
from monster.parse.identity import StoredCluster, why_another_cluster
from monster.records import Snapshot, is_gap
from monster.store.bulk import Bulk
from monster.store.database import Connection, one_row
from monster.store.intervals import Boundary
from monster.store.job_history import JobHistory
from monster.store.node_history import NodeHistory, NodeIds
from monster.store.poll_log import Receipt
from monster.store.rewind import rewind_if_dated_ahead
from monster.store.series import SLURM
from monster.store.series_writer import SeriesWriter
from monster.store.session import Session
from monster.store.statements import statements

log = structlog.get_logger()
WRITER = statements("writer")
REJECTIONS_PER_POLL = 100
REJECTIONS_KEPT = 1000
UNNAMED = "Slurm does not say what this cluster is called: name it with --cluster."


class Position(NamedTuple):
    """A cluster's row. Another one than expected means another writer, or a failover that lost a poll."""

    cluster_id: int
    mark: int | None
    jobs_seen: int | None
    revision: int
    clock_lead: int | None
    slurm_time: int | None
    address: str | None

    @property
    def last_poll(self) -> LastPoll:
        return LastPoll(self.mark, self.clock_lead or 0, self.slurm_time)


class ClusterWriter:
    """Remembers what the database holds of one cluster, and writes how each poll differs from that."""

    def __init__(self, bulk: Bulk, position: Position) -> None:
        self.bulk, self.position = bulk, position
        self.node_ids = NodeIds(bulk, position.cluster_id)
        self._series = SeriesWriter(bulk, position.cluster_id, self.node_ids)
        self._nodes = NodeHistory(bulk, position.cluster_id, self.node_ids)
        self._jobs = JobHistory(bulk, position.cluster_id, self.node_ids)
        self._polls_changed: int | None = None
        self._made_the_mark = False

    def stored_cluster(self) -> StoredCluster:
        last_nodes = self._nodes.listed_names()
        position = self.position
        return StoredCluster(
            self.node_ids, last_nodes, self._jobs.listed, position.jobs_seen, position.address
        )

    def apply(self, snapshot: Snapshot, *, fresh: bool) -> Receipt:
        """Logs a poll, and collects the changes that it makes until `flush`."""
        snapshot, clock_lead = self._dated(snapshot, fresh=fresh)
        late = self.position.mark is not None and snapshot.time <= self.position.mark
        if late and self._jobs.finish_late(snapshot):
            self.position = self.position._replace(revision=self.position.revision + 1)
        if late and self._was_observed(snapshot):
            return Receipt("late", snapshot.cluster, snapshot.time)
        if not _add_poll(self.bulk.connection, self.position.cluster_id, snapshot):
            return Receipt("late", snapshot.cluster, snapshot.time)
        self._keep_rejections(snapshot)
        if snapshot.nodes is not None:
            self.node_ids.register(snapshot.nodes)
            self._series.apply(snapshot)
            # A late poll also changes how long the one before it stands for.
            since = snapshot.time - 2 * snapshot.interval_seconds if late else snapshot.time
            self._polls_changed = min(since, self._polls_changed or since)
            if not late:
                self._move_mark(snapshot, clock_lead)
        return Receipt("late" if late else "stored", snapshot.cluster, snapshot.time)

    def _was_observed(self, snapshot: Snapshot) -> bool:
        around = {"time": snapshot.time, "margin": snapshot.interval_seconds // 2}
        cluster = {"cluster_id": self.position.cluster_id}
        return bool(one_row(self.bulk.connection, WRITER["was_observed"], cluster | around)[0])

    def _keep_rejections(self, snapshot: Snapshot) -> None:
        connection, cluster_id = self.bulk.connection, self.position.cluster_id
        if kept := (snapshot.field_rejections + snapshot.rejections)[:REJECTIONS_PER_POLL]:
            rows = [(cluster_id, snapshot.time, *astuple(rejection)) for rejection in kept]
            connection.cursor().executemany(WRITER["add_rejection"], rows)
            connection.execute(WRITER["trim_rejections"], [cluster_id, REJECTIONS_KEPT])

    def _move_mark(self, snapshot: Snapshot, clock_lead: int) -> None:
        """Brings the intervals of nodes and jobs up to the newest poll."""
        jobs_seen = self.position.jobs_seen
        self._nodes.apply(snapshot, _boundary(snapshot, self.position.mark))
        if snapshot.jobs is not None:
            self._jobs.apply(snapshot, _boundary(snapshot, jobs_seen), jobs_seen)
            jobs_seen = snapshot.time
        self.position = self.position._replace(
            mark=snapshot.time,
            jobs_seen=jobs_seen,
            clock_lead=clock_lead,
            slurm_time=snapshot.diagnostics.slurm_time if snapshot.diagnostics else None,
            address=snapshot.address,
        )
        self._made_the_mark = True

    def _dated(self, snapshot: Snapshot, *, fresh: bool) -> tuple[Snapshot, int]:
        """Gives the poll at the time to store it under, and how far this machine's clock is ahead."""
        mark, usual_lead = self.position.mark, self.position.clock_lead or 0
        time = poll_time(snapshot, self.position.last_poll, fresh=fresh)
        lead = snapshot.time - time
        if lead and abs(lead - usual_lead) > TOLERANCE_SECONDS:
            log.error(
                "this machine's clock differs from Slurm's, so polls are dated by Slurm's. Run NTP on both",
                seconds_ahead=lead,
            )
        # Another collector's poll can be newer than a fresh one, but only by a little.
        margin = 0 if self._made_the_mark else snapshot.duration_seconds + TOLERANCE_SECONDS
        if fresh and mark is not None and time < mark - margin:
            log.error("the clock is behind the last poll, so this one is dated a second after it")
            time = mark + 1
        return redated(snapshot, time), lead

    def flush(self) -> None:
        self._series.flush()
        self._nodes.flush()
        changed = {
            "polls_changed": self._polls_changed,
            "usage_changed": self._jobs.flush(),
            "queue_time": self._jobs.queue_time,
        }
        self.bulk.connection.execute(WRITER["advance"], self.position._asdict() | changed)
        self._polls_changed = None


class SnapshotWriter:
    """The writer for the polls of one slurmrestd. It holds the lock on the cluster's history as it writes."""

    def __init__(self, session: Session, *, accept_new_nodes: bool = False) -> None:
        self.session, self._accept_new_nodes = session, accept_new_nodes
        self._history: ClusterWriter | None = None

    def write(self, *snapshots: Snapshot, fresh: bool = False) -> list[Receipt]:
        with self.session.transaction() as bulk:
            first = snapshots[0]
            name = first.cluster or bulk.rows(WRITER["cluster_at_address"], first.address)[0][0]
            if name is None:
                return [_refuse(bulk.connection, snapshot, UNNAMED) for snapshot in snapshots]
            position, history = lock_cluster(bulk, name), self._history
            if fresh and _rewind(bulk, position, first):
                position = lock_cluster(bulk, name)
            # After a failure the connection is new, and what is remembered may be ahead of what is stored.
            if history is None or (history.bulk, history.position) != (bulk, position):
                # Frees the old one's memory before the new one is loaded.
                self._history = None
                history = self._history = ClusterWriter(bulk, position)
            receipts = [self._apply(history, replace(each, cluster=name), fresh=fresh) for each in snapshots]
            history.flush()
            return receipts

    def last_observed(self, bulk: Bulk, cluster: str) -> int | None:
        time: int | None = bulk.rows(WRITER["jobs_seen"], cluster)[0][0]
        return time

    def _apply(self, history: ClusterWriter, snapshot: Snapshot, *, fresh: bool) -> Receipt:
        checked = history.position.mark and not self._accept_new_nodes
        if checked and (difference := why_another_cluster(snapshot, history.stored_cluster())):
            return _refuse(
                history.bulk.connection,
                snapshot,
                f"cluster {snapshot.cluster!r} is stored with {difference}. "
                "If this is another cluster, name it with --cluster. "
                "If it is the same one, set accept_new_nodes.",
            )
        return history.apply(snapshot, fresh=fresh)


def lock_cluster(bulk: Bulk, name: str) -> Position:
    """Adds the cluster if it is new. Whoever changes its history holds this lock."""
    if not (rows := bulk.rows(WRITER["lock_cluster"], name)):
        bulk.connection.execute(WRITER["add_cluster"], [name])
        rows = bulk.rows(WRITER["lock_cluster"], name)
    return Position(*rows[0])


def _rewind(bulk: Bulk, position: Position, snapshot: Snapshot) -> bool:
    """Moves the last polls back if a fresh one shows that a clock ran ahead, and says whether it did."""
    if snapshot.nodes is None:
        return False
    dated = replace(snapshot, time=poll_time(snapshot, position.last_poll, fresh=True))
    return rewind_if_dated_ahead(
        bulk, position.cluster_id, SLURM, dated, position.mark, position.clock_lead or 0
    )


def _boundary(snapshot: Snapshot, previous: int | None) -> Boundary:
    after_gap = previous is not None and is_gap(snapshot.time - previous, snapshot.interval_seconds)
    return Boundary(snapshot.time, after_gap)


def _refuse(connection: Connection, snapshot: Snapshot, reason: str) -> Receipt:
    """Keeps only the fact of the poll, and under no cluster."""
    # A poll that read nothing has failed for its own reason.
    reasons = [snapshot.error] if snapshot.nodes is None else [snapshot.error, reason]
    error = " ".join(filter(None, reasons))
    _add_poll(connection, None, replace(snapshot, error=error, nodes=None, jobs=None))
    return Receipt("refused", reason=error)


def _add_poll(connection: Connection, cluster_id: int | None, snapshot: Snapshot) -> bool:
    copied = (
        "time",
        "duration_seconds",
        "interval_seconds",
        "clamped",
        "api_version",
        "slurm_version",
        "error",
        "unreadable_fields",
    )
    row = {name: getattr(snapshot, name) for name in copied} | {
        "cluster_id": cluster_id,
        "rejected": len(snapshot.rejections),
        "saw_nodes": snapshot.nodes is not None,
        "saw_jobs": snapshot.jobs is not None,
    }
    return connection.execute(WRITER["add_poll"], row).rowcount > 0
