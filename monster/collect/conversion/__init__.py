"""Converts a database of MonSter or Omnia. `CONVERTERS` lists what converts its tables, in order."""

from monster.collect.conversion import readings
from monster.collect.conversion.converter import FindConverters

CONVERTERS: list[FindConverters] = [readings.find_converters]
