"""Spells power and energy, and says where the figures and their rates come from."""

import math
from collections.abc import Iterable, Sequence

from monster.answers.rows import Row, common_source
from monster.cli.cells import number
from monster.cli.layout import TableColumn
from monster.cli.output import note
from monster.settings import EnergySettings

SOURCE_NAMES = {"bmc": "the BMCs", "slurm": "Slurm", "mixed": "the BMCs and Slurm"}


def format_amount(amount: float) -> str:
    """Formats kW, kWh, money or kg with two decimals. What is not 0 never looks like it."""
    return "<0.01" if 0 < amount < 0.005 else f"{amount:,.2f}"


def format_job_kwh(kwh: float) -> str:
    """Formats the energy of a job, which may be a few watt-hours."""
    if kwh >= 1:
        return format_amount(kwh)
    return "<0.001" if 0 < kwh < 0.0005 else f"{kwh:.3f}"


def format_watts(watts: float) -> str:
    return f"{watts:,.0f} W" if watts < 10_000 else f"{watts / 1000:,.1f} kW"


def format_coverage(fraction: float) -> str:
    """Rounds down, so that only the whole is 100%."""
    return f"{math.floor(fraction * 1000 + 1e-6) / 10:g}%"


def footprint_columns(rows: Sequence[Row], currency: str) -> list[TableColumn]:
    """Returns a column for each figure that the rates give."""
    titles = {"cost": f"Cost {currency}".rstrip(), "facility_kwh": "Facility kWh", "co2_kg": "CO2 kg"}
    return [
        number(title, key, format_amount, rank, brief="\n".join(title.split(maxsplit=1)))
        for rank, (key, title) in enumerate(titles.items(), 1)
        if any(row[key] is not None for row in rows)
    ]


def note_slurm_source(sources: Iterable[str | None]) -> None:
    if (source := common_source(sources)) in ("slurm", "mixed"):
        part = "The power" if source == "slurm" else "Some of the power"
        note(f"{part} is Slurm's figure, which may be only the CPUs and memory and not the whole node.")


def note_rates(rates: EnergySettings, currency: str) -> None:
    said = []
    if rates.pue is not None:
        said.append(f"a PUE of {rates.pue:g}")
    per_kwh = "per kWh" if rates.pue is None else "per facility kWh"
    if rates.kwh_rate is not None:
        said.append(f"{rates.kwh_rate:,.12g} {currency}".rstrip() + f" {per_kwh}")
    if rates.co2_grams_per_kwh is not None:
        said.append(f"{rates.co2_grams_per_kwh:g} g of CO2 {per_kwh}")
    if said:
        note(f"Rates: {', '.join(said)}.")
