"""Defines `monster util`."""

from functools import partial

from monster.cli.options import NO_CLUSTERS_OPTIONS, At, ClustersOptions, Exact, InPartition


def util(
    *,
    partition: InPartition = None,
    at: At = None,
    exact: Exact = False,
    options: ClustersOptions = NO_CLUSTERS_OPTIONS,
) -> None:
    """Show how much of the cluster is allocated, idle, unallocatable or out of service."""
    from monster.answers.names import split_names
    from monster.answers.utilization import jobs_needed_for_utilization, utilization_rows
    from monster.cli.cluster_tables import print_utilization, print_utilization_of_clusters
    from monster.cli.read_state import read_states

    output, settings = options.output_and_settings()
    need = partial(jobs_needed_for_utilization, exact=exact)
    states = read_states(settings, options.resolve_at(at), output, split_names(partition), need)
    rows = states.rows(utilization_rows)
    if not output.for_people:
        output.print_rows(rows, ())
    elif states.several:
        print_utilization_of_clusters(output, rows)
    else:
        print_utilization(output, rows)
    output.finish()
