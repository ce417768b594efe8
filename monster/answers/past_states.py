"""Reads the stored states of nodes, from which outages are dated and priced."""

from collections import defaultdict
from datetime import datetime, timedelta

from monster.answers.cluster_state import ClusterState
from monster.answers.history import ClusterHistory
from monster.answers.outages import StateSpan, TimeInState, is_outage
from monster.answers.period import ALWAYS, INSTANT, Period
from monster.answers.rows import Row
from monster.records import NodeState, is_gap
from monster.store.readback import polls_around

# The search goes back in steps, because most outages are young and a node's whole history is long.
_DAYS_BACK = (1, 16, 256)


def past_states(history: ClusterHistory, cluster: ClusterState) -> dict[str, list[StateSpan]]:
    """Returns, for each node that is out of service, its states from before that began until this poll."""
    poll, _ = polls_around(history.connection, history.cluster, cluster.time)
    if poll is None:
        return {}
    in_gap = is_gap((cluster.time - poll.time).total_seconds(), poll.interval_seconds)
    names = [name for name, node in cluster.nodes.items() if is_outage(node.state)]
    found: dict[str, list[StateSpan]] = {}
    starts = [poll.time - timedelta(days=days) for days in _DAYS_BACK]
    for since in [*starts, ALWAYS.since]:
        if not names:
            break
        spans = defaultdict(list)
        for row in history.query("node_states", Period(since, cluster.time + INSTANT), nodes=names).rows:
            spans[row["node"]].append(_span(row, cluster.snapshot.time, in_gap))
        found |= spans
        # Look further back only for the nodes that were out of service all that time.
        names = [name for name, own in spans.items() if all(is_outage(span.state) for span in own)]
    return found


def time_in_states(history: ClusterHistory, nodes: list[str] | None, period: Period) -> list[TimeInState]:
    """Adds up the time that these nodes, or for None all nodes, spent in each state."""
    rows = history.query("time_in_states", period, nodes=nodes).rows
    return [TimeInState(_node_state(row), row["nodes"], row["seconds"]) for row in rows]


def _span(row: Row, now: int, now_is_in_gap: bool) -> StateSpan:
    state, start, end = _node_state(row), int(row["start_time"].timestamp()), _epoch(row["end_time"])
    if end is None or end > now:
        return StateSpan(state, start, now, ended_unseen=now_is_in_gap)
    return StateSpan(state, start, end, ended_unseen=row["estimated"])


def _node_state(row: Row) -> NodeState:
    return NodeState(
        state=row["state"],
        flags=tuple(row["flags"]),
        reason=row["reason"],
        # The rows of time_in_states lack these.
        reason_time=_epoch(row.get("reason_time")),
        reason_user=row.get("reason_user"),
        reservation=row.get("reservation"),
    )


def _epoch(time: datetime | None) -> int | None:
    return None if time is None else int(time.timestamp())
