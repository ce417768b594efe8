"""Writes polls, each atomically and at most once."""

from typing import Literal, NamedTuple

import structlog
from msgspec.structs import astuple

from monster.records import Snapshot, is_gap
from monster.store.bulk import Bulk
from monster.store.database import Connection, one_row
from monster.store.dating import TOLERANCE_SECONDS, LastPoll, poll_time, redated
from monster.store.identity import StoredCluster, why_another_cluster
from monster.store.intervals import Moment
from monster.store.job_history import JobHistory
from monster.store.node_history import NodeHistory, NodeIds
from monster.store.series import Series
from monster.store.session import Session
from monster.store.statements import statements

log = structlog.get_logger()
WRITER = statements("writer")
REJECTIONS_PER_POLL = 100
REJECTIONS_KEPT = 1000
UNNAMED = "Slurm does not say what this cluster is called: name it with --cluster."

# "late" is a poll no newer than the cluster's last.
Outcome = Literal["stored", "late"]


class Position(NamedTuple):
    """A cluster's row. Another one than expected means another writer, or a failover that lost a poll."""

    cluster_id: int
    mark: int | None
    jobs_seen: int | None
    revision: int
    clock_lead: int | None
    slurm_time: int | None
    source: str | None


class ClusterHistory:
    """What the database holds of one cluster."""

    def __init__(self, bulk: Bulk, position: Position) -> None:
        self.bulk, self.position = bulk, position
        self.node_ids = NodeIds(bulk, position.cluster_id)
        self._series = Series(bulk, position.cluster_id, self.node_ids)
        self._nodes = NodeHistory(bulk, position.cluster_id, self.node_ids)
        self._jobs = JobHistory(bulk, position.cluster_id, self.node_ids)
        self._polls_changed: int | None = None
        self._made_the_mark = False

    def stored_cluster(self) -> StoredCluster:
        last_nodes = self._nodes.listed_names()
        position = self.position
        return StoredCluster(
            self.node_ids, last_nodes, self._jobs.listed, position.jobs_seen, position.source
        )

    def apply(self, snapshot: Snapshot, *, fresh: bool) -> Outcome:
        connection, (cluster_id, mark, jobs_seen, *_) = self.bulk.connection, self.position
        snapshot, clock_lead = self._dated(snapshot, fresh=fresh)
        late = mark is not None and snapshot.time <= mark
        if late and self._jobs.finish_late(snapshot):
            self.position = self.position._replace(revision=self.position.revision + 1)
        around = {"cluster_id": cluster_id, "time": snapshot.time, "margin": snapshot.interval_seconds // 2}
        if late and one_row(connection, WRITER["was_observed"], around)[0]:
            return "late"
        if not _add_poll(connection, cluster_id, snapshot):
            return "late"
        if kept := (snapshot.field_rejections + snapshot.rejections)[:REJECTIONS_PER_POLL]:
            rows = [(cluster_id, snapshot.time, *astuple(rejection)) for rejection in kept]
            connection.cursor().executemany(WRITER["add_rejection"], rows)
            connection.execute(WRITER["trim_rejections"], [cluster_id, REJECTIONS_KEPT])
        if snapshot.nodes is not None:
            self.node_ids.register(snapshot.nodes)
            self._series.apply(snapshot)
            # A late poll also changes how long the one before it stands for.
            since = snapshot.time - 2 * snapshot.interval_seconds * late
            self._polls_changed = min(since, self._polls_changed or since)
            if not late:
                self._nodes.apply(snapshot, _moment(snapshot, mark))
                if snapshot.jobs is not None:
                    self._jobs.apply(snapshot, _moment(snapshot, jobs_seen), jobs_seen)
                    jobs_seen = snapshot.time
                self.position = self.position._replace(
                    mark=snapshot.time,
                    jobs_seen=jobs_seen,
                    clock_lead=clock_lead,
                    slurm_time=snapshot.diagnostics.slurm_time if snapshot.diagnostics else None,
                    source=snapshot.source,
                )
                self._made_the_mark = True
        return "late" if late else "stored"

    def _dated(self, snapshot: Snapshot, *, fresh: bool) -> tuple[Snapshot, int]:
        """Gives the poll at the time to store it under, and how far this machine's clock is ahead."""
        mark, usual_lead = self.position.mark, self.position.clock_lead or 0
        time = poll_time(snapshot, LastPoll(mark, usual_lead, self.position.slurm_time), fresh=fresh)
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


class Writer:
    """For the polls of one slurmrestd."""

    def __init__(self, session: Session, *, accept_new_nodes: bool = False) -> None:
        self.session, self._accept_new_nodes = session, accept_new_nodes
        self._history: ClusterHistory | None = None

    @property
    def jobs_seen(self) -> int | None:
        """The time under which the cluster's last poll of jobs is stored, as of the last write."""
        return self._history.position.jobs_seen if self._history else None

    def write(self, *snapshots: Snapshot, fresh: bool = False) -> list[Outcome]:
        """One transaction for polls of one cluster, in order. A refused poll gets an error.

        A `fresh` poll has just been made, so it is the newest whatever the clocks say.
        """
        with self.session.transaction() as bulk:
            name = snapshots[0].cluster or bulk.rows(WRITER["cluster_at_source"], snapshots[0].source)[0][0]
            if name is None:
                return [_refuse(bulk.connection, snapshot, UNNAMED) for snapshot in snapshots]
            position, history = lock_cluster(bulk, name), self._history
            # After a failure the connection is new, and what is remembered may be ahead of what is stored.
            if history is None or (history.bulk, history.position) != (bulk, position):
                self._history = None
                history = self._history = ClusterHistory(bulk, position)
            outcomes = [self._apply(history, name, snapshot, fresh=fresh) for snapshot in snapshots]
            history.flush()
            return outcomes

    def _apply(self, history: ClusterHistory, name: str, snapshot: Snapshot, *, fresh: bool) -> Outcome:
        checked = history.position.mark and not self._accept_new_nodes
        if checked and (difference := why_another_cluster(snapshot, history.stored_cluster())):
            return _refuse(
                history.bulk.connection,
                snapshot,
                f"cluster {name!r} is stored with {difference}. "
                "If this is another cluster, name it with --cluster. "
                "If it is the same one, set accept_new_nodes.",
            )
        snapshot.cluster = name
        return history.apply(snapshot, fresh=fresh)


def lock_cluster(bulk: Bulk, name: str) -> Position:
    """Adds the cluster if it is new. Whoever changes its history holds this lock."""
    if not (rows := bulk.rows(WRITER["lock_cluster"], name)):
        bulk.connection.execute(WRITER["add_cluster"], [name])
        rows = bulk.rows(WRITER["lock_cluster"], name)
    return Position(*rows[0])


def _moment(snapshot: Snapshot, previous: int | None) -> Moment:
    after_gap = previous is not None and is_gap(snapshot.time - previous, snapshot.interval_seconds)
    return Moment(snapshot.time, after_gap)


def _refuse(connection: Connection, snapshot: Snapshot, reason: str) -> Outcome:
    """Keeps only the fact of the poll, and under no cluster."""
    if snapshot.nodes is not None:
        snapshot.error = " ".join(filter(None, (snapshot.error, reason)))
    snapshot.cluster = snapshot.nodes = snapshot.jobs = None
    return "stored" if _add_poll(connection, None, snapshot) else "late"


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
