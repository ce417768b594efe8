"""`monster util`."""

from monster.cli.options import PLAIN_READING, At, Exact, InPartition, Reading


def util(
    *,
    partition: InPartition = None,
    at: At = None,
    exact: Exact = False,
    options: Reading = PLAIN_READING,
) -> None:
    """Show how much of the cluster is allocated, idle, unallocatable or out of service."""
    from monster.cli.cluster_tables import print_utilization
    from monster.cli.sources import note_reserved_cores, read_moment
    from monster.status.rows import split_list
    from monster.status.utilization import utilization_rows

    output, settings = options.begin()
    moment = read_moment(settings, options.moment(at), output, jobs=exact)
    rows = utilization_rows(moment.members(split_list(partition), exact=exact))
    if output.for_people:
        print_utilization(output, rows, exact=exact)
    else:
        output.rows(rows, ())
    if not exact:
        note_reserved_cores(moment)
    output.finish()
