"""`monster nodes -R`: what is out of service, since when, and what that costs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Literal, NamedTuple

from monster.answers.moment import Members, Moment
from monster.answers.nodes import spelt
from monster.answers.rows import Row, Rows
from monster.parse.capacity import unavailability
from monster.records import NodeState

_OUTAGE_FIELDS = (
    *("node", "class", "state", "since", "seconds", "reason_user", "reason", "cpus", "gpus"),
    *("accuracy", "reason_time"),
)
_COST_FIELDS = ("reason", "nodes", "node_hours")


class StateSpan(NamedTuple):
    """A stored interval of a node's state, in epoch seconds."""

    state: NodeState
    start: int
    end: int | None
    # Whether it ended in a gap of the polls.
    ended_unseen: bool


class Outage(NamedTuple):
    since: int
    accuracy: Literal["exact", "estimated", "at_least"]
    # The part of it in which the node is not known to have run jobs.
    lost_seconds: int


def is_outage(state: NodeState) -> bool:
    return state.state == "DOWN" or unavailability(state) in ("down", "maintenance")


def trace_outage(spans: Sequence[StateSpan], now: int) -> Outage | None:
    """The outage that the last of a node's states belongs to. None if nothing dates it."""
    first = len(spans) - 1
    while first and spans[first - 1].end == spans[first].start and is_outage(spans[first - 1].state):
        first -= 1
    own = spans[first:]
    before = spans[first - 1] if first and spans[first - 1].end == own[0].start else None
    # Slurm's time of the first reason is closer to the start than the poll that saw it.
    reason_time = own[0].state.reason_time
    dated = reason_time is not None and (before is None or reason_time >= before.start)
    since = min(reason_time, own[0].start) if dated and reason_time else own[0].start
    if before is None and since == now and not dated:
        return None
    ends = [*(span.start for span in own[1:]), now]
    starts = [since, *ends[:-1]]
    lost = sum(
        max(end - start, 0)
        for span, start, end in zip(own, starts, ends, strict=True)
        if not _runs_jobs(span.state)
    )
    if any(_may_hide_a_repair(earlier, later) for earlier, later in pairwise(own)):
        return Outage(since, "estimated", lost)
    if before is None:
        # Whatever reason came first may itself have replaced another.
        return Outage(since, "at_least", lost)
    return Outage(since, "estimated" if before.ended_unseen else "exact", lost)


def _may_hide_a_repair(earlier: StateSpan, later: StateSpan) -> bool:
    """In a gap, a node may have come back and failed again, unless it has kept its reason."""
    same_reason = earlier.state.reason_time and earlier.state.reason_time == later.state.reason_time
    return earlier.ended_unseen and not same_reason


def present_outages(
    moment: Moment, members: Members, past: Mapping[str, Sequence[StateSpan]]
) -> dict[str, Outage | None]:
    """`past` has each node's stored states up to this moment, if there are any."""
    now = moment.snapshot.time
    return {
        node.name: trace_outage(_up_to_now(past.get(node.name, ()), node.state, now), now)
        for node, _ in members
        if is_outage(node.state)
    }


def _up_to_now(spans: Sequence[StateSpan], state: NodeState, now: int) -> Sequence[StateSpan]:
    if spans and spans[-1].end == now and spans[-1].state == state:
        return spans
    return [*spans, StateSpan(state, now, None, False)]


def outage_rows(moment: Moment, outages: Mapping[str, Outage | None]) -> Rows:
    """The nodes that are out of service or about to be, the longest first."""
    rows: list[Row] = []
    for name, outage in outages.items():
        state, config = moment.nodes[name].state, moment.nodes[name].config
        rows.append(
            {
                "node": name,
                "class": unavailability(state),
                "state": spelt(state.state, state.flags),
                "since": _time(outage.since) if outage else None,
                "seconds": max(moment.snapshot.time - outage.since, 0) if outage else None,
                "reason_user": state.reason_user,
                "reason": state.reason,
                "cpus": config.cpus,
                "gpus": config.gpus,
                "accuracy": outage.accuracy if outage else None,
                "reason_time": _time(state.reason_time) if state.reason_time else None,
            }
        )
    return Rows(_OUTAGE_FIELDS, sorted(rows, key=lambda row: -(row["seconds"] or 0)))


def present_costs(moment: Moment, outages: Mapping[str, Outage | None]) -> Rows:
    """Each outage counts under its present reason."""
    return reason_costs(
        (moment.nodes[name].state, [name], outage.lost_seconds if outage else None)
        for name, outage in outages.items()
    )


def reason_costs(spans: Iterable[tuple[NodeState, Sequence[str], float | None]]) -> Rows:
    """From the seconds that nodes spent in each state. A node that still runs jobs costs nothing yet."""
    nodes: defaultdict[str, set[str]] = defaultdict(set)
    hours: dict[str, float] = {}
    for state, names, seconds in spans:
        if is_outage(state) and not _runs_jobs(state):
            reason = state.reason or f"({unavailability(state)})"
            nodes[reason].update(names)
            if seconds is not None:
                hours[reason] = hours.get(reason, 0) + seconds / 3600
    return Rows(
        _COST_FIELDS,
        [
            {"reason": r, "nodes": len(nodes[r]), "node_hours": round(hours[r], 2) if r in hours else None}
            for r in sorted(nodes, key=lambda reason: (-hours.get(reason, 0), reason))
        ],
    )


def _runs_jobs(state: NodeState) -> bool:
    return state.state in ("ALLOCATED", "MIXED")


def _time(epoch: int) -> datetime:
    return datetime.fromtimestamp(epoch, UTC)
