"""Defines `monster nodes`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from monster.cli.options import NO_CLUSTERS_OPTIONS, At, ClustersOptions, Exact, InPartition, Since, Switch
from monster.errors import SettingsError

if TYPE_CHECKING:
    from monster.cli.output import Output
    from monster.settings import Settings


def nodes(
    *,
    partition: InPartition = None,
    at: At = None,
    out_of_service: Annotated[Switch, Parameter(name=["--out-of-service", "-R"])] = False,
    since: Since = None,
    exact: Exact = False,
    options: ClustersOptions = NO_CLUSTERS_OPTIONS,
) -> None:
    """Show what is allocated and available on each node.

    Parameters
    ----------
    out_of_service
        List the nodes that are down, drained or in maintenance: since when, why and set by whom.
    since
        With --out-of-service, rank the reasons by what they have cost since then.
    """
    from monster.answers.names import split_names

    output, settings = options.output_and_settings()
    wanted, at = split_names(partition), options.resolve_at(at)
    if since is not None and not out_of_service:
        raise SettingsError("--from goes with --out-of-service: for the nodes at a moment, give --at")
    if since is not None:
        _show_costs(output, settings, wanted, at, since)
    elif out_of_service:
        _show_outages(output, settings, wanted, at)
    else:
        _show_nodes(output, settings, wanted, at, exact=exact)
    output.finish()


def _show_nodes(
    output: "Output", settings: "Settings", wanted: list[str] | None, at: str | None, *, exact: bool
) -> None:
    from monster.answers.nodes import jobs_needed_for_nodes, node_rows, node_totals
    from monster.answers.rows import ResultSet
    from monster.cli.cells import led_by_cluster
    from monster.cli.cluster_tables import NODE_TOTALS, NODES
    from monster.cli.read_state import read_states

    states = read_states(settings, at, output, wanted, partial(jobs_needed_for_nodes, exact=exact))
    rows = states.rows(lambda cluster, own: node_rows(cluster, cluster.members(own)))
    output.print_rows(rows, led_by_cluster(rows.fields, NODES))
    if output.for_people:
        fields, totals = states.rows(
            lambda cluster, own: node_totals(node_rows(cluster, cluster.members(own)))
        )
        if len(totals) > 1:
            totals = [*totals, {"cluster": "Total", **node_totals(rows).rows[0]}]
        output.print_rows(ResultSet(fields, totals), led_by_cluster(fields, NODE_TOTALS), "Totals")


def _show_outages(output: "Output", settings: "Settings", wanted: list[str] | None, at: str | None) -> None:
    from monster.answers.cluster_state import JobsNeed
    from monster.answers.outages import outage_rows, present_costs, present_outages
    from monster.cli.cells import led_by_cluster
    from monster.cli.cluster_tables import REASON_COSTS, print_outages
    from monster.cli.read_state import read_past_states, read_states

    states = read_states(settings, at, output, wanted, lambda *_: JobsNeed.NONE)
    outages = {
        cluster.name: present_outages(
            cluster, cluster.members(own), read_past_states(settings, cluster, output)
        )
        for cluster, own in states.parts
    }
    print_outages(output, states.rows(lambda cluster, _: outage_rows(cluster, outages[cluster.name])))
    if output.for_people:
        costs = states.rows(lambda cluster, _: present_costs(cluster, outages[cluster.name]))
        output.print_section("Cost so far", costs, led_by_cluster(costs.fields, REASON_COSTS))


def _show_costs(
    output: "Output", settings: "Settings", wanted: list[str] | None, at: str | None, since: str
) -> None:
    from monster.answers.clusters import stack
    from monster.answers.outages import outage_rows, present_outages, reason_costs
    from monster.answers.past_states import past_states, time_in_states
    from monster.answers.period import Period
    from monster.cli.cells import led_by_cluster
    from monster.cli.cluster_tables import REASON_COSTS, print_outages
    from monster.cli.open_history import naming_cluster, open_histories
    from monster.cli.period import note_gaps, read_ends
    from monster.cli.read_state import stored_states

    costs, outages = {}, {}
    with open_histories(settings, output.zone) as histories:
        states = stored_states(histories, settings, at, output, wanted)
        start, _ = read_ends(histories[0], output.zone, since, None)
        for cluster, own in states.parts:
            history = next(each for each in histories if each.cluster == cluster.name)
            with naming_cluster(cluster.name if states.several else None):
                if start is None or start >= cluster.time:
                    raise SettingsError(
                        f"--from must be before that poll, of {output.format_time(cluster.time)}"
                    )
                history.require_kept(start)
            period, members = Period(start, cluster.time), cluster.members(own)
            note_gaps(history, period, named=states.several)
            names = [node.name for node, _ in members] if own else None
            costs[cluster.name] = reason_costs(time_in_states(history, names, period))
            outages[cluster.name] = outage_rows(
                cluster, present_outages(cluster, members, past_states(history, cluster))
            )
    if output.for_people:
        print_outages(output, stack(outages, several=states.several))
    rows = stack(costs, several=states.several)
    title = f"Cost of each reason since {output.format_time(period.since)}"
    output.print_rows(rows, led_by_cluster(rows.fields, REASON_COSTS), title)
