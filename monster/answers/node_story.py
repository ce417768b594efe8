"""`monster node`: who ran on a node, its states, and its load."""

import math
from datetime import timedelta

from monster.answers.history import History, Period
from monster.answers.rows import Rows
from monster.store.readback import polls_around

_MOST_BINS = 60
_AROUND_A_MOMENT = timedelta(hours=1)


def node_story(history: History, name: str, period: Period) -> dict[str, Rows]:
    history.require_kept(period.until)
    (node,) = history.find_nodes([name], period)
    return {
        "node": Rows(*history.fetch("node", period, node=node)),
        "jobs": Rows(*history.fetch("holders", period, nodes=[node])),
        "states": Rows(*history.fetch("states", period, nodes=[node])),
        "boots": Rows(*history.fetch("boots", period, nodes=[node])),
        "samples": _samples(history, node, period),
        "gaps": history.gaps(period),
    }


def _samples(history: History, node: str, period: Period) -> Rows:
    """Peaks, in bins so wide that only a gap in the polls leaves one empty."""
    if period.is_moment:
        period = Period(period.since - _AROUND_A_MOMENT, period.since + _AROUND_A_MOMENT)
    polls = polls_around(history.connection, history.cluster, period.since)
    interval = max((poll.interval_seconds for poll in polls if poll), default=60)
    polls_per_bin = max(
        math.ceil(int((period.until - period.since).total_seconds()) / _MOST_BINS / interval), 2
    )
    # In hours and less, since the server would count a day by its own zone's calendar.
    width = f"{polls_per_bin * interval} seconds"
    return Rows(*history.fetch("binned_samples", period, node=node, width=width))
