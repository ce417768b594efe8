"""The stored states that led up to the outages of a moment."""

from collections import defaultdict
from datetime import timedelta

from monster.answers.history import ALWAYS, INSTANT, History, Period
from monster.answers.moment import Moment
from monster.answers.outages import StateSpan, is_outage
from monster.answers.rows import Row
from monster.records import NodeState, is_gap
from monster.store.readback import polls_around

# Most outages are young, and a node's whole history is long.
_DAYS_BACK = (1, 16, 256)


def past_states(history: History, moment: Moment) -> dict[str, list[StateSpan]]:
    """For each node that is out of service, its states since it last was not. They end at the moment."""
    poll, _ = polls_around(history.connection, history.cluster, moment.time)
    if poll is None:
        return {}
    in_gap = is_gap((moment.time - poll.time).total_seconds(), poll.interval_seconds)
    names = [name for name, node in moment.nodes.items() if is_outage(node.state)]
    found: dict[str, list[StateSpan]] = {}
    for since in (*(poll.time - timedelta(days=days) for days in _DAYS_BACK), ALWAYS.since):
        if not names:
            break
        spans = defaultdict(list)
        for row in history.rows("states", Period(since, moment.time + INSTANT), nodes=names):
            spans[row["node"]].append(_span(row, moment.snapshot.time, in_gap))
        found |= spans
        names = [name for name, own in spans.items() if all(is_outage(span.state) for span in own)]
    return found


def _span(row: Row, now: int, in_gap: bool) -> StateSpan:
    reason_time, end = (row[key] and int(row[key].timestamp()) for key in ("reason_time", "end_time"))
    start = int(row["start_time"].timestamp())
    state = NodeState(
        row["state"], tuple(row["flags"]), row["reason"], reason_time, row["reason_user"], row["reservation"]
    )
    if end is None or end > now:
        return StateSpan(state, start, now, in_gap)
    return StateSpan(state, start, end, row["estimated"])
