"""The section on energy: whom it was for, what it cost, and how near the racks came to their limits."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monster.report.formatting import counted, listed_briefly, money, number, percent
from monster.report.scope import SQL, Scope
from monster.report.section import Part, Report, ReportHeader, ReportSection
from monster.report.sections.power import (
    PEER_SPAN,
    PEERS,
    RACKS,
    Power,
    partition_nodes,
    power_by,
    read_power,
    recent,
)
from monster.report.sums import rounded_to_add_up, total

_ACCOUNTS_SHOWN = 12
_STEP_NAMES = {300: "five minutes", 3600: "hour", 86_400: "day (UTC)"}


class Amount(Struct):
    """Some energy of the nodes. The other figures include the PUE, and are None without their settings."""

    kwh: float
    facility_kwh: float | None
    cost: float | None
    co2_kg: float | None


class AccountEnergy(Amount):
    name: str | None


class Energy(Struct):
    """The accounts, `idle` and `unknown` add up to `total`. For a partition, its jobs' accounts alone do.

    `source`, `slurm_share`, `coverage` and `lower_bound` are the whole cluster's. The nodes are the report's,
    and they and the racks are of the time from `recent_start_time`.
    """

    total: Amount
    accounts: list[AccountEnergy]
    idle: Amount | None
    unknown: Amount | None
    power: Power
    currency: str
    kwh_rate: float | None
    pue: float | None
    co2_grams_per_kwh: float | None
    source: str | None
    slurm_share: float | None
    coverage: float | None
    lower_bound: bool
    recent_start_time: datetime
    nodes: int
    nodes_without_readings: list[str]


class _UsageRow(Struct):
    kind: str
    account: str | None
    kwh: float


class _NodeRow(Struct):
    node: str
    measured_kwh: float | None


def _read_energy(scope: Scope, report: Report) -> Energy | None:
    """Gives None without readings: of the cluster, or of a partition's jobs and nodes."""
    cluster = next(iter(power_by(scope, "cluster")), None)
    if cluster is None or cluster.kwh is None:
        return None
    lately, settings = recent(scope), scope.energy
    own = partition_nodes(lately)
    nodes = [row for row in lately.rows(_NodeRow, SQL["node_energy"]) if own is None or row.node in own]
    rows = scope.rows(_UsageRow, SQL["energy"])
    if not rows and all(row.measured_kwh is None for row in nodes):
        return None

    def amount(*kinds: str) -> Amount:
        kwh = total(row.kwh for row in rows if row.kind in kinds)
        return Amount(kwh, *settings.footprint(kwh))

    return Energy(
        total=amount("job", "idle", "unknown"),
        accounts=[
            AccountEnergy(row.kwh, *settings.footprint(row.kwh), row.account)
            for row in rows
            if row.kind == "job"
        ],
        idle=amount("idle") if own is None else None,
        unknown=amount("unknown") if own is None else None,
        power=read_power(scope, cluster),
        currency=scope.settings.currency,
        kwh_rate=settings.kwh_rate,
        pue=settings.pue,
        co2_grams_per_kwh=settings.co2_grams_per_kwh,
        source=cluster.source,
        slurm_share=(cluster.slurm_kwh or 0) / cluster.kwh if cluster.kwh else None,
        coverage=cluster.coverage,
        lower_bound=cluster.is_lower_bound(),
        recent_start_time=scope.local(lately.since),
        nodes=len(nodes),
        nodes_without_readings=[row.node for row in nodes if row.measured_kwh is None],
    )


ENERGY = Part("energy", _read_energy, slow=True)


def _energy_finding(report: Report) -> Iterator[str]:
    energy = report[ENERGY]
    if energy is None:
        return
    subject = "The nodes" if report.header.partition is None else "Its jobs"
    least = "at least " if energy.lower_bound else ""
    cost = "" if energy.total.cost is None else f", which cost {money(energy.total.cost, energy.currency)}"
    if cost and energy.pue:
        cost += " with cooling"
    used = f"{subject} used {least}{number(energy.total.kwh)} kWh{cost}"
    yield f"{used}, and peaked at {number(energy.power.peak_kw)} kW."
    if energy.idle and energy.idle.kwh:
        yield f"Idle hardware burnt {percent(energy.idle.kwh / energy.total.kwh)} of it."
    if over := [rack.name for rack in report[RACKS] or () if rack.name and (rack.headroom_kw or 0) < 0]:
        racks, limits = ("Rack", "its limit") if len(over) == 1 else ("Racks", "their limits")
        yield f"{racks} {listed_briefly(over)} went over {limits}."


