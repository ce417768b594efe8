"""Prints the energy and the power of a job's runs for people."""

from collections.abc import Sequence
from itertools import groupby

from monster.answers.rows import Row, sum_known
from monster.cli.cells import number, value
from monster.cli.energy_text import (
    SOURCE_NAMES,
    footprint_columns,
    format_amount,
    format_coverage,
    format_job_kwh,
    format_watts,
)
from monster.cli.layout import UNKNOWN, TableColumn, print_card, print_title
from monster.cli.output import Output
from monster.cli.sparklines import group_into_bars, print_sparkline
from monster.cli.times import format_duration

_JOULES_PER_KWH = 3.6e6


def energy_lines(currency: str, *, has_bmcs: bool) -> list[TableColumn]:
    """Returns the lines of a run's card. They are empty at a site without readings."""

    def energy(run: Row) -> str:
        if run["kwh"] is None:
            return "unknown: no reading covers it" if has_bmcs and run["start_time"] else ""
        parts = [
            f"{_kwh(run)} kWh{'' if run['end_time'] else ' so far'}",
            f"from {SOURCE_NAMES[run['energy_source']]}",
        ]
        if run["energy_coverage"] is not None:
            parts.append(f"{format_coverage(run['energy_coverage'])} covered")
        return ", ".join(parts) + (" (an estimate)" if run["energy_estimated"] else "")

    return [
        TableColumn("Energy", energy, wraps=True),
        TableColumn("Slurm energy", _accounted),
        TableColumn("Power", _mean_and_peak),
        *_footprint_lines(currency),
    ]


def energy_columns(runs: Sequence[Row], currency: str) -> list[TableColumn]:
    """Returns the columns for a table of runs, or none if no run has readings."""
    if all(run["kwh"] is None for run in runs):
        return []
    columns = [
        TableColumn("kWh", _kwh, right=True, rank=1),
        number("Covered", "energy_coverage", format_coverage, rank=7),
    ]
    if any(run["energy_joules"] for run in runs):
        columns.append(number("Slurm kWh", "energy_joules", _as_kwh, rank=15))
    return [*columns, *footprint_columns(runs, currency)]


def print_energy_total(runs: Sequence[Row], currency: str) -> None:
    """Prints the sum of several runs."""
    started = [run for run in runs if run["start_time"]]
    total = {key: sum_known(started, key) for key in ("kwh", "facility_kwh", "cost", "co2_kg")}
    if len(started) < 2 or total["kwh"] is None:
        return
    unread = sum(run["kwh"] is None for run in started)
    total["energy_estimated"] = unread or any(run["energy_estimated"] for run in started)
    text = f"{_kwh(total)} kWh" + (f", without the {unread} that no reading covers" if unread else "")
    print_title(f"All {len(started)} runs that started")
    print_card([TableColumn("Energy", lambda _: text), *_footprint_lines(currency)], total)


def print_power(
    output: Output, steps: Sequence[Row], labels: Sequence[TableColumn], if_empty: str | None
) -> None:
    """Prints a sparkline for each run."""
    if not steps and if_empty:
        print(if_empty)
    for _, of_run in groupby(steps, key=lambda step: (step["job"], step["run"])):
        own = list(of_run)
        groups = group_into_bars(own)
        seconds = len(groups[0]) * max(step["end_time"] - step["start_time"] for step in own).total_seconds()
        whose = ", ".join(f"{label.title.lower()} {label.cell(own[0])}" for label in labels)
        start = output.format_time(own[0]["start_time"])
        print_title(f"Mean power{whose and ' of '}{whose} in each {format_duration(seconds)} from {start}")
        print_sparkline("", [_mean_watts(group) for group in groups], lambda top: f"0 to {format_watts(top)}")


def _mean_watts(steps: Sequence[Row]) -> float | None:
    known = [step["watts"] for step in steps if step["watts"] is not None]
    return sum(known) / len(known) if known else None


def _kwh(run: Row) -> str:
    if run["kwh"] is None:
        return UNKNOWN
    return ("~" if run["energy_estimated"] else "") + format_job_kwh(run["kwh"])


def _as_kwh(joules: float) -> str:
    return format_job_kwh(joules / _JOULES_PER_KWH)


def _accounted(run: Row) -> str:
    joules = run["energy_joules"]
    return f"{_as_kwh(joules)} kWh ({joules:,} J) in its accounting" if joules else ""


def _mean_and_peak(run: Row) -> str:
    known = [word for word in ("mean", "peak") if run[f"{word}_watts"] is not None]
    return ", ".join(f"{word} {format_watts(run[f'{word}_watts'])}" for word in known)


def _footprint_lines(currency: str) -> list[TableColumn]:
    def line(title: str, key: str, unit: str) -> TableColumn:
        return TableColumn(
            title, value(key, lambda amount: f"{format_amount(amount)} {unit}".rstrip(), unknown="")
        )

    return [
        line("Facility", "facility_kwh", "kWh"),
        line("Energy cost", "cost", currency),
        line("CO2", "co2_kg", "kg"),
    ]
