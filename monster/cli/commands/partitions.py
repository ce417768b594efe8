"""Defines `monster partitions`."""

from monster.cli.options import NO_READ_OPTIONS, At, InPartition, ReadOptions
from monster.errors import SlurmError


def partitions(
    *,
    partition: InPartition = None,
    at: At = None,
    options: ReadOptions = NO_READ_OPTIONS,
) -> None:
    """Show each partition's CPUs, GPUs and pending jobs.

    A node or a job in several partitions counts in each, so the rows do not add up to the cluster.
    """
    from monster.answers.names import split_names
    from monster.answers.partitions import partition_rows
    from monster.cli.cluster_tables import PARTITIONS
    from monster.cli.read_state import is_live, read_state

    output, settings = options.output_and_settings()
    cluster = read_state(settings, options.resolve_at(at), output)
    output.print_rows(partition_rows(cluster, split_names(partition)), PARTITIONS)
    output.finish()
    if not cluster.saw_jobs and is_live(settings, at):
        raise SlurmError("Slurm did not give its jobs, so the pending counts are missing")