def _lost_to_retention(report: Report) -> Iterator[str]:
    header, energy = report.header, report[ENERGY]
    week_start = max(header.start_time, header.end_time - PEER_SPAN)
    if energy and energy.source != "slurm" and header.is_pruned(week_start):
        yield "the comparison of nodes with their peers"


class _Line(NamedTuple):
    """A line of the table of accounts. `kind` is its bar's class, or "total"."""

    label: str
    kind: str
    share: float | None
    figures: dict[str, str]


def _lines(energy: Energy) -> list[_Line]:
    """Gives the table of accounts, rounded so that each column adds up to its total as it is printed."""
    groups: list[tuple[str, str, list[Amount]]] = [
        (each.name or "(no account)", "allocated", [each]) for each in energy.accounts[:_ACCOUNTS_SHOWN]
    ]
    if others := energy.accounts[_ACCOUNTS_SHOWN:]:
        groups.append((counted(len(others), "other account"), "allocated", list(others)))
    if energy.idle and energy.unknown:
        groups.append(("Idle: used by no job", "unallocatable", [energy.idle]))
        groups.append(("Unknown: the jobs were not seen", "powered_down", [energy.unknown]))
    lines = [
        _Line(
            label, kind, total(each.kwh for each in own) / energy.total.kwh if energy.total.kwh else None, {}
        )
        for label, kind, own in groups
    ]
    lines.append(_Line("All that was measured" if energy.idle else "All its jobs", "total", None, {}))
    for figure in Amount.__struct_fields__:
        if (whole := getattr(energy.total, figure)) is None:
            continue
        digits = 2 if figure == "cost" or whole < 10 else 1 if whole < 1000 else 0
        amounts = [total(getattr(each, figure) for each in own) for _, _, own in groups]
        rounded = [*rounded_to_add_up(amounts, digits), round(whole, digits)]
        for line, exact, shown in zip(lines, [*amounts, whole], rounded, strict=True):
            line.figures[figure] = f"<{10**-digits}" if exact and not shown else f"{shown:,.{digits}f}"
    return lines


def _chart(power: Power, header: ReportHeader) -> str:
    """Draws each step's mean and peak. A step without readings stays blank."""
    from monster.report import charts

    times, means, peaks = [header.start_time], [], []
    for step in power.steps:
        start = step.start_time.astimezone(UTC)
        times += [start, start + timedelta(seconds=power.step_seconds)]
        means += [math.nan, step.mean_kw]
        peaks += [math.nan, step.peak_kw]
    edges = np.array(charts.x_values(times))
    # Steps that touch have no blank between them.
    kept = np.diff(edges) > 0
    edges = np.append(edges[:-1][kept], edges[-1])

    axes = charts.new_axes(9.2, 2.2)
    axes.stairs(np.array(peaks)[kept], edges, fill=True, color=charts.PALE_BLUE)
    axes.stairs(np.array(means)[kept], edges, fill=True, color=charts.BLUE)
    axes.axhline(power.peak_kw or 0, color=charts.RED, linestyle=":", linewidth=1.4)
    axes.set_xlim(*charts.x_values([header.start_time, header.end_time]))
    charts.label_times(axes, header.start_time.tzinfo)
    return charts.to_svg(axes, power.peak_kw or 1)


SECTION = ReportSection(
    name="energy",
    heading="Energy",
    parts=[ENERGY, RACKS, PEERS],
    findings={"Energy": _energy_finding},
    lost_to_retention=_lost_to_retention,
    template_values=lambda report: {
        "lines": _lines,
        "chart": lambda power: _chart(power, report.header),
        "step_names": _STEP_NAMES,
    },
)
