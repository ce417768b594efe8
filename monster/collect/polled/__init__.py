"""Every source that the collector polls. Each is one module here."""

from typing import Any

from monster.collect.polled.accounting import AccountingSource
from monster.collect.polled.bmc import BmcSource
from monster.collect.polled.policy import PolicySource
from monster.collect.polled.shares import SharesSource
from monster.collect.polled.slurm import SlurmSource
from monster.collect.source import Kind, Source
from monster.settings import Settings

# Slurm comes first, since it names the cluster for the others.
SOURCES: list[type[Source[Any]]] = [SlurmSource, AccountingSource, SharesSource, PolicySource, BmcSource]


def enabled_sources(settings: Settings, only: Kind | None = None) -> list[type[Source[Any]]]:
    return [source for source in SOURCES if source.interval(settings) and only in (None, source.kind)]


def spool_limit_bytes(settings: Settings, source: type[Source[Any]]) -> int:
    """Gives a source's share of the spool. No source can crowd out another."""
    weights = sum(each.spool_weight for each in {source, *enabled_sources(settings)})
    return settings.spool_limit_mib * 2**20 * source.spool_weight // weights
