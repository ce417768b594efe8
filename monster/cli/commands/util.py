"""`monster util`."""

from monster.cli.options import NO_OPTIONS, At, Demo, Exact, Format, InPartition, Options, Timezone


def util(
    *,
    partition: InPartition = None,
    at: At = None,
    exact: Exact = False,
    format: Format = "table",
    timezone: Timezone = None,
    demo: Demo = False,
    options: Options = NO_OPTIONS,
) -> None:
    """Show how much of the cluster is allocated, idle, unallocatable or out of service."""
    from monster.cli.cluster_tables import print_utilization
    from monster.cli.output import Output
    from monster.cli.sources import note_reserved_cores, read_moment
    from monster.status.rows import split_list
    from monster.status.utilization import utilization_rows

    output = Output(format, timezone)
    moment = read_moment(options.reader_settings(demo), at, output, jobs=exact)
    rows = utilization_rows(moment.members(split_list(partition), exact=exact))
    if output.for_people:
        print_utilization(output, rows, exact=exact)
    else:
        output.rows(rows, ())
    if not exact:
        note_reserved_cores(moment)
    output.finish()
