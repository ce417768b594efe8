"""Defines `monster partitions`."""

from monster.cli.options import NO_CLUSTERS_OPTIONS, At, ClustersOptions, InPartition
from monster.errors import SlurmError


def partitions(
    *,
    partition: InPartition = None,
    at: At = None,
    options: ClustersOptions = NO_CLUSTERS_OPTIONS,
) -> None:
    """Show each partition's CPUs, GPUs and pending jobs.

    A node or a job in several partitions counts in each, so the rows do not add up to the cluster.
    """
    from monster.answers.names import split_names
    from monster.answers.partitions import partition_rows
    from monster.cli.cells import led_by_cluster
    from monster.cli.cluster_tables import PARTITIONS
    from monster.cli.read_state import read_states

    output, settings = options.output_and_settings()
    states = read_states(settings, options.resolve_at(at), output, split_names(partition))
    rows = states.rows(partition_rows)
    output.print_rows(rows, led_by_cluster(rows.fields, PARTITIONS))
    output.finish()
    if any(cluster.lacks_jobs for cluster, _ in states.parts):
        raise SlurmError("Slurm did not give its jobs, so the pending counts are missing")
