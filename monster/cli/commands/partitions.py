"""`monster partitions`."""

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
    from monster.answers.partitions import partition_rows
    from monster.answers.rows import split_list
    from monster.cli.cluster_tables import PARTITIONS
    from monster.cli.sources import is_live, read_moment

    output, settings = options.output_and_settings()
    moment = read_moment(settings, options.resolve_at(at), output)
    output.rows(partition_rows(moment, split_list(partition)), PARTITIONS)
    output.finish()
    if not moment.saw_jobs and is_live(settings, at):
        raise SlurmError("Slurm did not give its jobs, so the pending counts are missing")
