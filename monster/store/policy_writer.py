"""Writes the intervals of a cluster's accounts, associations, QOS, licences and scheduler's settings."""

from monster.records import Account, Association, License, PolicyPoll, Qos, Record, SchedulerSetting
from monster.store.bulk import Bulk
from monster.store.database import one_row
from monster.store.intervals import Boundary, Intervals
from monster.store.series import POLICY
from monster.store.statements import statements

_SQL = statements("policy")
# Each table is also a field of the poll.
_TABLES: dict[str, type[Record]] = {
    "accounts": Account,
    "associations": Association,
    "qos": Qos,
    "licenses": License,
    "scheduler_settings": SchedulerSetting,
}


def write_policy_poll(bulk: Bulk, cluster_id: int, poll: PolicyPoll) -> None:
    """Writes what has changed. Only a whole list ends what it lacks."""
    key = {"cluster_id": cluster_id, "source": POLICY, "part": ""}
    (mark,) = one_row(bulk.connection, statements("poll_log")["lock_mark"], key)
    if mark is not None and poll.time < mark:
        # It comes late from a spool, and would undo what later polls have stored.
        return
    for table, kind in _TABLES.items():
        listed = getattr(poll, table)
        # A cluster can be without licences. Any other list that is empty is a failure in disguise.
        if listed or (listed is not None and kind is License):
            intervals = Intervals(bulk, cluster_id, table, ["name"], kind)
            unknown = intervals.open.keys() if table in poll.incomplete else ()
            intervals.set_all({(name,): each for name, each in listed.items()}, Boundary(poll.time), unknown)
            intervals.flush()
    if deleted := poll.deleted_accounts:
        given = {"names": list(deleted), "parents": [each.parent for each in deleted.values()]}
        bulk.connection.execute(_SQL["add_deleted_accounts"], key | given | {"time": poll.time})


def write_unlogged(bulk: Bulk, poll: PolicyPoll) -> None:
    """Writes what a command has read. That is no poll in the source's log, so no gap follows it."""
    bulk.connection.execute(statements("writer")["add_cluster"], [poll.cluster])
    ((cluster_id, *_),) = bulk.rows(statements("poll_log")["cluster"], poll.cluster)
    write_policy_poll(bulk, cluster_id, poll)
