"""Answers `monster power`: the power of groups at a moment, and their energy over a period."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from monster.answers.clusters import stack
from monster.answers.history import ClusterHistory
from monster.answers.names import natural_key
from monster.answers.period import Period
from monster.answers.rows import ResultSet, Row, common_source, sum_known
from monster.errors import MonsterError
from monster.settings.energy import EnergySettings, Footprint

# The groups of jobs. All others are of whole nodes.
JOB_GROUPS = ("partition", "account", "user")
_KINDS = ("all", "job", "idle", "unknown")
_USES = ("job_kwh", "idle_kwh", "unknown_kwh")
_NOT_ADDITIVE = ("kind", "name", "source", "mean_kw", "peak_kw", "coverage")
_NODE_FIELDS = (*_USES, "nodes_without_reading", "uncovered_seconds")


class NoReadings(MonsterError):
    """Nothing was measured at that time."""


class Power(NamedTuple):
    """The groups, which add up to the total."""

    groups: ResultSet
    total: Row


def power_at(history: ClusterHistory, moment: Period, by: str, nodes: Collection[str] | None) -> Power:
    """Returns the groups' kW. With `nodes`, the groups are those nodes."""
    history.require_kept(moment.since, of_bmcs_too=True)
    power = _query(history, "power_at", moment, by, nodes, ("kw", "slurm_kw", "nodes_without_reading"))
    _require_readings(history, moment, power.total["kw"], nodes)
    return power._replace(groups=_sorted(power.groups, "kw"))


def energy_during(
    history: ClusterHistory, period: Period, by: str, nodes: Collection[str] | None, rates: EnergySettings
) -> Power:
    """Returns the groups' kWh, with their mean and peak kW. With `nodes`, the groups are those nodes."""
    (fields, groups), total = _query(history, "power_by", period, by, nodes, ("kwh", "slurm_kwh"))
    _require_readings(history, period, total["kwh"], nodes)
    if nodes is not None:
        total = {**total, "coverage": sum(row["coverage"] or 0 for row in groups) / len(groups)}
    metered = history.query("energy_of_nodes", period).rows
    metered = [row for row in metered if nodes is None or row["node"] in nodes]
    members = defaultdict(list)
    if by not in JOB_GROUPS:
        for row in metered:
            members[history.cluster if by == "cluster" else row[by]].append(row)

    def complete(group: Row, own: Sequence[Row]) -> Row:
        return {**group, **_sum_nodes(own), **rates.footprint(group["kwh"])._asdict()}

    rows = [complete(group, members[group["name"]]) for group in groups]
    result = ResultSet([*fields, *_NODE_FIELDS, *Footprint._fields], rows)
    return Power(_sorted(result, "kwh"), complete(total, metered))


def add_clusters(powers: Mapping[str, Power]) -> Power:
    """Joins several clusters' groups. Their peaks and means are of different times, so the total has none."""
    totals = [power.total for power in powers.values()]
    total: dict[str, object] = dict.fromkeys(totals[0])
    total |= {field: sum_known(totals, field) for field in total if field not in _NOT_ADDITIVE}
    total |= {"cluster": "Total", "kind": "total", "source": common_source(each["source"] for each in totals)}
    return Power(stack({name: power.groups for name, power in powers.items()}, several=True), total)


def _query(
    history: ClusterHistory,
    statement: str,
    period: Period,
    by: str,
    nodes: Collection[str] | None,
    additive: Sequence[str],
) -> Power:
    """Queries the groups and their total. The total of chosen nodes has only the fields that add up."""
    fields, rows = history.query(statement, period, by=by)
    total = dict.fromkeys(fields)
    if nodes is not None:
        rows = [row for row in rows if row["name"] in nodes]
        total |= {field: sum_known(rows, field) for field in (*additive, "nodes")}
        total["source"] = common_source(row["source"] for row in rows)
    else:
        for row in rows if by == "cluster" else history.query(statement, period, by="cluster").rows:
            total.update(row)
    return Power(ResultSet(fields, rows), {**total, "kind": "total"})


def _sum_nodes(nodes: Sequence[Row]) -> Row:
    sums = {field: sum_known(nodes, field) for field in (*_USES, "uncovered_seconds")}
    unread = sum(row["measured_kwh"] is None for row in nodes) if nodes else None
    return {**sums, "nodes_without_reading": unread}


def _sorted(groups: ResultSet, amount: str) -> ResultSet:
    """Sorts nodes and racks by name, and groups of jobs from the largest down, before idle and unknown."""

    def place(row: Row) -> tuple[object, ...]:
        size = (row[amount] or 0) if row["kind"] == "job" else 0
        return _KINDS.index(row["kind"]), -size, row["name"] is None, natural_key(row["name"] or "")

    return ResultSet(groups.fields, sorted(groups.rows, key=place))


def _require_readings(
    history: ClusterHistory, period: Period, amount: float | None, nodes: Collection[str] | None
) -> None:
    """Raises, with the reason and the remedy, if nothing was measured."""
    if amount is not None:
        return
    whose = history.cluster if nodes is None else "those nodes"
    when = f"at {history.format_time(period.since)}" if period.is_moment else "in that period"
    if history.last_bmc_poll is None:
        why = (
            "No BMC has been polled, and Slurm reported no watts then. "
            "Set bmc.user and bmc.password_file for 'monster collect' and try them with 'monster bmc check', "
            "or set AcctGatherEnergyType in slurm.conf."
        )
    elif history.last_bmc_poll < period.since:
        last = history.format_time(history.last_bmc_poll)
        why = f"The BMCs were last polled at {last}: give a time up to then, or see 'monster doctor'."
    elif nodes is None and (errors := history.query("commonest_bmc_error", period).rows):
        why = f"Try 'monster bmc check'. The commonest error of the BMCs was: {errors[0]['error']}"
    else:
        why = "No BMC gave watts then: give another time, or see what one said with 'monster node'."
    raise NoReadings(f"there is no reading of the power of {whose} {when}. {why}")
