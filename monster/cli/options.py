"""The flags that commands share, and the settings that they lead to."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from monster.cli.times import LAST
from monster.errors import SettingsError

if TYPE_CHECKING:
    from monster.cli.output import Output
    from monster.settings import Settings

Switch = Annotated[bool, Parameter(negative="", show_default=False)]
Format = Annotated[Literal["table", "csv", "json"], Parameter(help="How to print the result.")]
Demo = Annotated[Switch, Parameter(help="Read the demo's database.")]
# Such as -3h.
_Time = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
At = Annotated[
    _Time, Parameter(help="A stored moment, such as '2027-01-02 03:12', yesterday, '3h ago' or last.")
]
Since = Annotated[_Time, Parameter(name="--from")]
Until = Annotated[_Time, Parameter(name="--to")]
Destination = Annotated[Path | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)]
InPartition = Annotated[
    str | None, Parameter(name=["--partition", "-p"], help="Only these partitions, separated by commas.")
]
Exact = Annotated[
    Switch,
    Parameter(help="Read the jobs even from a large queue, to tell --exclusive jobs and shared CPUs."),
]


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class Options:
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

    def demo_settings(self) -> "Settings":
        """Nothing but the data directory carries over, so the demo never mixes with real history."""
        from monster.settings import Settings

        if self.database_url:
            raise SettingsError("the demo keeps to its own embedded database: leave out --database-url")
        return Settings.model_construct(data_dir=self.settings().data_dir / "demo")

    def settings_to_read(self, *, demo: bool) -> "Settings":
        return self.demo_settings().model_copy(update={"cluster": self.cluster}) if demo else self.settings()


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """For the commands that print what they read of a cluster."""

    format: Annotated[Format, Parameter(group="Parameters")] = "table"
    timezone: Annotated[str | None, Parameter(group="Parameters")] = None
    """The zone of the times typed and printed, such as UTC. Default: the local one."""
    demo: Annotated[Demo, Parameter(group="Parameters")] = False

    def begin(self) -> tuple["Output", "Settings"]:
        from monster.cli.output import Output

        return Output(self.format, self.timezone), self.settings_to_read(demo=self.demo)

    def moment(self, at: str | None) -> str | None:
        """No collector keeps the demo up to date, so its present is its last poll."""
        return LAST if self.demo and at in (None, "now") else at


NO_OPTIONS = Options()
PLAIN_READING = Reading()
