"""Defines `monster util`."""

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
    from monster.answers.names import split_names
    from monster.answers.utilization import jobs_needed_for_utilization, utilization_rows
    from monster.cli.cluster_tables import print_utilization
    from monster.cli.read_state import read_state

    output, settings = options.output_and_settings()
    wanted = split_names(partition)
    need = partial(jobs_needed_for_utilization, partitions=wanted, exact=exact)
    cluster = read_state(settings, options.resolve_at(at), output, need)
    rows = utilization_rows(cluster, wanted)
    if output.for_people:
        print_utilization(output, rows)
    else:
        output.print_rows(rows, ())
    output.finish()
