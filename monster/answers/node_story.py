"""Answers `monster node`: who ran on a node, its states, its load, and what its BMC said."""

import math
from datetime import timedelta

from monster.answers.history import ClusterHistory
from monster.answers.names import natural_key
from monster.answers.node_names import find_nodes
from monster.answers.period import NEVER, Period
from monster.answers.rows import ResultSet
from monster.store.readback import polls_around

_MOST_BINS = 60
_LEAST_POLLS_PER_BIN = 2
# For a history without polls.
_DEFAULT_INTERVAL_SECONDS = 60
_AROUND_A_MOMENT = timedelta(hours=1)


def node_story(history: ClusterHistory, name: str, period: Period) -> dict[str, ResultSet]:
    """Returns each section about the node that had this name in the period."""
    history.require_kept(period.until)
    (node,) = find_nodes(history, [name], period)
    around = period
    if period.is_moment:
        around = Period(period.since - _AROUND_A_MOMENT, period.since + _AROUND_A_MOMENT)
    return {
        "node": history.query("node", period, node=node),
        "jobs": history.query("allocations_on_nodes", period, nodes=[node]),
        "states": history.query("node_states", period, nodes=[node]),
        "boots": history.query("boots", period, nodes=[node]),
        "samples": _samples(history, node, around),
        "gaps": history.gaps(NEVER if history.has_only_bmcs else period),
        "sensors": _sensors(history, node, period),
        "hardware": history.query("hardware_events_of_node", around, node=node),
    }


def _sensors(history: ClusterHistory, node: str, period: Period) -> ResultSet:
    fields, rows = history.query("sensors", period, node=node)
    return ResultSet(
        fields, sorted(rows, key=lambda row: (row["pushed"], row["kind"], natural_key(row["sensor"])))
    )


def _samples(history: ClusterHistory, node: str, period: Period) -> ResultSet:
    """Returns the node's peaks, in bins so wide that only a gap in the polls leaves one empty."""
    polls = polls_around(history.connection, history.cluster, period.since)
    interval = max((poll.interval_seconds for poll in polls if poll), default=_DEFAULT_INTERVAL_SECONDS)
    seconds = int((period.until - period.since).total_seconds())
    polls_per_bin = max(math.ceil(seconds / _MOST_BINS / interval), _LEAST_POLLS_PER_BIN)
    # In hours and less, since the server would count a day by its own zone's calendar.
    width = f"{polls_per_bin * interval} seconds"
    return history.query("binned_samples", period, node=node, width=width)
