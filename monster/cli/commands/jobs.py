"""Defines `monster jobs`."""

from typing import Annotated

from cyclopts import Parameter

from monster.cli.options import NO_READ_OPTIONS, At, InPartition, PeriodEnd, PeriodStart, ReadOptions
from monster.errors import SettingsError

_ROWS_ON_A_TERMINAL = 100


def jobs(
    *,
    user: Annotated[str | None, Parameter(name=["--user", "-u"])] = None,
    account: Annotated[str | None, Parameter(name=["--account", "-A"])] = None,
    partition: InPartition = None,
    node: Annotated[str | None, Parameter(name=["--node", "-w"])] = None,
    state: Annotated[str | None, Parameter(name=["--state", "-t"])] = None,
    at: At = None,
    since: PeriodStart = None,
    until: PeriodEnd = None,
    limit: int | None = None,
    options: ReadOptions = NO_READ_OPTIONS,
) -> None:
    """List the stored runs of jobs, in the order of their submission.

    Parameters
    ----------
    user
        Only these users, separated by commas.
    account
        Only these accounts.
    node
        Only what ran on these nodes: a host list, of any of their names.
    state
        Only these states, such as FAILED,OOM. With a time, RUNNING and PENDING mean at that time.
    limit
        Only the latest so many. Default: all, or 100 for a table on a terminal.
    """
    import contextlib
    from itertools import chain, islice

    from monster.answers.job_list import JobFilters, stream_runs, unknown_names
    from monster.answers.names import split_names
    from monster.cli.job_tables import job_columns
    from monster.cli.layout import terminal_width
    from monster.cli.open_history import open_history
    from monster.cli.output import note
    from monster.cli.period import introduce_period, note_gaps, read_period

    if limit is not None and not 0 < limit < 2**63:
        raise SettingsError("--limit is a number of runs: give 1 or more")
    output, settings = options.output_and_settings()
    capped = limit is None and output.for_people and terminal_width() is not None
    with open_history(settings, output.zone) as history:
        period = read_period(history, output.zone, at, since, until)
        filters = JobFilters(
            users=split_names(user),
            accounts=split_names(account),
            partitions=split_names(partition),
            states=split_names(state),
            nodes=node,
            period=period,
            # One more shows whether any run is left out.
            limit=_ROWS_ON_A_TERMINAL + 1 if capped else limit,
        )
        fields, rows = stream_runs(history, filters)
        introduce_period(history, period)
        if period and (at or since):
            note_gaps(history, period)
        # Closed first, since an open stream holds the connection.
        with contextlib.closing(rows):
            first = list(islice(rows, _ROWS_ON_A_TERMINAL + 1))
            cut = capped and len(first) > _ROWS_ON_A_TERMINAL
            if cut:
                del first[0]
            output.print_stream(fields, chain(first, rows), job_columns(output.zone))
        if cut:
            note(f"These are the latest {_ROWS_ON_A_TERMINAL}. --limit or a pipe gives more.")
        if not first:
            for problem in unknown_names(history, filters):
                note(problem)
    output.finish()
