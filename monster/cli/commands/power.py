"""Defines `monster power`."""

from datetime import tzinfo
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from monster.cli.options import NO_CLUSTERS_OPTIONS, At, ClustersOptions, PeriodEnd, PeriodStart
from monster.cli.times import LAST
from monster.errors import SettingsError

if TYPE_CHECKING:
    from monster.answers.history import ClusterHistory
    from monster.answers.period import Period


def power(
    *,
    by: Literal["cluster", "node", "rack", "partition", "account", "user"] | None = None,
    node: Annotated[str | None, Parameter(name=["--node", "-w"])] = None,
    at: At = None,
    since: PeriodStart = None,
    until: PeriodEnd = None,
    options: ClustersOptions = NO_CLUSTERS_OPTIONS,
) -> None:
    """Show the kW drawn at the last poll or at a moment, or the kWh and the mean and peak kW of a period.

    Parameters
    ----------
    by
        What each line is. Partitions, accounts and users are those of the jobs. Default: the cluster.
    node
        Only these nodes, a line each: a host list, of any of their names.
    """
    from monster.answers.node_names import find_host_list
    from monster.answers.power import NoReadings, add_clusters, energy_during, power_at
    from monster.cli.energy_text import note_rates
    from monster.cli.open_history import naming_cluster, open_histories, refuse_nodes_of_several
    from monster.cli.output import note
    from monster.cli.period import note_period
    from monster.cli.power_tables import print_power
    from monster.settings.cluster_lists import names_several

    if node is not None and by not in (None, "node"):
        raise SettingsError(f"--node gives a line for each node: leave out --by {by}")
    by = by or ("cluster" if node is None else "node")
    output, settings = options.output_and_settings()
    rates, currency = options.rates(settings)
    powers = {}
    with open_histories(settings, output.zone) as histories:
        refuse_nodes_of_several(node, histories)
        for history in histories:
            period = _read_period(history, output.zone, at and options.resolve_at(at), since, until)
            nodes = None if node is None else set(find_host_list(history, node, period))
            try:
                with naming_cluster(history.cluster if len(histories) > 1 else None):
                    if period.is_moment:
                        powers[history.cluster] = power_at(history, period, by, nodes)
                    else:
                        powers[history.cluster] = energy_during(history, period, by, nodes, rates)
            except NoReadings:
                if history is histories[-1] and not powers:
                    raise
                note(f"{history.cluster} has no reading of power then, and is left out.")
                continue
            note_period(history, period, history.last_reading)
            if history.readings_from and period.since < history.readings_from:
                kept = output.format_time(history.readings_from)
                effect = "so an earlier time counts as its hour's start"
                note(f"Retention has left only hours before {kept}, {effect}.")
    several = names_several(settings.cluster, list(powers))
    print_power(output, add_clusters(powers) if several else powers[history.cluster], by, currency)
    if not period.is_moment:
        note_rates(rates, currency)
    output.finish()


def _read_period(
    history: "ClusterHistory", zone: tzinfo, at: str | None, since: str | None, until: str | None
) -> "Period":
    """Reads the flags. The last poll, of Slurm or the BMCs, is the default moment and the default end."""
    from monster.answers.period import Period
    from monster.cli.period import read_period

    last = history.last_reading or history.now
    period = read_period(history, zone, at, since, until)
    if period is None or at == LAST:
        return Period.at(last)
    return Period(period.since, last) if at is None and until is None and period.since < last else period
