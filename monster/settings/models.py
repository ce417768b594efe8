"""Declares every setting, with its type, its default and the description that the reference shows."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    Field,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from monster.errors import SettingsError
from monster.settings.bmc import BmcSettings
from monster.settings.energy import EnergySettings
from monster.settings.rates import RateSettings
from monster.settings.section import Interval, Section, UserPath

# Stands for the data directory of a user without a home. Nobody can make a folder in it, not even root.
NO_HOME = Path("/proc/(no home directory)")


def _default_data_dir() -> Path:
    try:
        folder = platformdirs.user_data_path("monster")
    except RuntimeError:
        return NO_HOME
    # Older releases of platformdirs leave the ~ in.
    return folder if folder.is_absolute() else NO_HOME


class SlurmSettings(Section):
    url: str | None = None
    """Where slurmrestd listens: http://HOST:PORT, https://HOST:PORT or unix:///PATH."""
    user: str | None = Field(None, pattern=r"^[!-~]+$")
    """The Slurm user to act as. Default: the token's own, or the current user with `jwt_key`."""
    token_variable: str = "SLURM_JWT"
    """The environment variable that holds the token."""
    renew_token: bool = True
    """Renew that token with `scontrol`, if it is this cluster's. Off by default with several clusters."""
    token_file: UserPath | None = None
    """A file that holds the token. It is read for every poll."""
    token_command: str | None = None
    """A shell command that prints a token, such as 'scontrol token'."""
    jwt_key: UserPath | None = None
    """Slurm's HS256 signing key, from which monster makes its own tokens."""
    bearer: bool = False
    """Send the token as `Authorization: Bearer`, for a proxy that wants it, not as X-SLURM-USER-TOKEN."""
    ca_file: UserPath | None = None
    """The site's CA certificates, for https."""
    api_version: str | None = Field(None, pattern=r"^v0\.0\.\d+$")
    """Use this API version, such as 'v0.0.42'. Default: the newest on offer."""
    timeout: float = Field(120, gt=0, le=86_400)
    """Seconds that one request may take."""
    accounting_interval: int = Field(300, ge=0)
    """Seconds between reads of slurmdbd, for measured usage and to repair gaps. 0 is never."""
    max_staleness: int = Field(1800, ge=0)
    """Seconds by which pending reasons, priorities and limits may lag on a large queue. 0 is no lag."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip())
        if parts.username or parts.password:
            raise ValueError("it must not hold a user or password; give a token in SLURM_JWT instead")
        if parts.scheme == "unix" and parts.path.startswith("/") and not parts.netloc:
            return f"unix://{parts.path}"
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write it as http://HOST:PORT, https://HOST:PORT or unix:///PATH")
        # Users paste the address of an endpoint as often as that of the server.
        prefix = re.sub(r"/slurm/v0\.0\.\d+.*", "", parts.path).rstrip("/")
        return f"{parts.scheme}://{parts.netloc}{prefix}"

    @model_validator(mode="after")
    def _check_one_token_source(self) -> Self:
        given = [each for each in (self.token_file, self.token_command, self.jwt_key) if each is not None]
        if len(given) > 1:
            raise ValueError("set only one of token_file, token_command and jwt_key")
        return self


class DatabaseSettings(Section):
    url: SecretStr | None = None
    """Any libpq URL. Default: an embedded PostgreSQL in the data directory."""
    timeout: float = Field(45, gt=0, le=86_400)
    """Seconds that a collector's transaction may take, and that a command waits for a stuck server."""
    retention_days: int | None = Field(None, ge=1, le=36_500)
    """Delete this cluster's detail after so many days, and keep its hourly rollups. Default: never."""


class CapacitySettings(Section):
    memory_factor: float = Field(2, ge=0)
    """A part-full node is unallocatable with less free memory than this many CPUs get by default."""
    default_memory_per_cpu_mib: int | None = Field(None, gt=0)
    """DefMemPerCPU of slurm.conf, which slurmrestd does not give, for partitions without their own."""
    full_gpus_block_node: bool = False
    """Count the rest of a node as unallocatable once all of its GPUs are taken."""


