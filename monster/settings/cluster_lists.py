"""Reads a --cluster that names several clusters: `a,b`, or `all`."""

from collections.abc import Sequence

ALL = "all"


def expand_clusters(wanted: str, known: Sequence[str]) -> list[str]:
    """Returns the names that `wanted` stands for, each once. A cluster that is named just so comes first."""
    if wanted in known:
        return [wanted]
    if wanted == ALL:
        return list(known)
    names = (name.strip() for name in wanted.split(","))
    return list(dict.fromkeys(filter(None, names))) or [wanted]


def names_several(wanted: str | None, known: Sequence[str] = ()) -> bool:
    """Tells whether `wanted` is a list. Then rows get a cluster column, however few clusters there are."""
    return wanted is not None and wanted not in known and (wanted == ALL or "," in wanted)
