"""Defines `monster tasks`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from monster.cli.options import (
    NO_OPTIONS,
    Demo,
    FileColumns,
    FileDelimiter,
    FileTimezone,
    Format,
    Options,
    PathOrDash,
    Switch,
)
from monster.cli.text import print_error
from monster.errors import MonsterError, SettingsError

if TYPE_CHECKING:
    from monster.answers.tasks.listing import TaskListing, TaskSelection
    from monster.records import AccountingRow


def tasks(
    *job_ids: str,
    file: PathOrDash = None,
    summary: Switch = False,
    format: Format = "table",
    plot: Path | None = None,
    user: str | None = None,
    columns: FileColumns = None,
    delimiter: FileDelimiter = None,
    timezone: FileTimezone = None,
    demo: Demo = False,
    options: Options = NO_OPTIONS,
) -> None:
    """List array tasks with their state, exit code, memory and time.

    Parameters
    ----------
    job_ids
        Such as 12, 12_3 or 12+1. Default: your queued and running jobs, or all that are in the file.
    file
        Read sacct's output from this file, or from - for standard input. No database is needed.
    summary
        Group the tasks by their states and exit codes.
    plot
        Also draw hours against memory, by state, in this .png, .svg or .pdf file.
    user
        Take this user's queued and running jobs, instead of yours.
    """
    from monster.answers.tasks import listing
    from monster.answers.tasks import summary as summaries
    from monster.cli.accounting_file import AccountingFile
    from monster.cli.tables import print_rows

    if user and (job_ids or file):
        raise SettingsError("--user chooses jobs from the database: give it without job ids or --file")
    if file is None and (columns or delimiter or timezone):
        raise SettingsError("--columns, --delimiter and --timezone describe a file: give --file")
    if file is not None and demo:
        raise SettingsError("give either --file or --demo")
    if plot:
        from monster.answers.tasks.plot import check_name, save_plot

        check_name(plot)
    wanted = listing.TaskSelection(job_ids)
    source = AccountingFile(file, columns, delimiter, timezone) if file else None
    if not source:
        found = _from_database(wanted, user, options, demo=demo)
    else:
        found = listing.TaskListing(_of_one_cluster(source.rows(to_store=False), options.cluster), wanted)
    if summary:
        print_rows(summaries.COLUMNS, summaries.summarize(found), format)
    else:
        print_rows(listing.COLUMNS, map(listing.task_row, found), format)
    for job in sorted(found.incomplete):
        print_error(
            f"job {job} has more tasks: Slurm cut their list short. SLURM_BITSTR_LEN=0 prevents that."
        )
    if plot:
        save_plot(found, plot)
    if source:
        source.require_whole()
    if missing := sorted(wanted.positions.keys() - found.found):
        where = "the file" if file else "the database: 'monster import' and 'monster backfill' load past jobs"
        raise MonsterError(f"no job {', '.join(map(str, missing))} is in {where}")


def _from_database(
    wanted: "TaskSelection", user: str | None, options: Options, *, demo: bool
) -> "TaskListing":
    from monster.answers.tasks.listing import TaskListing
    from monster.answers.tasks.stored import stored_runs, unfinished_jobs
    from monster.cli.open_history import open_history
    from monster.cli.times import parse_zone
    from monster.settings import current_user

    with open_history(options.settings_to_read(demo=demo), parse_zone(None)) as history:
        connection, cluster = history.connection, history.cluster
        jobs = list(wanted.positions)
        if not jobs:
            user = user or current_user("give job ids, or --user")
            jobs = unfinished_jobs(connection, cluster, user)
        if not jobs:
            print_error(f"{user} has no queued or running job: give job ids, or --user")
        with contextlib.closing(stored_runs(connection, cluster, jobs)) as runs:
            return TaskListing(runs, wanted)


def _of_one_cluster(rows: Iterator["AccountingRow"], wanted: str | None) -> Iterator["AccountingRow"]:
    """Passes on the rows of one cluster, since two clusters use the same ids for different jobs."""
    names = set()
    for row in rows:
        if row.cluster:
            names.add(row.cluster)
        if wanted is None or row.cluster in (None, wanted):
            yield row
    lacks_wanted = wanted and names and wanted not in names
    is_ambiguous = not wanted and len(names) > 1
    if lacks_wanted or is_ambiguous:
        raise SettingsError(f"give --cluster with one of the file's clusters: {', '.join(sorted(names))}")