class ReportSettings(RateSettings):
    target_percent: float = Field(80, ge=1, le=100)
    """The utilisation to plan for: the report says when demand will pass it, and what to buy."""


class HostRule(Section):
    """Derives BMC names from host names."""

    match: re.Pattern[str]
    r"""A regular expression for the whole name, such as 'cpu-(\d+)-(\d+)'."""
    bmc: str = Field(min_length=1)
    r"""The BMC name, with \1, \2... for the groups and \g<0> for the whole name."""
    bmc_address: str | None = None
    """The BMC address, written in the same way."""


ClusterName = Annotated[str, Field(min_length=1, max_length=255, pattern=r"^[^\x00-\x1f]+$")]


class ClusterSettings(Section):
    """Describes one of several clusters. What it leaves out is as at the top level, except for `slurm`."""

    name: ClusterName
    slurm: SlurmSettings = SlurmSettings()
    interval: Interval | None = None
    hosts: UserPath | None = None
    host_rules: tuple[HostRule, ...] | None = None
    accept_new_nodes: bool | None = None
    capacity: CapacitySettings | None = None
    bmc: BmcSettings | None = None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="MONSTER_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
    )

    cluster: ClusterName | None = None
    """The name to store the history under. Default: the name that Slurm reports."""
    interval: Interval = 60
    """Seconds between polls."""
    data_dir: UserPath = Field(default_factory=_default_data_dir)
    """Where the embedded database and the spool live."""
    spool_limit_mib: int = Field(2048, ge=1)
    """The most that polls waiting for the database may take on disk."""
    hosts: UserPath | None = None
    """The hostname-to-BMC mapping file."""
    host_rules: tuple[HostRule, ...] = ()
    """Pattern rules for the nodes that the mapping file leaves out."""
    accept_new_nodes: bool = False
    """Keep a known cluster's name although none of its nodes is known."""
    slurm: SlurmSettings = SlurmSettings()
    bmc: BmcSettings = BmcSettings()
    database: DatabaseSettings = DatabaseSettings()
    capacity: CapacitySettings = CapacitySettings()
    report: ReportSettings = ReportSettings()
    energy: EnergySettings = EnergySettings()
    clusters: tuple[ClusterSettings, ...] = ()
    """Several clusters for one process. `cluster` then picks one of them."""

    def each_cluster(self) -> list["Settings"]:
        """Returns whole settings for each cluster to work on, with its own values over the top level's."""
        if not self.clusters:
            return [self]
        names = [each.name for each in self.clusters]
        if len(set(names)) < len(names) or self.slurm.url:
            raise SettingsError("with [[clusters]], give each its own name, and a Slurm URL nowhere else")
        if self.cluster and self.cluster not in names:
            raise SettingsError(f"the settings have no cluster {self.cluster}, only {', '.join(names)}")
        return [self._for_cluster(each) for each in self.clusters if self.cluster in (None, each.name)]

    def _for_cluster(self, cluster: ClusterSettings) -> "Settings":
        overrides = {key: value for key, value in cluster if value is not None and key != "name"}
        if len(self.clusters) > 1:
            # SLURM_JWT and scontrol give one cluster's token, which must not be sent to the others.
            no_shared_token = {"token_variable": "", "renew_token": False}
            given = cluster.slurm.model_dump(exclude_unset=True)
            overrides["slurm"] = cluster.slurm.model_copy(update=no_shared_token | given)
        return self.model_copy(update={**overrides, "cluster": cluster.name, "clusters": ()})

    def without_mapping(self) -> "Settings":
        """Returns the settings for a command that shows no BMC names, which a bad mapping must not fail."""
        return self.model_copy(update={"hosts": None, "host_rules": ()})
