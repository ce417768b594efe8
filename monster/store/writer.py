"""Writes polls, each atomically and at most once."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import astuple

from monster.records import Snapshot
from monster.slurm.hostlists import fold
from monster.store import rollups
from monster.store.bulk import Bulk
from monster.store.database import Connection, Database, database_errors, one_row
from monster.store.intervals import Moment
from monster.store.job_history import JobHistory
from monster.store.node_history import NodeHistory, NodeIds
from monster.store.schema import SCHEMA, migrate
from monster.store.series import Series
from monster.store.statements import statements

WRITER = statements("writer")
REJECTIONS_PER_POLL = 100
REJECTIONS_KEPT = 1000
UNNAMED = "Slurm does not say what this cluster is called: name it with --cluster."

# "late" is a poll no newer than the cluster's last.
Outcome = Literal["stored", "late"]


class History:
    """What the database holds of one cluster, up to its mark."""

    def __init__(self, bulk: Bulk, cluster_id: int, mark: int | None, jobs_seen: int | None) -> None:
        self.cluster_id, self.mark, self.jobs_seen = cluster_id, mark, jobs_seen
        self.node_ids = NodeIds(bulk, cluster_id)
        self.series = Series(bulk, cluster_id, self.node_ids)
        self._nodes = NodeHistory(bulk, cluster_id, self.node_ids)
        self._jobs = JobHistory(bulk, cluster_id, self.node_ids)

    def advance(self, snapshot: Snapshot) -> None:
        self._nodes.apply(snapshot, _moment(snapshot, self.mark))
        self.mark = snapshot.time
        if snapshot.jobs is not None:
            self._jobs.apply(snapshot, _moment(snapshot, self.jobs_seen), self.jobs_seen)
            self.jobs_seen = snapshot.time

    def flush(self) -> int | None:
        self.series.flush()
        self._nodes.flush()
        return self._jobs.flush()


class Writer:
    """For the polls of one slurmrestd."""

    def __init__(self, database: Database, *, accept_new_nodes: bool = False) -> None:
        self._database, self._accept_new_nodes = database, accept_new_nodes
        self._bulk: Bulk | None = None
        self._history: History | None = None

    def connect(self) -> Bulk:
        if self._bulk is None:
            connection = self._database.connect(writing=True)
            try:
                with database_errors():
                    connection.execute(SCHEMA["writing_session"])
                    migrate(connection)
                    self._bulk = Bulk(connection)
            except BaseException:
                connection.close()
                raise
        return self._bulk

    def close(self) -> None:
        if self._bulk:
            self._bulk.connection.close()
        self._bulk = self._history = None

    def write(self, *snapshots: Snapshot) -> list[Outcome]:
        """One transaction for polls of one cluster, in order. A refused poll gets an error."""
        bulk = self.connect()
        try:
            with database_errors(), bulk.connection.transaction():
                return self._write(bulk, snapshots)
        except BaseException:
            # What is remembered is now ahead of what is stored.
            self.close()
            raise

    def tidy(self, cluster: str, seconds: float, retention_days: int | None = None) -> None:
        """Rolls up for about `seconds` at most, then applies the retention."""
        bulk = self.connect()
        with database_errors():
            rollups.roll_up(bulk, cluster, seconds)
            if retention_days:
                rollups.prune(bulk, cluster, retention_days)

    def _write(self, bulk: Bulk, snapshots: Sequence[Snapshot]) -> list[Outcome]:
        connection = bulk.connection
        name = snapshots[0].cluster
        if name is None and (known := bulk.rows(WRITER["cluster_at_source"], snapshots[0].source)):
            name = known[0][0]
        if name is None:
            return [_refuse(connection, snapshot, UNNAMED) for snapshot in snapshots]
        history = self._lock(bulk, name)
        mark = history.mark
        outcomes = [self._apply(connection, history, name, snapshot) for snapshot in snapshots]
        # A late poll also changes how long the one before it stands for.
        stored = (
            each.time - 2 * each.interval_seconds * (outcome == "late")
            for each, outcome in zip(snapshots, outcomes, strict=True)
            if each.nodes is not None
        )
        since = {"polls": min(stored, default=None), "usage": history.flush()}
        connection.execute(WRITER["reopen_hours"], since | {"cluster_id": history.cluster_id})
        if history.mark != mark:
            position = {key: getattr(history, key) for key in ("cluster_id", "mark", "jobs_seen")}
            connection.execute(WRITER["advance_mark"], position | {"source": snapshots[-1].source})
        return outcomes

    def _lock(self, bulk: Bulk, name: str) -> History:
        if not (rows := bulk.rows(WRITER["lock_cluster"], name)):
            bulk.connection.execute(WRITER["add_cluster"], [name])
            rows = bulk.rows(WRITER["lock_cluster"], name)
        cluster_id, mark, jobs_seen = rows[0]
        # Another mark means that another collector wrote, or that a failover lost a poll.
        if self._history is None or (self._history.cluster_id, self._history.mark) != (cluster_id, mark):
            self._history = History(bulk, cluster_id, mark, jobs_seen)
        return self._history

    def _apply(self, connection: Connection, history: History, name: str, snapshot: Snapshot) -> Outcome:
        known, cluster_id = history.node_ids, history.cluster_id
        if (
            snapshot.nodes
            and known
            and known.keys().isdisjoint(snapshot.nodes)
            and not self._accept_new_nodes
        ):
            return _refuse(
                connection,
                snapshot,
                f"cluster {name!r} is stored with other nodes than {fold(snapshot.nodes)[:80]}. "
                "If this is another cluster, name it with --cluster. "
                "If its nodes were all renamed, set accept_new_nodes.",
            )
        snapshot.cluster = name
        late = history.mark is not None and snapshot.time <= history.mark
        if late:
            around = {
                "cluster_id": cluster_id,
                "time": snapshot.time,
                "margin": snapshot.interval_seconds // 2,
            }
            if one_row(connection, WRITER["was_observed"], around)[0]:
                return "late"
        if not _add_poll(connection, cluster_id, snapshot):
            return "late"
        if snapshot.rejections:
            kept = snapshot.rejections[:REJECTIONS_PER_POLL]
            rows = [(cluster_id, snapshot.time, *astuple(rejection)) for rejection in kept]
            connection.cursor().executemany(WRITER["add_rejection"], rows)
            connection.execute(WRITER["trim_rejections"], [cluster_id, REJECTIONS_KEPT])
        if snapshot.nodes is not None:
            known.register(snapshot.nodes)
            history.series.apply(snapshot)
            if not late:
                history.advance(snapshot)
        return "late" if late else "stored"


def _moment(snapshot: Snapshot, previous: int | None) -> Moment:
    after_gap = previous is not None and snapshot.time - previous > 1.5 * snapshot.interval_seconds + 1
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
