"""`monster nodes`."""

from typing import Annotated

from cyclopts import Parameter

from monster.cli.options import PLAIN_READING, At, Exact, InPartition, Reading, Since, Switch


def nodes(
    *,
    partition: InPartition = None,
    at: At = None,
    out_of_service: Annotated[Switch, Parameter(name=["--out-of-service", "-R"])] = False,
    since: Since = None,
    exact: Exact = False,
    options: Reading = PLAIN_READING,
) -> None:
    """Show what is allocated and available on each node.

    Parameters
    ----------
    out_of_service
        List the nodes that are down, drained or in maintenance: since when, why and set by whom.
    since
        With --out-of-service, rank the reasons by what they have cost since then.
    """
    from monster.cli import cluster_tables as tables
    from monster.cli import sources
    from monster.errors import SettingsError
    from monster.status import nodes as status
    from monster.status.rows import split_list

    output, settings = options.begin()
    wanted = split_list(partition)
    if since is not None:
        if not out_of_service:
            raise SettingsError("--from goes with --out-of-service: for the nodes at a moment, give --at")
        from monster.cli.period import note_gaps, read_ends
        from monster.status.history import Period

        with sources.open_history(settings, output.zone) as history:
            moment = sources.stored_moment(history, settings, options.moment(at), output)
            members = moment.members(wanted, exact=True)
            start, _ = read_ends(history, output.zone, since, None)
            if start is None or start >= moment.time:
                raise SettingsError(f"--from must be before that poll, of {output.show(moment.time)}")
            period = Period(start, moment.time)
            history.require_kept(period.since)
            note_gaps(history, period)
            names = [node.name for node, _ in members] if wanted else None
            costs = status.reason_costs(history.time_in_states(names, period))
        if output.for_people:
            tables.print_outages(output, status.outage_rows(moment, members))
        output.rows(costs, tables.REASON_COSTS, f"Cost of each reason since {output.show(period.since)}")
        return output.finish()
    moment = sources.read_moment(settings, options.moment(at), output, jobs=exact)
    members = moment.members(wanted, exact=exact)
    if out_of_service:
        tables.print_outages(output, status.outage_rows(moment, members))
        if output.for_people:
            output.section("Cost so far", status.present_costs(moment, members), tables.REASON_COSTS)
    else:
        rows = status.node_rows(moment, members)
        output.rows(rows, tables.NODES)
        if output.for_people:
            output.rows(status.node_totals(rows), tables.NODE_TOTALS, "Totals")
        if not exact:
            sources.note_reserved_cores(moment)
    return output.finish()
