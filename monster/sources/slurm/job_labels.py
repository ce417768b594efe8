"""Takes Slurm's own marks off a job's WCKey and dependency."""

import re

_UNFULFILLED = re.compile(r"\((?:unfulfilled|failed)\)")


def plain_wckey(wckey: str | None) -> str | None:
    """Drops the * that marks the user's default key. It stands alone if the user has none."""
    return (wckey.removeprefix("*") or None) if wckey else None


def plain_dependency(dependency: str | None) -> str | None:
    """Gives a dependency as sbatch takes it, without the state of each part."""
    return _UNFULFILLED.sub("", dependency) if dependency else None
