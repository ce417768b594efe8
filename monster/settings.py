"""Settings, from flags, then the environment, then a TOML file."""

import re

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class HostRule(Section):
    """Derives BMC names from host names."""

    match: re.Pattern[str]
    r"""A regular expression for the whole name, such as 'cpu-(\d+)-(\d+)'."""
    bmc: str = Field(min_length=1)
    r"""The BMC name, with \1, \2... for the groups and \g<0> for the whole name."""
    bmc_address: str | None = None
    """The BMC address, written in the same way."""
