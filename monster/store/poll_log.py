"""What a source's writer does, and the writer that gives a source its poll log and high-water mark."""

from collections.abc import Callable
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

from msgspec.structs import replace

from monster.records import Poll
from monster.records.polls import P
from monster.store.bulk import Bulk
from monster.store.database import one_row
from monster.store.rewind import rewind_if_dated_ahead
from monster.store.session import Session
from monster.store.statements import statements

P_contra = TypeVar("P_contra", bound=Poll, contravariant=True)

_SQL = statements("poll_log")


class Receipt(NamedTuple):
    """What became of a poll.

    A poll is "late" if one that is no older was stored before it, and "queued" while it waits in the spool
    behind others. One is "refused" if it belongs to no stored cluster, and "set aside" if the database does
    not take it. What such a poll read is not stored.
    """

    outcome: Literal["stored", "late", "queued", "refused", "set aside"]
    # The cluster and the time under which it is stored.
    cluster: str | None = None
    time: int | None = None
    reason: str | None = None


class Writer(Protocol[P_contra]):
    session: Session

    def write(self, *polls: P_contra, fresh: bool = False) -> list[Receipt]:
        """Stores polls of one cluster, in order and in one transaction. Writing one again changes nothing.

        A `fresh` poll has just been made, so it is the newest whatever the clocks say.
        """

    def last_observed(self, bulk: Bulk, cluster: str) -> int | None:
        """Gives the time of the cluster's last stored poll that closed a gap."""


class LoggedWriter(Generic[P]):
    """Logs each poll of one source, and has the source store what the good ones read.

    It locks only that source's mark. A source waits for others, or for an import, only if it changes runs.
    """

    def __init__(
        self,
        session: Session,
        source: str,
        store: Callable[[Bulk, int, P], None],
        *,
        follows_slurm: bool = False,
        part: str = "",
    ) -> None:
        """With `follows_slurm`, a poll must come from the address of the cluster's last poll of slurmctld."""
        self.session, self._source, self._store = session, source, store
        self._follows_slurm, self._part = follows_slurm, part

    def write(self, *polls: P, fresh: bool = False) -> list[Receipt]:
        with self.session.transaction() as bulk:
            return [self._write(bulk, poll, fresh=fresh) for poll in polls]

    def last_observed(self, bulk: Bulk, cluster: str) -> int | None:
        time: int | None = bulk.rows(_SQL["last_observed"], cluster, self._source, self._part)[0][0]
        return time

    def _write(self, bulk: Bulk, poll: P, *, fresh: bool) -> Receipt:
        connection = bulk.connection
        cluster_id, clock_lead, address = self._cluster(bulk, poll.cluster)
        if self._follows_slurm and address not in (None, poll.address):
            return Receipt(
                "refused", reason=f"cluster {poll.cluster!r} is polled at another address, {address}"
            )
        key = {"cluster_id": cluster_id, "source": self._source, "part": poll.part}
        (mark,) = one_row(connection, _SQL["lock_mark"], key)
        # The polls of slurmctld have found how wrong this machine's clock is.
        time = poll.time - (clock_lead or 0)
        if fresh and rewind_if_dated_ahead(bulk, cluster_id, self._source, replace(poll, time=time), mark):
            (mark,) = one_row(connection, _SQL["lock_mark"], key)
        if mark is not None and time <= mark:
            around = key | {"time": time, "margin": poll.interval_seconds // 2}
            if fresh:
                time = mark + 1
            elif one_row(connection, _SQL["was_logged"], around | {"error": poll.error})[0]:
                return Receipt("late", poll.cluster, time)
        row = {name: getattr(poll, name) for name in ("duration_seconds", "interval_seconds", "error")}
        connection.execute(_SQL["add_poll"], key | row | {"time": time, "observed": poll.closes_gap})
        self._store(bulk, cluster_id, replace(poll, time=time))
        return Receipt("stored", poll.cluster, time)

    def _cluster(self, bulk: Bulk, name: str | None) -> tuple[int, int | None, str | None]:
        if not (rows := bulk.rows(_SQL["cluster"], name)):
            bulk.connection.execute(statements("writer")["add_cluster"], [name])
            rows = bulk.rows(_SQL["cluster"], name)
        cluster_id, clock_lead, address = rows[0]
        return cluster_id, clock_lead, address
