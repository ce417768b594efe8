"""Answers `monster nodes -R`: what is out of service, since when, and what that costs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Literal, NamedTuple, TypedDict

from monster.answers.cluster_state import ClusterState, MemberNodes
from monster.answers.nodes import format_state
from monster.answers.rows import ResultSet, fields_of
from monster.parse.capacity import unavailability
from monster.records import NodeState

Accuracy = Literal["exact", "estimated", "at_least"]
# Written as a call, because `class` is a keyword.
OutageRow = TypedDict(
    "OutageRow",
    {
        "node": str,
        "class": str | None,
        "state": str,
        "since": datetime | None,
        "seconds": int | None,
        "reason_user": str | None,
        "reason": str | None,
        "cpus": int | None,
        "gpus": int,
        "accuracy": Accuracy | None,
        "reason_time": datetime | None,
    },
)


class ReasonCostRow(TypedDict):
    reason: str
    nodes: int
    node_hours: float | None


class TimeInState(NamedTuple):
    """The seconds that some nodes together spent in a state. None is unknown."""

    state: NodeState
    nodes: Sequence[str]
    seconds: float | None


class StateSpan(NamedTuple):
    """A stored interval of a node's state, in epoch seconds."""

    state: NodeState
    start: int
    end: int | None
    # Whether it ended in a gap of the polls.
    ended_unseen: bool


class Outage(NamedTuple):
    since: int
    accuracy: Accuracy
    # The part of it in which the node is not known to have run jobs.
    lost_seconds: int


def is_outage(state: NodeState) -> bool:
    return state.state == "DOWN" or unavailability(state) in ("down", "maintenance")


def trace_outage(spans: Sequence[StateSpan], now: int) -> Outage | None:
    """Dates the outage that the last of a node's states belongs to. Returns None if nothing dates it."""
    before, own = _split_at_outage(spans)
    # Slurm's time of the first reason is closer to the start than the poll that saw it.
    reason_time = own[0].state.reason_time
    if reason_time is not None and before is not None and reason_time < before.start:
        reason_time = None
    since = min(reason_time, own[0].start) if reason_time else own[0].start
    if before is None and since == now and reason_time is None:
        return None
    return Outage(since, _accuracy(before, own), _lost_seconds(own, since, now))


def _split_at_outage(spans: Sequence[StateSpan]) -> tuple[StateSpan | None, Sequence[StateSpan]]:
    """Returns the state that led straight into the last outage, if one is stored, and the outage's own."""
    for first in range(len(spans) - 1, 0, -1):
        previous = spans[first - 1]
        if previous.end != spans[first].start:
            return None, spans[first:]
        if not is_outage(previous.state):
            return previous, spans[first:]
    return None, spans


def _accuracy(before: StateSpan | None, own: Sequence[StateSpan]) -> Accuracy:
    if any(_may_hide_a_repair(earlier, later) for earlier, later in pairwise(own)):
        return "estimated"
    if before is None:
        # Whatever reason came first may itself have replaced another.
        return "at_least"
    return "estimated" if before.ended_unseen else "exact"


def _lost_seconds(own: Sequence[StateSpan], since: int, now: int) -> int:
    boundaries = [since, *(span.start for span in own[1:]), now]
    return sum(
        max(end - start, 0)
        for span, (start, end) in zip(own, pairwise(boundaries), strict=True)
        if not _runs_jobs(span.state)
    )


def _may_hide_a_repair(earlier: StateSpan, later: StateSpan) -> bool:
    """Tells whether the node may have come back and failed again in a gap: not if it kept its reason."""
    same_reason = earlier.state.reason_time and earlier.state.reason_time == later.state.reason_time
    return earlier.ended_unseen and not same_reason


def present_outages(
    cluster: ClusterState, members: MemberNodes, past: Mapping[str, Sequence[StateSpan]]
) -> dict[str, Outage | None]:
    """Dates the outage of each node that is out of service. `past` has its stored states, if any."""
    now = cluster.snapshot.time
    return {
        node.name: trace_outage(_up_to_now(past.get(node.name, ()), node.state, now), now)
        for node, _ in members
        if is_outage(node.state)
    }


def _up_to_now(spans: Sequence[StateSpan], state: NodeState, now: int) -> Sequence[StateSpan]:
    if spans and spans[-1].end == now and spans[-1].state == state:
        return spans
    return [*spans, StateSpan(state, now, end=None, ended_unseen=False)]


def outage_rows(cluster: ClusterState, outages: Mapping[str, Outage | None]) -> ResultSet:
    """Lists the nodes that are out of service or about to be, the longest outage first."""
    rows: list[OutageRow] = []
    for name, outage in outages.items():
        state, config = cluster.nodes[name].state, cluster.nodes[name].config
        rows.append(
            {
                "node": name,
                "class": unavailability(state),
                "state": format_state(state),
                "since": _time(outage.since) if outage else None,
                "seconds": max(cluster.snapshot.time - outage.since, 0) if outage else None,
                "reason_user": state.reason_user,
                "reason": state.reason,
                "cpus": config.cpus,
                "gpus": config.gpus,
                "accuracy": outage.accuracy if outage else None,
                "reason_time": _time(state.reason_time) if state.reason_time else None,
            }
        )
    return ResultSet(fields_of(OutageRow), sorted(rows, key=lambda row: -(row["seconds"] or 0)))


def present_costs(cluster: ClusterState, outages: Mapping[str, Outage | None]) -> ResultSet:
    """Ranks the reasons of the present outages. Each outage counts whole under its present reason."""
    return reason_costs(
        TimeInState(cluster.nodes[name].state, [name], outage.lost_seconds if outage else None)
        for name, outage in outages.items()
    )


def reason_costs(times: Iterable[TimeInState]) -> ResultSet:
    """Ranks the reasons by the node-hours lost to them. A node that still runs jobs costs nothing yet."""
    nodes: defaultdict[str, set[str]] = defaultdict(set)
    hours: dict[str, float] = {}
    for state, names, seconds in times:
        if is_outage(state) and not _runs_jobs(state):
            reason = state.reason or f"({unavailability(state)})"
            nodes[reason].update(names)
            if seconds is not None:
                hours[reason] = hours.get(reason, 0) + seconds / 3600
    rows = []
    for reason in sorted(nodes, key=lambda reason: (-hours.get(reason, 0), reason)):
        node_hours = round(hours[reason], 2) if reason in hours else None
        rows.append(ReasonCostRow(reason=reason, nodes=len(nodes[reason]), node_hours=node_hours))
    return ResultSet(fields_of(ReasonCostRow), rows)


def _runs_jobs(state: NodeState) -> bool:
    return state.state in ("ALLOCATED", "MIXED")


def _time(epoch: int) -> datetime:
    return datetime.fromtimestamp(epoch, UTC)
