"""Declares the settings (`models`) and loads them (`loading`)."""

from monster.settings.bmc import BmcAccess, BmcSettings
from monster.settings.credentials import current_user, hide_secrets
from monster.settings.energy import EnergySettings
from monster.settings.loading import load_settings, setting_names
from monster.settings.models import (
    NO_HOME,
    CapacitySettings,
    DatabaseSettings,
    HostRule,
    ReportSettings,
    Settings,
    SlurmSettings,
)
from monster.settings.section import Section

__all__ = [
    "NO_HOME",
    "BmcAccess",
    "BmcSettings",
    "CapacitySettings",
    "DatabaseSettings",
    "EnergySettings",
    "HostRule",
    "ReportSettings",
    "Section",
    "Settings",
    "SlurmSettings",
    "current_user",
    "hide_secrets",
    "load_settings",
    "setting_names",
]
