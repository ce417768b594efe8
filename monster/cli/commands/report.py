"""`monster report`."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from monster.cli.options import NO_OPTIONS, Options, Switch
from monster.errors import SettingsError

if TYPE_CHECKING:
    from monster.report.figures import Report


def report(
    *,
    since: Annotated[str | None, Parameter(name="--from", allow_leading_hyphen=True)] = None,
    until: Annotated[str | None, Parameter(name="--to", allow_leading_hyphen=True)] = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)] = None,
    format: Literal["html", "json"] | None = None,
    partition: Annotated[str | None, Parameter(name=["--partition", "-p"])] = None,
    timezone: str | None = None,
    target: float | None = None,
    cpu_rate: float | None = None,
    gpu_rate: float | None = None,
    demo: Switch = False,
    options: Options = NO_OPTIONS,
) -> None:
    """Write the capacity report: where the hours went, what runs out next, and what to buy.

    Parameters
    ----------
    since
        The start of the period. Default: the history's last full month, or what there is.
    until
        Its end, which it leaves out. The forecast then uses nothing later.
    output
        The file. Default: standard output or, on a terminal, an HTML file in this folder.
    format
        Default: json if the output ends in .json, else html.
    partition
        Only this partition's nodes and jobs.
    timezone
        For the period, days and weeks. Default: this machine's.
    target
        The utilisation to plan for, in percent. Default: 80.
    cpu_rate
        The price of a CPU-hour. The settings' [report] section has more rates.
    gpu_rate
        The price of a GPU-hour.
    demo
        Read the demo's database.
    """
    import msgspec

    from monster.cli.destination import printing_to
    from monster.cli.period import parse_period
    from monster.cli.text import visible
    from monster.cli.times import parse_zone
    from monster.report.figures import read_report
    from monster.report.findings import findings, left_out
    from monster.report.scope import choose_scope
    from monster.store.database import open_database
    from monster.store.query import choose_cluster, reading

    own = options.settings(
        report__target_percent=target, report__cpu_rate=cpu_rate, report__gpu_rate=gpu_rate
    )
    settings, zone = options.demo_settings() if demo else own, parse_zone(timezone)
    if not format and output and output.suffix in (".pdf", ".csv", ".png", ".docx", ".xlsx"):
        raise SettingsError("a report is HTML or JSON: name a .html file, and print that from a browser")
    period = parse_period(since, until, zone)
    with open_database(settings, create=False) as database, reading(database) as connection:
        cluster = choose_cluster(connection, options.cluster or settings.cluster)
        scope = choose_scope(connection, cluster, partition, zone, period)
        figures = read_report(database, scope, own.report)
    figures.findings, figures.left_out = findings(figures), left_out(figures)
    if format == "json" or (not format and output and output.suffix == ".json"):
        text = json.dumps(msgspec.to_builtins(figures), indent=2)
    else:
        from monster.report.page import render

        text = render(figures, visible)
        output = output or (_file_name(figures) if sys.stdout.isatty() else None)
    with printing_to(output):
        print(text)
    if output and str(output) != "-":
        print(visible(f"Wrote {output}"), file=sys.stderr)


def _file_name(figures: "Report") -> Path:
    parts = ("report", figures.cluster, figures.partition, f"{figures.start_time:%Y-%m-%d}")
    return Path(
        "-".join(re.sub(r"[^\w-]", "_", part, flags=re.ASCII)[:80] for part in parts if part) + ".html"
    )
