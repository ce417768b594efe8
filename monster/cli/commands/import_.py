"""Defines `monster import`."""

import contextlib
import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from monster.cli.options import (
    NO_OPTIONS,
    FileColumns,
    FileDelimiter,
    FileTimezone,
    Format,
    Options,
    PathOrDash,
    Switch,
)
from monster.cli.text import print_error
from monster.errors import SettingsError

if TYPE_CHECKING:
    from monster.records import AccountingRow
    from monster.settings import Settings
    from monster.store.session import Session


def import_(
    file: PathOrDash = None,
    /,
    *,
    columns: FileColumns = None,
    delimiter: FileDelimiter = None,
    timezone: FileTimezone = None,
    undo: Switch = False,
    from_monster: str | None = None,
    dry_run: Switch = False,
    write_hosts: PathOrDash = None,
    format: Format = "table",
    options: Options = NO_OPTIONS,
) -> None:
    """Load sacct output, a trace in the Standard Workload Format, or a database of MonSter or Omnia.

    Parameters
    ----------
    file
        The file, which may be gzipped, or - for standard input.
    undo
        Take back the cluster's latest import instead.
    from_monster
        The URL of a database of MonSter or Omnia, which is only read. Run it again to go on or to catch up.
    dry_run
        With --from-monster: show what would be imported, and write nothing.
    write_hosts
        With --from-monster: write its nodes to this new mapping file, or - for standard output, and stop.
    format
        With --from-monster: how to print the result.
    """
    from monster.cli.accounting_file import AccountingFile
    from monster.collect.loading import load, roll_up_and_analyze
    from monster.store.session import open_session

    settings = options.settings_to_write()
    if from_monster is not None:
        from monster.cli.old_database import import_from_monster

        if file or undo or columns or delimiter or timezone:
            raise SettingsError("--from-monster takes no file, --undo, --columns, --delimiter or --timezone")
        return import_from_monster(settings, from_monster, format, dry_run=dry_run, hosts_file=write_hosts)
    if str(file).startswith(("postgresql:/", "postgres:/")):
        # It is not quoted, since it may hold a password.
        raise SettingsError("that is a database's URL, and not a file: put --from-monster before it")
    if dry_run or write_hosts or format != "table":
        raise SettingsError("--dry-run, --write-hosts and --format go only with --from-monster URL")
    if (undo and file) or not (undo or file):
        raise SettingsError(
            "give either a file to import, --from-monster or --undo: see 'monster import --help'"
        )
    if file is None:
        return _undo(settings)
    # At the default of 5 ms, the server idles while its replies wait for the thread that reads the file.
    sys.setswitchinterval(0.0005)
    source = AccountingFile(file, columns, delimiter, timezone)
    with contextlib.closing(source.rows(to_store=True)) as rows:
        # A file that is refused makes no database.
        if first := next(rows, None):
            with open_session(settings, create=True) as session:
                cluster = settings.cluster or first.cluster or _only_cluster(session)
                checked = _of_one_cluster(_noting_unsized(itertools.chain([first], rows)), file)
                counts = load(session, cluster, checked, file=file.name)
                roll_up_and_analyze(session, cluster, counts)
    if first:
        added, changed = counts["added"], counts["changed"]
        print(f"Read {source.good:,} runs of {cluster}: {added:,} added, {changed:,} changed.")
    elif not source.bad and not source.sacct_errors:
        print(f"{file} holds no jobs.")
    return source.require_whole()


def _noting_unsized(rows: Iterator["AccountingRow"]) -> Iterator["AccountingRow"]:
    """Passes the rows on, and then says how many runs have no CPU count.

    A file can have a column for CPUs and still not give them: sacct's table cuts AllocTRES, for one.
    """
    unsized = 0
    for row in rows:
        if row.run.cpus is None and row.run.start_time is not None:
            unsized += 1
        yield row
    if unsized:
        print_error(f"no CPU count is given for {unsized:,} of the runs, so their CPU-hours are unknown")


def _of_one_cluster(rows: Iterator["AccountingRow"], file: Path) -> Iterator["AccountingRow"]:
    """Passes the rows on, and raises at the first that is of a second cluster."""
    cluster = None
    for row in rows:
        cluster = cluster or row.cluster
        if row.cluster not in (None, cluster):
            raise SettingsError(
                f"{file} holds jobs of {cluster} and of {row.cluster}, so nothing was imported. "
                "Make a file for each, with sacct --clusters NAME."
            )
        yield row


def _only_cluster(session: "Session") -> str:
    from monster.store.clusters import cluster_names

    names = cluster_names(session.open().connection)
    if len(names) != 1:
        stored = f" The database has: {', '.join(names)}." if names else ""
        raise SettingsError(f"nothing says which cluster this is: name it with --cluster.{stored}")
    return names[0]


def _undo(settings: "Settings") -> None:
    from monster.collect.loading import roll_up_and_analyze
    from monster.store.accounting.imports import undo
    from monster.store.query import choose_cluster
    from monster.store.session import open_session

    with open_session(settings, create=False) as session:
        with session.transaction() as bulk:
            cluster = choose_cluster(bulk.connection, settings.cluster)
            file, runs = undo(bulk, cluster)
        roll_up_and_analyze(session, cluster, Counter(changed=runs))
    print(f"Undid the import of {file!r}: {runs:,} runs of {cluster}.")
