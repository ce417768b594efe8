"""`monster import`."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from cyclopts import Parameter

from monster.cli.options import NO_OPTIONS, Options, Switch
from monster.errors import MonsterError, SettingsError

if TYPE_CHECKING:
    from monster.records import Accounted
    from monster.settings import Settings
    from monster.slurm.accounting.files import BadLine
    from monster.store.session import Session

_BAD_LINES_SHOWN = 100


def import_(
    file: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    columns: str | None = None,
    delimiter: str | None = None,
    timezone: str | None = None,
    undo: Switch = False,
    options: Options = NO_OPTIONS,
) -> None:
    """Load sacct output, or a trace in the Standard Workload Format.

    Parameters
    ----------
    file
        The file, which may be gzipped, or - for standard input.
    columns
        For a file without a header: its columns, as given to sacct --format.
    delimiter
        As given to sacct --delimiter, where the header does not show it.
    timezone
        The zone in which sacct ran, such as Europe/Berlin. Default: this machine's.
    undo
        Take back the cluster's latest import instead.
    """
    import itertools
    import math

    from monster.cli.times import parse_zone
    from monster.collect.accounting import load
    from monster.slurm.accounting.files import read_accounting
    from monster.store.rollups import tidy
    from monster.store.session import open_session

    settings = options.settings()
    if undo == (file is not None):
        raise SettingsError("give either a file to import or --undo: see 'monster import --help'")
    if file is None:
        return _undo(settings)
    reading = _Reading(file)
    with _opened(file) as stream:
        names = columns.split(",") if columns else None
        rows = reading.good(
            read_accounting(stream, zone=parse_zone(timezone), columns=names, delimiter=delimiter)
        )
        # A file that is refused makes no database.
        if first := next(rows, None):
            with open_session(settings, create=True) as session:
                cluster = settings.cluster or first.cluster or _only_cluster(session)
                counts = load(session, cluster, itertools.chain([first], rows), file=file.name)
                tidy(session, cluster, math.inf)
            added, changed = counts["added"], counts["changed"]
            print(f"Read {reading.rows:,} runs of {cluster}: {added:,} added, {changed:,} changed.")
        else:
            print(f"{file} holds no jobs.")
    if reading.bad_lines:
        raise MonsterError(
            f"{reading.bad_lines:,} lines could not be read: mend them, and import the file again"
        )
    return None


class _Reading:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.rows = self.bad_lines = 0

    def good(self, found: Iterable["Accounted | BadLine"]) -> Iterator["Accounted"]:
        from monster.cli.text import visible
        from monster.records import Accounted

        cluster = None
        for row in found:
            if not isinstance(row, Accounted):
                self.bad_lines += 1
                if self.bad_lines <= _BAD_LINES_SHOWN:
                    print(visible(f"{self._file}, line {row.line}: {row.reason}"), file=sys.stderr)
                continue
            cluster = cluster or row.cluster
            if row.cluster not in (None, cluster):
                raise SettingsError(
                    f"{self._file} holds jobs of {cluster} and of {row.cluster}, so nothing was imported. "
                    "Make a file for each, with sacct --clusters NAME."
                )
            self.rows += 1
            yield row


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[BinaryIO]:
    from monster.cli.progress import progress_bar

    if str(file) == "-":
        yield sys.stdin.buffer
        return
    try:
        stream = file.open("rb")
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from None
    with stream, progress_bar() as bar:
        size = file.stat().st_size
        yield stream if bar.disable or not size else bar.wrap_file(stream, size, description="Importing")


def _only_cluster(session: "Session") -> str:
    from monster.store.upkeep import cluster_names

    names = cluster_names(session.open().connection)
    if len(names) != 1:
        stored = f" The database has: {', '.join(names)}." if names else ""
        raise SettingsError(f"nothing says which cluster this is: name it with --cluster.{stored}")
    return names[0]


def _undo(settings: "Settings") -> None:
    import math

    from monster.store.accounting.imports import undo
    from monster.store.rollups import tidy
    from monster.store.session import open_session

    with open_session(settings, create=False) as session:
        cluster = settings.cluster or _only_cluster(session)
        with session.transaction() as bulk:
            file, runs = undo(bulk, cluster)
        tidy(session, cluster, math.inf)
    print(f"Undid the import of {file!r}: {runs:,} runs of {cluster}.")
