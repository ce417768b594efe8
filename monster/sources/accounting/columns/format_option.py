"""Works out what a list given to `sacct --format` stands for, which depends on Slurm's release."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from monster.errors import SettingsError
from monster.sources.accounting.columns.known import COLUMNS

_OLDEST = "19.05"
# The columns that each release added, and those that it dropped.
_ADDED = {
    "20.02": "dbindex",
    "21.08": "container submitline",
    "22.05": "",
    "23.02": "extra failednode licenses planned plannedcpu plannedcpuraw",
    "24.05": "stderr stdin stdout",
    "24.11": "qosreq restarts sluid",
    "25.05": "reqreservation segmentsize",
    "26.05": "exclusive originalsluid oversubscribe",
}
_DROPPED = {"20.11": "allocgres reqgres", "23.02": "reserved resvcpu resvcpuraw"}
# sacct's order is alphabetical, but for these columns, each of which follows the one given.
_OUT_OF_ORDER = {"reqreservation": "reservationid"}
_OUT_OF_ORDER_BEFORE_22_05 = {
    "container": "constraints",
    "partition": "priority",
    "reqcpufreqmin": "reqcpufreq",
    "reqcpufreqgov": "reqcpufreqmax",
    "systemcomment": "systemcpu",
}
_WIDTHS_BEFORE_24_11 = {"dbindex": 10}


class FormatField(NamedTuple):
    name: str
    # None for the column's own.
    width: int | None


def possible_columns(spellings: Sequence[str]) -> list[tuple[FormatField, ...]]:
    """Gives each different list of columns that sacct prints for these spellings, oldest release first."""
    releases = sorted({_OLDEST, *_ADDED, *_DROPPED})
    for spelling in spellings:
        if not any(_expand(spelling, release) for release in releases):
            raise SettingsError(
                f"sacct has no column {spelling.strip().partition('%')[0]!r}: "
                "see 'sacct --helpformat', or leave its name empty"
            )
    found = []
    for release in releases:
        expansions = [_expand(spelling, release) for spelling in spellings]
        if all(expansions):
            found.append(tuple(chain.from_iterable(expansions)))
    if not found:
        raise SettingsError("no release of sacct has all of these columns: give their names in full")
    return list(dict.fromkeys(found))


def _expand(spelling: str, release: str) -> list[FormatField]:
    """Reads a spelling as sacct does: as ALL if it can, or else as the first column that begins so."""
    name, _, digits = spelling.strip().lower().partition("%")
    width = abs(int(digits)) if re.fullmatch("-?[1-9][0-9]{0,3}", digits) else None
    if not name or name in COLUMNS:
        names = [name]
    elif "all".startswith(name):
        names = _columns_of(release)
    else:
        names = [each for each in _columns_of(release) if each.startswith(name)][:1]
    widths = _WIDTHS_BEFORE_24_11 if release < "24.11" else {}
    return [FormatField(each, width or widths.get(each)) for each in names]


def _columns_of(release: str) -> list[str]:
    """Gives the columns of a release, in its own order."""
    later = [names for since, names in _ADDED.items() if since > release]
    gone = [names for since, names in _DROPPED.items() if since <= release]
    present = COLUMNS.keys() - " ".join(later + gone).split()
    follows = _OUT_OF_ORDER | (_OUT_OF_ORDER_BEFORE_22_05 if release < "22.05" else {})
    return sorted(present, key=lambda name: (follows.get(name, name), name in follows))
