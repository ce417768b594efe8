"""Finds the node that a hostname, BMC name, BMC address or service tag stood for."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from monster.answers.history import ClusterHistory
from monster.answers.names import natural_key, suggest_names
from monster.answers.period import Period
from monster.errors import SettingsError
from monster.sources.slurm import hostlists

_MOST_NODES_LISTED = 8


class _NameUse(NamedTuple):
    """An interval in which a node had a name. None is an open end."""

    node: str
    kind: str
    name: str
    start_time: datetime | None
    end_time: datetime | None


def find_nodes(history: ClusterHistory, names: Sequence[str], period: Period) -> list[str]:
    """Returns Slurm's name for the node that each name stood for in a period. Case does not matter."""
    uses: defaultdict[str, list[_NameUse]] = defaultdict(list)
    for statement in ("nodes_named", "nodes_polled_at"):
        if missing := [name.lower() for name in names if name.lower() not in uses]:
            for use in history.query_as(_NameUse, statement, names=missing):
                uses[use.name.lower()].append(use)
    return [_only_node(history, name, uses[name.lower()], period) for name in names]


def find_host_list(history: ClusterHistory, text: str, period: Period) -> list[str]:
    """Finds the nodes of a host list such as cpu-[1-4]."""
    try:
        names = hostlists.expand(text) or [text]
    except ValueError as error:
        raise SettingsError(f"{error}: write it like cpu-[1-4],gpu01") from None
    return find_nodes(history, names, period)


def _only_node(history: ClusterHistory, name: str, uses: list[_NameUse], period: Period) -> str:
    if not uses:
        known = [row["name"] for row in history.query("all_node_names").rows]
        raise SettingsError(f"there is no node {name!r}{suggest_names(name, known)}")
    if any(use.node == name for use in uses):
        return name
    in_period = {use.node for use in uses if period.overlaps(use.start_time, use.end_time)}
    if len(in_period) == 1:
        return in_period.pop()
    by_node: defaultdict[str, list[_NameUse]] = defaultdict(list)
    for use in uses:
        by_node[use.node].append(use)
    listed = sorted(in_period or by_node, key=natural_key)[:_MOST_NODES_LISTED]
    meanings = "; ".join(_describe(history, by_node[node]) for node in listed)
    raise SettingsError(
        f"{name!r} named {'several nodes' if in_period else 'no node'} at that time. It is {meanings}. "
        "Give Slurm's name for the node, or another time."
    )


def _describe(history: ClusterHistory, uses: list[_NameUse]) -> str:
    first, last = uses[0], uses[-1]
    text = f"the {first.kind} of {first.node}"
    if first.start_time:
        text += f" from {history.format_time(first.start_time)}"
    if last.end_time:
        text += f" until {history.format_time(last.end_time)}"
    return text
