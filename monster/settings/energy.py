"""Declares the settings of [energy]."""

from typing import Annotated, NamedTuple

from pydantic import Field

from monster.settings.section import Section

Kilowatts = Annotated[float, Field(gt=0, le=1e6)]


class Footprint(NamedTuple):
    """What some energy of the nodes comes to. Each figure is None if its setting or the energy is unknown."""

    facility_kwh: float | None
    cost: float | None
    co2_kg: float | None


class EnergySettings(Section):
    kwh_rate: float | None = Field(None, ge=0, le=1e12)
    """The price of a kWh, in `report.currency`. With it, energy is shown with its cost."""
    pue: float | None = Field(None, ge=1, le=10)
    """The facility's energy for each kWh that the nodes draw, such as 1.3. Cost and CO2 then include it."""
    co2_grams_per_kwh: float | None = Field(None, ge=0, le=10_000)
    """The grams of CO2 that a kWh causes. With it, energy is shown with its CO2."""
    rack_limit_kw: Kilowatts | None = None
    """The kW that a rack may draw. With it, the report shows each rack's headroom."""
    rack_limits_kw: dict[str, Kilowatts] = Field({})
    """The same for the racks that have a limit of their own, by their names in the mapping."""

    def footprint(self, kwh: float | None) -> Footprint:
        """Turns the nodes' kWh into the facility's, and gives their cost and CO2."""
        if kwh is None:
            return Footprint(None, None, None)
        drawn = kwh * (self.pue or 1)
        return Footprint(
            None if self.pue is None else drawn,
            None if self.kwh_rate is None else drawn * self.kwh_rate,
            None if self.co2_grams_per_kwh is None else drawn * self.co2_grams_per_kwh / 1000,
        )
