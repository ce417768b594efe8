"""`monster tasks`."""

import contextlib
import getpass
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from monster.cli.options import NO_OPTIONS, Format, Options, Switch
from monster.cli.text import complain
from monster.errors import MonsterError, SettingsError

if TYPE_CHECKING:
    from monster.records import Accounted
    from monster.slurm.accounting.rows import BadLine
    from monster.tasks.listing import Listing, Wanted

_BAD_LINES_SHOWN = 10


def tasks(
    *job_ids: str,
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    summary: Switch = False,
    format: Format = "table",
    plot: Path | None = None,
    user: str | None = None,
    columns: str | None = None,
    delimiter: str | None = None,
    timezone: str | None = None,
    demo: Switch = False,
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
    columns
        The columns of a file that has no header, as they were given to sacct --format.
    delimiter
        What separates the file's columns. Default: what its header shows.
    timezone
        The zone of the file's times. Default: the local one.
    demo
        Read the demo's database.
    """
    from monster.cli.tables import print_rows
    from monster.tasks import listing
    from monster.tasks import summary as summaries

    if user and (job_ids or file):
        raise SettingsError("--user chooses jobs from the database: give it without job ids or --file")
    if file is None and (columns or delimiter or timezone):
        raise SettingsError("--columns, --delimiter and --timezone describe a file: give --file")
    if file is not None and demo:
        raise SettingsError("give either --file or --demo")
    if plot:
        from monster.tasks.plot import check_name, save_plot

        check_name(plot)
    wanted, faults = listing.Wanted(job_ids), _Faults()
    if file is None:
        found = _from_database(wanted, user, options, demo=demo)
    else:
        rows = _from_file(file, columns, delimiter, timezone)
        found = listing.Listing(_of_one_cluster(faults.sifted(rows), options.cluster), wanted)
    if summary:
        print_rows(summaries.COLUMNS, summaries.summarize(found), format)
    else:
        print_rows(listing.COLUMNS, map(listing.task_row, found), format)
    for job in sorted(found.incomplete):
        complain(f"job {job} has more tasks: Slurm cut their list short. SLURM_BITSTR_LEN=0 prevents that.")
    if plot:
        save_plot(found, plot)
    if faults.count:
        raise MonsterError(f"the result lacks {faults.count:,} of the file's lines, which could not be read")
    if missing := sorted(wanted.places.keys() - found.found):
        where = "the file" if file else "the database: 'monster import' and 'monster backfill' load past jobs"
        raise MonsterError(f"no job {', '.join(map(str, missing))} is in {where}")


def _from_database(wanted: "Wanted", user: str | None, options: Options, *, demo: bool) -> "Listing":
    from monster.store.database import open_database
    from monster.store.query import choose_cluster, reading
    from monster.tasks.listing import Listing
    from monster.tasks.stored import stored_runs, unfinished_jobs

    settings = options.settings_to_read(demo=demo)
    with open_database(settings, create=False) as database, reading(database) as connection:
        cluster = choose_cluster(connection, options.cluster or settings.cluster)
        jobs = list(wanted.places)
        if not jobs and not (jobs := unfinished_jobs(connection, cluster, user := user or getpass.getuser())):
            complain(f"{user} has no queued or running job: give job ids, or --user")
        with contextlib.closing(stored_runs(connection, cluster, jobs)) as runs:
            return Listing(runs, wanted)


def _from_file(
    file: str, columns: str | None, delimiter: str | None, timezone: str | None
) -> Iterator["Accounted | BadLine"]:
    from monster.cli.times import parse_zone
    from monster.slurm.accounting.files import read_accounting

    try:
        with contextlib.nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
            yield from read_accounting(
                stream,
                zone=parse_zone(timezone),
                columns=columns.split(",") if columns else None,
                delimiter=delimiter,
                need_identity=False,
            )
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from None


def _of_one_cluster(rows: Iterator["Accounted"], wanted: str | None) -> Iterator["Accounted"]:
    """Two clusters use the same ids for different jobs."""
    names = set()
    for row in rows:
        if row.cluster:
            names.add(row.cluster)
        if wanted is None or row.cluster in (None, wanted):
            yield row
    if names and (wanted not in names if wanted else len(names) > 1):
        raise SettingsError(f"give --cluster with one of the file's clusters: {', '.join(sorted(names))}")


class _Faults:
    count = 0

    def sifted(self, rows: Iterator["Accounted | BadLine"]) -> Iterator["Accounted"]:
        from monster.records import Accounted

        for row in rows:
            if isinstance(row, Accounted):
                yield row
                continue
            self.count += 1
            if self.count <= _BAD_LINES_SHOWN:
                complain(f"line {row.line}: {row.reason}")
