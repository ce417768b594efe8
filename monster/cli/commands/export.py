"""Defines `monster export`."""

import contextlib
import functools
import importlib.util
import itertools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from monster.cli.options import NO_OPTIONS, Demo, Destination, Options, Since, Timezone, Until
from monster.errors import SettingsError

if TYPE_CHECKING:
    from monster.export.selection import Selection

_ROWS_PER_ADVANCE = 1000


def export(
    view: str,
    /,
    *,
    since: Since = None,
    until: Until = None,
    output: Destination = None,
    format: Literal["csv", "parquet"] | None = None,
    timezone: Annotated[
        Timezone,
        Parameter(help="For --from, --to, the months and the times in CSV. Default: this machine's."),
    ] = None,
    demo: Demo = False,
    options: Options = NO_OPTIONS,
) -> None:
    """Write a view as CSV, or as Parquet in a folder for each month.

    Parameters
    ----------
    view
        Any view in schema monster, such as jobs or allocations.
    since
        Leave out what was over by this time.
    until
        Leave out what began at or after this time.
    output
        The CSV file (default: standard output), or a new folder for Parquet.
    format
        Default: parquet if the output ends in .parquet, else csv.
    """
    from monster.cli.destination import printing_to, replacing
    from monster.cli.open_history import open_history
    from monster.cli.period import read_ends
    from monster.cli.progress import progress_bar
    from monster.cli.times import parse_zone
    from monster.export.selection import Selection, set_zone

    settings, zone = options.settings_to_read(demo=demo), parse_zone(timezone)
    format = format or _format_by_suffix(output)
    folder = _new_folder(output) if format == "parquet" else None
    with open_history(settings, zone) as history:
        period = read_ends(history, zone, since, until)
        set_zone(history.connection, zone)
        selection = Selection(history.connection, view, history.cluster, *period)
        bar = progress_bar()
        to_stdout = output is None or str(output) == "-"
        if to_stdout and sys.stdout.isatty():
            # On the same terminal, a bar would get between the rows.
            bar.disable = True
        # rich would send what is printed meanwhile to the bar's own stream.
        stdout = sys.stdout
        with bar, contextlib.redirect_stdout(stdout):
            task = bar.add_task("Exporting", total=None)
            if not bar.disable:
                bar.update(task, total=selection.count())
            advance = functools.partial(bar.advance, task)
            if folder:
                from monster.export.parquet import write_parquet

                with replacing(folder) as draft:
                    count = write_parquet(selection, draft, advance)
            else:
                with printing_to(output):
                    count = _print_csv(selection, advance)
    print(f"Exported {count:,} rows of {selection.view}.", file=sys.stderr)


def _format_by_suffix(output: Path | None) -> Literal["csv", "parquet"]:
    suffix = output.suffix if output else ""
    if suffix in (".json", ".xlsx", ".gz"):
        raise SettingsError("an export is CSV or Parquet: name a .csv file or a .parquet folder")
    return "parquet" if suffix == ".parquet" else "csv"


def _new_folder(output: Path | None) -> Path:
    """Checks that Parquet can be written to `output`, and returns it."""
    if not importlib.util.find_spec("pyarrow"):
        raise SettingsError(f"Parquet needs pyarrow: run '{sys.executable} -m pip install pyarrow'")
    if output is None or str(output) == "-":
        raise SettingsError("Parquet goes to a folder: name one with --output")
    if output.exists() and (not output.is_dir() or any(output.glob("*"))):
        raise SettingsError(f"{output} exists, and two exports must not mix: remove it, or name a new folder")
    return output


def _print_csv(selection: "Selection", advance: Callable[[int], None]) -> int:
    from monster.cli.tables import print_rows

    count = 0

    def counted(rows: Iterator[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
        nonlocal count
        while batch := list(itertools.islice(rows, _ROWS_PER_ADVANCE)):
            yield from batch
            count += len(batch)
            advance(len(batch))

    with contextlib.closing(selection.rows()) as rows:
        print_rows(list(selection.types), counted(rows), "csv")
    return count
