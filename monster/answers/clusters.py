"""Puts the answers of several clusters together."""

from collections.abc import Collection, Iterable, Mapping

from monster.answers.names import require_known
from monster.answers.rows import ResultSet


def stack(results: Mapping[str, ResultSet], *, several: bool) -> ResultSet:
    """Joins the rows under a leading field `cluster`. Without `several`, the one result stays as it is."""
    first = next(iter(results.values()))
    if not several:
        return first
    rows = [{"cluster": cluster, **row} for cluster, result in results.items() for row in result.rows]
    return ResultSet(["cluster", *first.fields], rows)


def own_partitions(wanted: list[str] | None, known: Collection[str]) -> list[str] | None:
    """Returns those of the wanted partitions that a cluster has. None, for all of them, stays None."""
    return None if wanted is None else [name for name in wanted if name in known]


def require_partitions(wanted: list[str] | None, known: Iterable[Collection[str]]) -> None:
    """Raises unless each wanted partition is in at least one of the clusters."""
    require_known("partition", wanted or (), {name for names in known for name in names})
