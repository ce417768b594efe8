"""Prints what `monster bmc` finds."""

import csv
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from monster.bmc_tools.check import Checked
from monster.bmc_tools.matching import Match
from monster.cli.layout import TableColumn, print_table
from monster.cli.output import note
from monster.cli.tables import print_rows
from monster.cli.text import escape_csv_cell
from monster.sources.bmc.addresses import Address
from monster.sources.bmc.errors import BmcError
from monster.sources.bmc.trust import Untrusted
from monster.sources.slurm.hostlists import fold

_MAX_LIST_LENGTH = 200


def print_checked(rows: Sequence[Checked], format: str) -> None:
    if format == "table":
        print_table(_columns(rows), rows)
    else:
        print_rows(Checked._fields, rows, format)
    note_causes((each.node, each.error) for each in rows if each.error)
    moved = "the service tag is not the mapping's: a cable or a board has moved, so correct the mapping"
    note_causes((each.node, moved) for each in rows if each.expected_service_tag)


def note_causes(failures: Iterable[tuple[str, str]]) -> None:
    """Prints a line for each cause, given pairs of a name and its cause."""
    names_of = defaultdict(list)
    for name, cause in failures:
        names_of[cause].append(name)
    for cause, names in names_of.items():
        listed = ", ".join(names) if any("[" in name for name in names) else fold(names)
        if len(listed) > _MAX_LIST_LENGTH:
            listed = f"{names[0]} and {len(names) - 1:,} others"
        note(f"{listed}: {cause.rstrip('.')}.")


def print_mapping(matches: Sequence[Match], failures: Mapping[Address, BmcError]) -> None:
    """Prints a mapping file, in which all that is in doubt is a comment."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["hostname", "bmc", "bmc_address", "service_tag", "bmc_system"])
    for each in sorted(matches, key=lambda each: each.doubt is not None):
        if reason := each.doubt or each.remark:
            writer.writerow([f"# {each.bmc_address}: {reason}"])
        hostname = f"#{each.hostname}" if each.doubt else each.hostname
        cells = [hostname, each.bmc, each.bmc_address, each.service_tag, each.bmc_system]
        writer.writerow(map(escape_csv_cell, cells))
    for address, error in failures.items():
        if error.problem != "unreachable":
            writer.writerow([f"# {address}: not read ({error.problem})"])
            writer.writerow(["#", address, address, "", ""])


def note_discovery(matches: Sequence[Match], failures: Mapping[Address, BmcError]) -> None:
    for address, error in failures.items():
        if isinstance(error, Untrusted):
            note(f"{address} has the certificate {error.fingerprint}")
    note_causes((str(address), _advice(error)) for address, error in failures.items())
    note_causes((each.bmc_address, text) for each in matches if (text := each.doubt or each.remark))


def _advice(error: BmcError) -> str:
    if error.problem == "changed certificate":
        return f"{error}. If it is not mapped, delete its line in the pins file"
    return str(error).replace("bmc check --", "bmc discover --")


def _columns(rows: Sequence[Checked]) -> list[TableColumn]:
    columns = [
        TableColumn("NODE", lambda row: row.node),
        TableColumn("BMC", lambda row: row.bmc),
        TableColumn("RESULT", lambda row: row.result),
    ]
    if len({each.cluster for each in rows}) > 1:
        columns.insert(0, TableColumn("CLUSTER", lambda row: row.cluster))
    if not all(each.fingerprint for each in rows):
        columns += [
            TableColumn("MODEL", lambda row: row.model or "", elastic=True),
            TableColumn("SERVICE TAG", _service_tag),
            TableColumn("WATTS", lambda row: _number(row.watts), right=True),
            TableColumn("INLET C", lambda row: _number(row.inlet_celsius), right=True),
        ]
    if any(each.fingerprint for each in rows):
        columns.append(TableColumn("SHA-256 FINGERPRINT", lambda row: row.fingerprint or ""))
    return columns


def _service_tag(row: Checked) -> str:
    expected = f" (mapped: {row.expected_service_tag})" if row.expected_service_tag else ""
    return (row.service_tag or "") + expected


def _number(value: float | None) -> str:
    return "" if value is None else f"{round(value, 1):g}"
