"""`monster partitions`."""

from monster.cli.options import PLAIN_READING, At, InPartition, Reading
from monster.errors import SlurmError


def partitions(
    *,
    partition: InPartition = None,
    at: At = None,
    options: Reading = PLAIN_READING,
) -> None:
    """Show each partition's CPUs, GPUs and pending jobs.

    A node or a job in several partitions counts in each, so the rows do not add up to the cluster.
    """
    from monster.answers.partitions import partition_rows
    from monster.answers.rows import split_list
    from monster.cli.cluster_tables import PARTITIONS
    from monster.cli.sources import is_live, read_moment

    output, settings = options.begin()
    moment = read_moment(settings, options.moment(at), output)
    output.rows(partition_rows(moment, split_list(partition)), PARTITIONS)
    output.finish()
    if not moment.saw_jobs and is_live(settings, at):
        raise SlurmError("Slurm did not give its jobs, so the pending counts are missing")
