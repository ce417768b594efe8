"""Converts a database of MonSter or Omnia. `CONVERTERS` lists what converts its tables, in order."""

from monster.collect.conversion import readings, slurm
from monster.collect.conversion.converter import FindConverters

CONVERTERS: list[FindConverters] = [slurm.find_slurm_converters, readings.find_converters]
