"""`monster report`."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from monster.cli.options import (
    NO_OPTIONS,
    Demo,
    Destination,
    InPartition,
    OfAccounts,
    Options,
    Since,
    Timezone,
    Until,
)
from monster.errors import SettingsError

if TYPE_CHECKING:
    from monster.report.section import ReportHeader


def report(
    *,
    since: Since = None,
    until: Until = None,
    output: Destination = None,
    format: Literal["html", "json"] | None = None,
    partition: Annotated[InPartition, Parameter(help="Only this partition's nodes and jobs.")] = None,
    account: Annotated[
        OfAccounts, Parameter(help="Only the use and waste of these accounts, with their sub-accounts.")
    ] = None,
    timezone: Annotated[
        Timezone, Parameter(help="For the period, days and weeks. Default: this machine's.")
    ] = None,
    target: float | None = None,
    cpu_rate: float | None = None,
    gpu_rate: float | None = None,
    demo: Demo = False,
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
    target
        The utilisation to plan for, in percent. Default: 80.
    cpu_rate
        The price of a CPU-hour. The settings' [report] section has more rates.
    gpu_rate
        The price of a GPU-hour.
    """
    import msgspec

    from monster.answers.names import split_names
    from monster.cli.destination import printing_to
    from monster.cli.open_history import open_history
    from monster.cli.period import read_ends
    from monster.cli.text import escape_controls
    from monster.cli.times import parse_zone
    from monster.report.assembly import document, read_report
    from monster.report.scope import choose_scope, for_accounts
    from monster.report.sections import SECTIONS

    report_settings = options.settings(
        report__target_percent=target, report__cpu_rate=cpu_rate, report__gpu_rate=gpu_rate
    )
    settings, zone = options.settings_to_read(demo=demo), parse_zone(timezone)
    if not format and output and output.suffix in (".pdf", ".csv", ".png", ".docx", ".xlsx"):
        raise SettingsError("a report is HTML or JSON: name a .html file, and print that from a browser")
    with open_history(settings, zone) as history:
        period = read_ends(history, zone, since, until)
        scope = choose_scope(history.connection, report_settings, history.cluster, partition, zone, period)
        if accounts := split_names(account):
            scope = for_accounts(scope, accounts)
        figures = read_report(history.database, scope, SECTIONS)
    if format == "json" or (not format and output and output.suffix == ".json"):
        text = json.dumps(msgspec.to_builtins(document(figures)), indent=2)
    else:
        from monster.report.page import render

        text = render(figures, escape_controls)
        if not output and sys.stdout.isatty():
            output = _file_name(figures.header)
    with printing_to(output):
        print(text)
    if output and str(output) != "-":
        print(escape_controls(f"Wrote {output}"), file=sys.stderr)


def _file_name(header: "ReportHeader") -> Path:
    parts = ("report", header.cluster, header.partition, f"{header.start_time:%Y-%m-%d}")
    safe_parts = [re.sub(r"[^\w-]", "_", part, flags=re.ASCII)[:80] for part in parts if part]
    return Path("-".join(safe_parts) + ".html")
