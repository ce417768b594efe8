"""Reads what the nodes drew: over time, by rack, and beside their peers. The section on energy shows it."""

from dataclasses import replace
from datetime import datetime, timedelta

from msgspec import Struct, structs

from monster.report.scope import SQL, Scope
from monster.report.section import Part, Report

# Each step of the chart, and the longest period that is shown in it.
_STEPS = (
    (timedelta(minutes=5), timedelta(hours=25)),
    (timedelta(hours=1), timedelta(days=35)),
    (timedelta(days=1), timedelta.max),
)
# With less of its nodes' time read, a group's peak may have been missed.
_FULL_COVERAGE = 0.995
# Racks are added up from every node's hours, which takes too long for a period of more than a month.
_LONGEST_MONTH, _RECENT_SPAN = timedelta(days=32), timedelta(days=30)
# Comparing nodes reads every poll, which takes too long for more.
PEER_SPAN = timedelta(days=7)


class GroupPower(Struct):
    """A row of power_by."""

    name: str | None
    kwh: float | None
    mean_kw: float | None
    peak_kw: float | None
    slurm_kwh: float | None
    source: str | None
    nodes: int | None
    coverage: float | None

    def is_lower_bound(self) -> bool:
        """Says whether the nodes may have drawn more, since readings are missing or are of only a part."""
        return self.source != "bmc" or (self.coverage or 0) < _FULL_COVERAGE


class PowerStep(Struct):
    start_time: datetime
    mean_kw: float
    peak_kw: float


class Power(Struct):
    """A peak is the highest mean of five minutes. A step without readings is not listed."""

    mean_kw: float | None
    peak_kw: float | None
    step_seconds: int
    steps: list[PowerStep]


class Rack(Struct):
    """If the peak is a lower bound, the headroom is an upper one. The nodes without a rack have no name."""

    name: str | None
    nodes: int | None
    coverage: float | None
    kwh: float | None
    mean_kw: float | None
    peak_kw: float | None
    source: str | None
    lower_bound: bool
    limit_kw: float | None
    headroom_kw: float | None


class UnusualNode(Struct):
    node: str
    model: str
    verdict: str
    excess_watts: float | None
    excess_cpu_celsius: float | None
    excess_gpu_celsius: float | None
    excess_inlet_celsius: float | None


class Peers(Struct):
    start_time: datetime
    nodes_compared: int
    unusual: list[UnusualNode]


class _NodeRow(Struct):
    node: str


def recent(scope: Scope) -> Scope:
    """Narrows a period of more than a month to its last 30 days of history."""
    end = min(scope.until, scope.last)
    return scope if end - scope.since <= _LONGEST_MONTH else replace(scope, since=end - _RECENT_SPAN)


def power_by(scope: Scope, grouped_by: str) -> list[GroupPower]:
    return scope.rows(GroupPower, SQL["power"], grouped_by=grouped_by)


def partition_nodes(scope: Scope) -> set[str] | None:
    """Gives the nodes that were in the report's partition at any time of the period, or None without one."""
    if scope.partition is None:
        return None
    return {row.node for row in scope.rows(_NodeRow, SQL["partition_nodes"])}


def read_power(scope: Scope, cluster: GroupPower) -> Power:
    """Gives the power of all nodes or, for a partition, of its jobs."""
    step = next(step for step, longest in _STEPS if scope.until - scope.since <= longest)
    mean_kw, peak_kw, statement = cluster.mean_kw, cluster.peak_kw, SQL["power_steps"]
    if scope.partition is not None:
        own = (row for row in power_by(scope, "partition") if row.name == scope.partition)
        mean_kw, peak_kw = next(((row.mean_kw, row.peak_kw) for row in own), (0, 0))
        statement = SQL["partition_power_steps"]
    steps = [
        structs.replace(row, start_time=scope.local(row.start_time))
        for row in scope.rows(PowerStep, statement, step=step)
    ]
    return Power(mean_kw, peak_kw, int(step.total_seconds()), steps)


def _read_racks(scope: Scope, report: Report) -> list[Rack] | None:
    """Lists the racks of the recent time, by headroom. Gives None for a partition, and without readings."""
    rows = power_by(recent(scope), "rack") if scope.partition is None else []
    if all(row.kwh is None for row in rows):
        return None
    racks = []
    for row in rows:
        limit = None
        if row.name is not None:
            limit = scope.energy.rack_limits_kw.get(row.name, scope.energy.rack_limit_kw)
        racks.append(
            Rack(
                name=row.name,
                nodes=row.nodes,
                coverage=row.coverage,
                kwh=row.kwh,
                mean_kw=row.mean_kw,
                peak_kw=row.peak_kw,
                source=row.source,
                lower_bound=row.is_lower_bound(),
                limit_kw=limit,
                headroom_kw=None if limit is None or row.peak_kw is None else limit - row.peak_kw,
            )
        )
    return sorted(
        racks,
        key=lambda rack: (
            rack.name is None,
            rack.headroom_kw is None,
            rack.headroom_kw or 0,
            -(rack.peak_kw or 0),
        ),
    )


def _read_peers(scope: Scope, report: Report) -> Peers | None:
    """Compares the nodes in the period's last week of history. Gives None if none can be compared."""
    since = max(scope.since, min(scope.until, scope.last) - PEER_SPAN, scope.detail_from or scope.since)
    if since >= scope.until:
        return None
    own = partition_nodes(scope)
    rows = [
        row for row in scope.rows(UnusualNode, SQL["peers"], since=since) if own is None or row.node in own
    ]
    if not rows:
        return None
    return Peers(scope.local(since), len(rows), [row for row in rows if row.verdict != "normal"])


RACKS = Part("racks", _read_racks, slow=True)
PEERS = Part("node_peers", _read_peers, slow=True)
