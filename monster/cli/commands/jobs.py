"""Defines `monster jobs`."""

from typing import Annotated

from cyclopts import Parameter

from monster.cli.options import (
    NO_CLUSTERS_OPTIONS,
    At,
    ClustersOptions,
    InPartition,
    OfAccounts,
    OfUsers,
    PeriodEnd,
    PeriodStart,
)
from monster.errors import SettingsError

_ROWS_ON_A_TERMINAL = 100


def jobs(
    *,
    user: OfUsers = None,
    account: OfAccounts = None,
    partition: InPartition = None,
    node: Annotated[str | None, Parameter(name=["--node", "-w"])] = None,
    state: Annotated[str | None, Parameter(name=["--state", "-t"])] = None,
    at: At = None,
    since: PeriodStart = None,
    until: PeriodEnd = None,
    limit: int | None = None,
    options: ClustersOptions = NO_CLUSTERS_OPTIONS,
) -> None:
    """List the stored runs of jobs, in the order of their submission.

    Parameters
    ----------
    node
        Only what ran on these nodes: a host list, of any of their names.
    state
        Only these states, such as FAILED,OOM. With a time, RUNNING and PENDING mean at that time.
    limit
        Only the latest so many. Default: all, or 100 for a table on a terminal.
    """
    import contextlib
    from itertools import chain, islice

    from monster.answers.job_list import JobFilters, require_known_partitions, stream_runs, unknown_names
    from monster.answers.names import split_names
    from monster.cli.cells import led_by_cluster
    from monster.cli.job_tables import job_columns
    from monster.cli.layout import terminal_width
    from monster.cli.open_history import open_histories, refuse_nodes_of_several
    from monster.cli.output import note
    from monster.cli.period import introduce_period, note_gaps, note_missing_tree, read_period
    from monster.settings.cluster_lists import names_several

    if limit is not None and not 0 < limit < 2**63:
        raise SettingsError("--limit is a number of runs: give 1 or more")
    output, settings = options.output_and_settings()
    capped = limit is None and output.for_people and terminal_width() is not None
    filters = JobFilters(
        users=split_names(user),
        accounts=split_names(account),
        partitions=split_names(partition),
        states=split_names(state),
        nodes=node,
        # One more shows whether any run is left out.
        limit=_ROWS_ON_A_TERMINAL + 1 if capped else limit,
    )
    with open_histories(settings, output.zone) as histories:
        refuse_nodes_of_several(node, histories)
        require_known_partitions(histories, filters.partitions)
        several = names_several(settings.cluster, [each.cluster for each in histories])
        periods = {each: read_period(each, output.zone, at, since, until) for each in histories}
        lists = {history: filters._replace(period=period) for history, period in periods.items()}
        fields, rows = stream_runs(lists, several=several)
        for history, period in periods.items():
            introduce_period(history, period)
            if period and (at or since):
                note_gaps(history, period, named=several)
            note_missing_tree(history, filters.accounts)
        # Closed first, since an open stream holds the connection.
        with contextlib.closing(rows):
            first = list(islice(rows, _ROWS_ON_A_TERMINAL + 1))
            cut = capped and len(first) > _ROWS_ON_A_TERMINAL
            if cut:
                del first[0]
            output.print_stream(fields, chain(first, rows), led_by_cluster(fields, job_columns(output.zone)))
        if cut:
            note(f"These are the latest {_ROWS_ON_A_TERMINAL}. --limit or a pipe gives more.")
        if not first:
            for problem in unknown_names(histories, filters):
                note(problem)
    output.finish()
