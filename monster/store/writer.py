"""Writes polls, each atomically and at most once."""

from typing import Literal, NamedTuple

import structlog
from msgspec.structs import astuple

from monster.records import Snapshot, is_gap
from monster.slurm.hostlists import fold
from monster.store.bulk import Bulk
from monster.store.database import Connection, one_row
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
CLOCK_JUMP_SECONDS = 900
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


class ClusterHistory:
    """What the database holds of one cluster."""

    def __init__(self, bulk: Bulk, position: Position) -> None:
        self.bulk, self.position = bulk, position
        self.node_ids = NodeIds(bulk, position.cluster_id)
        self._series = Series(bulk, position.cluster_id, self.node_ids)
        self._nodes = NodeHistory(bulk, position.cluster_id, self.node_ids)
        self._jobs = JobHistory(bulk, position.cluster_id, self.node_ids)
        self._polls_changed: int | None = None

    def apply(self, snapshot: Snapshot) -> Outcome:
        connection, (cluster_id, mark, jobs_seen, _, clock_lead) = self.bulk.connection, self.position
        clock_lead = _undo_clock_jump(snapshot, mark, clock_lead)
        late = mark is not None and snapshot.time <= mark
        if late and self._jobs.finish_late(snapshot):
            self.position = self.position._replace(revision=self.position.revision + 1)
        around = {"cluster_id": cluster_id, "time": snapshot.time, "margin": snapshot.interval_seconds // 2}
        if late and one_row(connection, WRITER["was_observed"], around)[0]:
            return "late"
        if not _add_poll(connection, cluster_id, snapshot):
            return "late"
        if kept := snapshot.rejections[:REJECTIONS_PER_POLL]:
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
                    mark=snapshot.time, jobs_seen=jobs_seen, clock_lead=clock_lead
                )
        return "late" if late else "stored"

    def flush(self, source: str | None) -> None:
        self._series.flush()
        self._nodes.flush()
        changed = {
            "polls_changed": self._polls_changed,
            "usage_changed": self._jobs.flush(),
            "source": source,
        }
        self.bulk.connection.execute(WRITER["advance"], self.position._asdict() | changed)
        self._polls_changed = None


class Writer:
    """For the polls of one slurmrestd."""

    def __init__(self, session: Session, *, accept_new_nodes: bool = False) -> None:
        self.session, self._accept_new_nodes = session, accept_new_nodes
        self._history: ClusterHistory | None = None

    def write(self, *snapshots: Snapshot) -> list[Outcome]:
        """One transaction for polls of one cluster, in order. A refused poll gets an error."""
        with self.session.transaction() as bulk:
            name = snapshots[0].cluster or bulk.rows(WRITER["cluster_at_source"], snapshots[0].source)[0][0]
            if name is None:
                return [_refuse(bulk.connection, snapshot, UNNAMED) for snapshot in snapshots]
            position, history = lock_cluster(bulk, name), self._history
            # After a failure the connection is new, and what is remembered may be ahead of what is stored.
            if history is None or (history.bulk, history.position) != (bulk, position):
                self._history = None
                history = self._history = ClusterHistory(bulk, position)
            outcomes = [self._apply(history, name, snapshot) for snapshot in snapshots]
            history.flush(snapshots[-1].source if history.position.mark != position.mark else None)
            return outcomes

    def _apply(self, history: ClusterHistory, name: str, snapshot: Snapshot) -> Outcome:
        known, nodes = history.node_ids, snapshot.nodes
        if (
            nodes
            and known
            and history.position.mark
            and known.keys().isdisjoint(nodes)
            and not self._accept_new_nodes
        ):
            return _refuse(
                history.bulk.connection,
                snapshot,
                f"cluster {name!r} is stored with other nodes than {fold(nodes)[:80]}. "
                "If this is another cluster, name it with --cluster. "
                "If its nodes were all renamed, set accept_new_nodes.",
            )
        snapshot.cluster = name
        return history.apply(snapshot)


def lock_cluster(bulk: Bulk, name: str) -> Position:
    """Adds the cluster if it is new. Whoever changes its history holds this lock."""
    if not (rows := bulk.rows(WRITER["lock_cluster"], name)):
        bulk.connection.execute(WRITER["add_cluster"], [name])
        rows = bulk.rows(WRITER["lock_cluster"], name)
    return Position(*rows[0])


def _undo_clock_jump(snapshot: Snapshot, mark: int | None, usual_lead: int | None) -> int | None:
    """One poll dated in the future would make every later one late. Gives the lead to remember."""
    if snapshot.diagnostics is None:
        return usual_lead
    lead = snapshot.time - snapshot.diagnostics.slurm_time
    if usual_lead is None or lead <= max(usual_lead, 0) + CLOCK_JUMP_SECONDS:
        return lead
    corrected = snapshot.diagnostics.slurm_time + max(usual_lead, 0)
    if mark is None or corrected <= mark:
        # It is Slurm's clock that has stopped or stepped back.
        return lead
    log.error("this machine's clock has jumped ahead of Slurm's: using Slurm's", seconds=lead - usual_lead)
    snapshot.time = corrected
    return usual_lead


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
    )
    row = {name: getattr(snapshot, name) for name in copied} | {
        "cluster_id": cluster_id,
        "rejected": len(snapshot.rejections),
        "saw_nodes": snapshot.nodes is not None,
        "saw_jobs": snapshot.jobs is not None,
    }
    return connection.execute(WRITER["add_poll"], row).rowcount > 0
