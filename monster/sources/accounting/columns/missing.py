"""Says what an import cannot know because its file lacks a column."""

from collections.abc import Collection, Iterator

from monster.sources.accounting.columns.known import COLUMNS

_CPUS = ("AllocTRES", "AllocCPUS", "NCPUS", "CPUTimeRAW", "CPUTime")
_GROUPINGS = {"User": "user", "Account": "account", "Partition": "partition", "NodeList": "node"}


def missing_column_notices(names: Collection[str]) -> Iterator[str]:
    """Gives a sentence for each thing that a file with these columns cannot tell."""
    for name in names:
        longer = [column.name for key, column in COLUMNS.items() if name and key.startswith(name.lower())]
        if longer and name not in longer:
            yield f"the heading {name!r} may be {' or '.join(longer[:4])}, so that column is not read"
    asked = "ReqTRES" in names or "ReqCPUS" in names
    if not any(name in names for name in _CPUS):
        result = "requests stand in, and the runs are marked estimated" if asked else "CPU-hours are unknown"
        yield f"the file has no column AllocCPUS, NCPUS or AllocTRES, so {result}"
    if "AllocTRES" not in names:
        yield "the file has no column AllocTRES, so billing is unknown, and so may be memory and GPUs"
    if lacking := [name for name in _GROUPINGS if name not in names]:
        groupings = ", ".join(_GROUPINGS[name] for name in lacking)
        yield f"the file has no column {', '.join(lacking)}, so it cannot tell use by {groupings}"
