"""Prints `monster power`."""

from dataclasses import replace

from monster.answers.power import JOB_GROUPS, Power
from monster.answers.rows import ResultSet, Row
from monster.cli.cells import led_by_cluster, name, number, value
from monster.cli.energy_text import (
    SOURCE_NAMES,
    footprint_columns,
    format_amount,
    format_coverage,
    note_slurm_source,
)
from monster.cli.layout import TableColumn
from monster.cli.output import Output, note

_LABELS = {"idle": "(idle)", "unknown": "(unknown)", "total": "Total"}


def print_power(output: Output, power: Power, by: str, currency: str) -> None:
    """Prints the groups, for people with their total, and says what the figures rest on."""
    (fields, rows), total = power
    has_total = by != "cluster" or len(rows) > 1
    if output.for_people and has_total:
        rows = [*rows, total]
    columns = _period_columns(power, by, currency) if "kwh" in fields else _moment_columns(by)
    if total["source"] == "mixed" and has_total:
        columns.append(name("Source", "source", rank=1))
    label = TableColumn(by.capitalize(), lambda row: _LABELS.get(row["kind"]) or row["name"] or f"(no {by})")
    labels = [label]
    if "cluster" in fields and by != "cluster":
        without_total = replace(label, cell=lambda row: "" if row is total else label.cell(row))
        labels = led_by_cluster(fields, [without_total])
    output.print_rows(ResultSet(fields, rows), [*labels, *columns])
    _note_readings(total)
    if any(row["kind"] == "unknown" for row in rows) or total.get("unknown_kwh"):
        note("Unknown is what was drawn while no poll of Slurm or accounting shows the node's jobs.")


def _to_the_watt(kw: float) -> str:
    return f"{kw:,.3f}"


def _moment_columns(by: str) -> list[TableColumn]:
    if by == "node":
        return [number("kW", "kw", _to_the_watt)]
    return [
        number("kW", "kw", format_amount),
        number("Nodes", "nodes"),
        number("No reading", "nodes_without_reading"),
    ]


def _period_columns(power: Power, by: str, currency: str) -> list[TableColumn]:
    show_kw = _to_the_watt if by == "node" else format_amount
    columns = [
        number("kWh", "kwh", format_amount),
        number("Mean kW", "mean_kw", show_kw, brief="Mean\nkW"),
        number("Peak kW", "peak_kw", show_kw, brief="Peak\nkW"),
    ]
    if by in JOB_GROUPS:
        whole = power.total["kwh"]
        columns.append(
            TableColumn("Share", value("kwh", lambda kwh: f"{kwh / (whole or 1):.1%}"), right=True, rank=4)
        )
    else:
        for title, key in (("Jobs", "job_kwh"), ("Idle", "idle_kwh"), ("Unknown", "unknown_kwh")):
            columns.append(number(f"{title} kWh", key, format_amount, rank=5, brief=f"{title}\nkWh"))
        if by != "node":
            columns.append(number("Nodes", "nodes", rank=6))
        columns.append(number("Covered", "coverage", format_coverage))
    return [*columns, *footprint_columns([power.total], currency)]


def _note_readings(total: Row) -> None:
    said = []
    if total["source"] == "mixed":
        amount = "kwh" if "kwh" in total else "kw"
        said.append(f"From the BMCs, but {total[f'slurm_{amount}'] / total[amount]:.1%} from Slurm.")
    elif total["source"]:
        said.append(f"From {SOURCE_NAMES[total['source']]}.")
    if unread := total["nodes_without_reading"]:
        said.append(f"No reading of {unread:,} of {total['nodes']:,} nodes, which the total leaves out.")
    if total.get("uncovered_seconds"):
        hours = format_amount(total["uncovered_seconds"] / 3600)
        if total["coverage"] is None:
            said.append(f"No energy is counted for {hours} node-hours without readings.")
        else:
            said.append(
                f"Readings cover {format_coverage(total['coverage'])} of the nodes' time. "
                f"No energy is counted for the other {hours} node-hours."
            )
    note(" ".join(said))
    note_slurm_source([total["source"]])
