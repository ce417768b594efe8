"""Declares the flags that commands share, and loads the settings that they lead to."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from monster.cli.times import LAST
from monster.errors import SettingsError

if TYPE_CHECKING:
    from monster.cli.output import Output
    from monster.settings import EnergySettings, Settings

# Kinds of flag. Each command that uses one describes it in its own docstring.
Switch = Annotated[bool, Parameter(negative="", show_default=False)]
# A path, or - for a standard stream.
PathOrDash = Annotated[Path | None, Parameter(allow_leading_hyphen=True)]
# A time may begin with a hyphen, as in -3h.
_Time = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
Since = Annotated[_Time, Parameter(name="--from")]
Until = Annotated[_Time, Parameter(name="--to")]
Destination = Annotated[PathOrDash, Parameter(name=["--output", "-o"])]

# Flags with their descriptions. To say more in one command, use Annotated[Timezone, Parameter(help=...)].
Format = Annotated[Literal["table", "csv", "json"], Parameter(help="How to print the result.")]
Demo = Annotated[Switch, Parameter(help="Read the demo's database.")]
Timezone = Annotated[
    str | None,
    Parameter(help="The zone of the times typed and printed, such as UTC. Default: the local one."),
]
At = Annotated[
    _Time, Parameter(help="A stored moment, such as '2027-01-02 03:12', yesterday, '3h ago' or last.")
]
PeriodStart = Annotated[Since, Parameter(help="The start of the period.")]
PeriodEnd = Annotated[Until, Parameter(help="The end of the period.")]
Month = Annotated[
    str | None,
    Parameter(help="A calendar month: 2026-12, last or this. Default: the history's last full one."),
]
InPartition = Annotated[
    str | None, Parameter(name=["--partition", "-p"], help="Only these partitions, separated by commas.")
]
OfUsers = Annotated[
    str | None, Parameter(name=["--user", "-u"], help="Only these users, separated by commas.")
]
OfAccounts = Annotated[
    str | None, Parameter(name=["--account", "-A"], help="Only these accounts, with their sub-accounts.")
]
OfQos = Annotated[str | None, Parameter(name=["--qos", "-q"], help="Only these QOS, separated by commas.")]
FileColumns = Annotated[
    str | None, Parameter(help="For a file without a header: its columns, as given to sacct --format.")
]
FileDelimiter = Annotated[
    str | None, Parameter(help="As given to sacct --delimiter, where the header does not show it.")
]
FileTimezone = Annotated[
    Timezone, Parameter(help="The zone in which sacct ran, such as Europe/Berlin. Default: this machine's.")
]
Only = Annotated[
    Literal["slurm", "bmc"] | None,
    Parameter(help="Only Slurm, or only the BMCs, for a host that reaches only that network."),
]
Exact = Annotated[
    Switch,
    Parameter(help="Read the jobs even from a large queue, to tell --exclusive jobs and shared CPUs."),
]


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class Options:
    """Holds the flags that override settings. Every command that uses settings takes them."""

    slurm_url: str | None = None
    """slurmrestd's address: http://, https:// or unix:///PATH. The token comes from SLURM_JWT."""
    database_url: str | None = None
    """A libpq URL. Default: an embedded PostgreSQL in the data directory."""
    data_dir: Path | None = None
    """Where the embedded database and the spool live."""
    cluster: str | None = None
    """The cluster's name. Default: the name that Slurm reports."""
    hosts: Path | None = None
    """A CSV file that maps hostnames to BMCs."""
    config: Path | None = None
    """A TOML settings file. Flags and the environment come before it."""

    def settings(self, **more: Any) -> "Settings":
        """Starts logging and loads the settings. `more` has a command's own flags, as for `load_settings`."""
        from monster.cli.logs import log_to_stderr
        from monster.settings import load_settings

        log_to_stderr()
        return load_settings(
            self.config,
            slurm__url=self.slurm_url,
            database__url=self.database_url,
            data_dir=self.data_dir,
            cluster=self.cluster,
            hosts=self.hosts,
            **more,
        )

    def settings_to_write(self, **more: Any) -> "Settings":
        """Returns the settings of a command that stores history under the name that --cluster gives."""
        from monster.settings.cluster_lists import names_several

        settings = self.settings(**more)
        if names_several(self.cluster, [each.name for each in settings.clusters]):
            raise SettingsError(
                f"--cluster {self.cluster} is a list, and this would store a cluster of that name: "
                "give one name, or leave the flag out"
            )
        return settings

    def demo_settings(self) -> "Settings":
        """Returns the demo's settings.

        Nothing but the data directory carries over, so the demo never mixes with real history.
        """
        from monster.settings import Settings

        if self.database_url:
            raise SettingsError("the demo keeps to its own embedded database: leave out --database-url")
        return Settings.model_construct(data_dir=self.settings().data_dir / "demo")

    def settings_to_read(self, *, demo: bool) -> "Settings":
        """Returns the settings of the database to read: the demo's, or the real one's."""
        if demo:
            return self.demo_settings().model_copy(update={"cluster": self.cluster})
        return self.settings()


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """Adds --format, --timezone and --demo, for the commands that print what they read of a cluster."""

    format: Annotated[Format, Parameter(group="Parameters")] = "table"
    timezone: Annotated[Timezone, Parameter(group="Parameters")] = None
    demo: Annotated[Demo, Parameter(group="Parameters")] = False

    def output_and_settings(self) -> tuple["Output", "Settings"]:
        from monster.cli.output import Output

        return Output(self.format, self.timezone), self.settings_to_read(demo=self.demo)

    def rates(self, settings: "Settings") -> tuple["EnergySettings", str]:
        """Returns the rates of energy and their currency. The user's own apply to the demo too."""
        own = self.settings() if self.demo else settings
        return own.energy, own.report.currency

    def resolve_at(self, at: str | None) -> str | None:
        """Returns the --at to use. No collector updates the demo, so its present is its last poll."""
        return LAST if self.demo and at in (None, "now") else at


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class ClustersOptions(ReadOptions):
    """Is for the commands that can show several clusters together."""

    cluster: str | None = None
    """The cluster's name, several with commas, or all. Default: the only one."""


# The defaults of a command's `options` parameter.
NO_OPTIONS = Options()
NO_READ_OPTIONS = ReadOptions()
NO_CLUSTERS_OPTIONS = ClustersOptions()
