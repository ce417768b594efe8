"""Checks how the BMCs are reached, and says which of them failed in the last poll. It contacts none."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from monster.collect.polled.bmc import BmcSource
from monster.doctor.findings import Finding
from monster.settings import Settings
from monster.sources.slurm.hostlists import fold
from monster.store.database import Connection
from monster.store.statements import statements

_SQL = statements("bmc_status")
_LONGEST_HOST_LIST = 200


def check_bmc_settings(settings: Settings) -> Iterator[Finding]:
    """Raises SettingsError for settings with which the collector would not start."""
    BmcSource(settings, lambda: 0).close()
    if not all(access.verify for access in (settings.bmc, *settings.bmc.groups)):
        yield Finding(
            "BMC settings",
            "warning",
            "With verify off, the password goes to whatever answers. "
            "Turn it on, and run: monster bmc check --trust",
        )
    else:
        yield Finding("BMC settings", "ok", "They are valid. 'monster bmc check' tries each BMC.")


def check_bmc_states(connection: Connection, cluster: str | None) -> Iterator[Finding]:
    """Gives a line for each kind of trouble in each cluster, with its nodes and the first one's message."""
    troubles: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    good: defaultdict[str, int] = defaultdict(int)
    for name, node, problem, error, warning, stream_error in connection.execute(_SQL["troubles"], [cluster]):
        for kind, message in ((problem or error, error), ("warning", warning), ("stream", stream_error)):
            if message:
                # Warnings with one cause differ only in their serials and numbers.
                troubles[name, f"{kind} {message[-20:]}" if kind == "warning" else kind][node] = message
        if not error:
            good[name] += 1
    for name, count in good.items():
        yield Finding(
            "BMCs", "ok", f"Those of {count:,} node{'s' * (count > 1)} were read in the last poll.", name
        )
    for (name, kind), messages in troubles.items():
        # A fleet always has a few that are off, but a refused password or certificate does not mend itself.
        status: Literal["warning", "failed"] = "warning"
        if kind in ("login", "certificate", "changed certificate", "mapping"):
            status = "failed"
        yield Finding("BMCs", status, _described(messages), name)


def _described(messages: dict[str, str]) -> str:
    node, message = next(iter(messages.items()))
    if len(messages) == 1:
        return f"{node}: {message}"
    nodes = fold(messages)
    listed = nodes if len(nodes) <= _LONGEST_HOST_LIST else "see the view bmc_status"
    return f"{len(messages):,} nodes ({listed}), such as {node}: {message}"
