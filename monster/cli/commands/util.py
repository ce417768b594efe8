"""`monster util`."""

from functools import partial

from monster.cli.options import NO_READ_OPTIONS, At, Exact, InPartition, ReadOptions


def util(
    *,
    partition: InPartition = None,
    at: At = None,
    exact: Exact = False,
    options: ReadOptions = NO_READ_OPTIONS,
) -> None:
    """Show how much of the cluster is allocated, idle, unallocatable or out of service."""
    from monster.answers.rows import split_list
    from monster.answers.utilization import utilization_need, utilization_rows
    from monster.cli.cluster_tables import print_utilization
    from monster.cli.sources import read_moment

    output, settings = options.output_and_settings()
    wanted = split_list(partition)
    need = partial(utilization_need, partitions=wanted, exact=exact)
    moment = read_moment(settings, options.resolve_at(at), output, need)
    rows = utilization_rows(moment, wanted)
    if output.for_people:
        print_utilization(output, rows)
    else:
        output.rows(rows, ())
    output.finish()
