"""Prints the lines of `monster usage`."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from monster.answers.charges import AMOUNTS, GROUP_FIELDS, UNITS, Charges, Question
from monster.answers.rows import ResultSet, Row
from monster.cli.layout import BOLD, UNKNOWN, TableColumn
from monster.cli.output import Output
from monster.settings.rates import decimals_of

_SUMS = ("subtotal", "total")
_TITLES = {"qos": "QOS", "wckey": "WCKey", "gpu_model": "GPU model"}
# Each amount's title, and its rank on a narrow terminal.
_AMOUNT_COLUMNS = {
    "cpu_hours": ("CPU-hours", 0),
    "memory_gib_hours": ("GiB-hours", 3),
    "gpu_hours": ("GPU-hours", 1),
    "billing_hours": ("Billing-hours", 2),
    "kwh": ("kWh", 4),
}
# Enough for a second of one CPU, without the noise of floating point.
_DIGITS = 9


def print_charges(output: Output, question: Question, charges: Charges) -> None:
    """Prints a table with its total. CSV and JSON have no total, and each row has its rates and caveats."""
    unit = next((name for name in question.by if name in UNITS), None)
    rows = charges.rows
    if unit:
        rows = [{**row, unit: _calendar_name(row, unit, output.zone)} for row in rows]
    groups = question.by
    if question.tree:
        groups = sorted(groups, key=lambda name: (name not in ("cluster", *UNITS), name != "account"))
    if output.for_people:
        rows = list(_without_repeats(rows, groups)) if question.tree else rows
        output.print_rows(ResultSet([], [*rows, charges.total]), _columns(groups, rows, charges.total))
        return
    fields = [GROUP_FIELDS.get(name, name) for name in groups] + (["path"] if question.tree else [])
    fields += [
        "kind",
        *AMOUNTS,
        "cost",
        "currency",
        "start_time",
        "end_time",
        "rates",
        "incomplete",
        "caveats",
    ]

    def for_programs(row: Row) -> Row:
        amounts = {name: row[name] and round(row[name], _DIGITS) for name in AMOUNTS}
        caveats = (each["caveat"] for each in charges.caveats if _concerns(each, row))
        return {**row, **amounts, "caveats": list(dict.fromkeys(caveats))}

    output.print_stream(fields, map(for_programs, rows), ())


def _concerns(caveat: Row, row: Row) -> bool:
    return row["cluster"] in (None, caveat["cluster"])


def _calendar_name(row: Row, unit: str, zone: tzinfo) -> str:
    forms = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
    return f"{row['start_time'].astimezone(zone):{forms[unit]}}"


def _without_repeats(rows: Sequence[Row], groups: Sequence[str]) -> Iterator[Row]:
    """Leaves out an account's only line where its subtotal says all the same."""
    has_more_groups = any(name not in ("cluster", "account", *UNITS) for name in groups)
    for place, row in enumerate(rows):
        following = rows[place + 1]["path"] if place + 1 < len(rows) else []
        is_last = following[: len(row["path"])] != row["path"] or (
            following == row["path"] and rows[place + 1]["kind"] == "subtotal"
        )
        if has_more_groups or row["kind"] != "use" or not is_last:
            yield row


def _columns(groups: Sequence[str], rows: Sequence[Row], total: Row) -> list[TableColumn]:
    columns = [_group_column(name, is_first=not place) for place, name in enumerate(groups)]
    if any(row["kind"] not in ("use", *_SUMS) for row in rows):
        columns.append(TableColumn("Kind", _kind, brief_cell=lambda row: _kind(row).removeprefix("unused ")))
    # A short period, or a small cluster, needs more digits.
    digits = 1 if (total["cpu_hours"] or 0) >= 1000 else 3
    for key, (title, rank) in _AMOUNT_COLUMNS.items():
        if key == "cpu_hours" or total[key] or key in total["incomplete"]:
            columns.append(_amount_column(title, key, digits, rank))
    if (currency := total["currency"]) is not None:
        columns.append(_amount_column(f"Cost {currency}".rstrip(), "cost", decimals_of(currency), 0))
    return columns


def _kind(row: Row) -> str:
    return "" if row["kind"] in _SUMS else str(row["kind"]).replace("_", " ")


def _group_column(name: str, *, is_first: bool) -> TableColumn:
    def cell(row: Row) -> str:
        text = row.get(GROUP_FIELDS.get(name, name))
        if row["kind"] == "total":
            return "Total" if is_first else ""
        if name == "account" and row["path"]:
            return "  " * (len(row["path"]) - 1) + (text or UNKNOWN) if row["kind"] == "subtotal" else ""
        return text or ("" if row["kind"] == "subtotal" else UNKNOWN)

    return TableColumn(_TITLES.get(name, name.capitalize()), cell, elastic=name == "comment", colour=_style)


def _amount_column(title: str, key: str, digits: int, rank: int) -> TableColumn:
    def cell(row: Row) -> str:
        if row[key] is None:
            return UNKNOWN
        return f"{'>' if key in row['incomplete'] else ''}{row[key]:,.{digits}f}"

    brief = title.replace("-", "-\n").replace(" ", "\n")
    return TableColumn(title, cell, right=True, rank=rank, brief_title=brief, colour=_style)


def _style(row: Row) -> str | None:
    return BOLD if row["kind"] in _SUMS else None
