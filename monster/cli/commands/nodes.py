"""Defines `monster nodes`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from monster.cli.options import NO_READ_OPTIONS, At, Exact, InPartition, ReadOptions, Since, Switch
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
    options: ReadOptions = NO_READ_OPTIONS,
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
    from monster.cli.cluster_tables import NODE_TOTALS, NODES
    from monster.cli.read_state import read_state

    cluster = read_state(settings, at, output, partial(jobs_needed_for_nodes, partitions=wanted, exact=exact))
    rows = node_rows(cluster, cluster.members(wanted))
    output.print_rows(rows, NODES)
    if output.for_people:
        output.print_rows(node_totals(rows), NODE_TOTALS, "Totals")


def _show_outages(output: "Output", settings: "Settings", wanted: list[str] | None, at: str | None) -> None:
    from monster.answers.cluster_state import JobsNeed
    from monster.answers.outages import outage_rows, present_costs, present_outages
    from monster.cli.cluster_tables import REASON_COSTS, print_outages
    from monster.cli.read_state import read_past_states, read_state

    cluster = read_state(settings, at, output, lambda _: JobsNeed.NONE)
    outages = present_outages(cluster, cluster.members(wanted), read_past_states(settings, cluster, output))
    print_outages(output, outage_rows(cluster, outages))
    if output.for_people:
        output.print_section("Cost so far", present_costs(cluster, outages), REASON_COSTS)


def _show_costs(
    output: "Output", settings: "Settings", wanted: list[str] | None, at: str | None, since: str
) -> None:
    from monster.answers.outages import outage_rows, present_outages, reason_costs
    from monster.answers.past_states import past_states, time_in_states
    from monster.answers.period import Period
    from monster.cli.cluster_tables import REASON_COSTS, print_outages
    from monster.cli.open_history import open_history
    from monster.cli.period import note_gaps, read_ends
    from monster.cli.read_state import stored_state

    with open_history(settings, output.zone) as history:
        cluster = stored_state(history, settings, at, output)
        members = cluster.members(wanted)
        start, _ = read_ends(history, output.zone, since, None)
        if start is None or start >= cluster.time:
            raise SettingsError(f"--from must be before that poll, of {output.format_time(cluster.time)}")
        period = Period(start, cluster.time)
        history.require_kept(period.since)
        note_gaps(history, period)
        names = [node.name for node, _ in members] if wanted else None
        costs = reason_costs(time_in_states(history, names, period))
        outages = present_outages(cluster, members, past_states(history, cluster))
    if output.for_people:
        print_outages(output, outage_rows(cluster, outages))
    output.print_rows(costs, REASON_COSTS, f"Cost of each reason since {output.format_time(period.since)}")
