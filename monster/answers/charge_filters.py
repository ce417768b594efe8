"""Says what the filters of `monster usage` missed. `in_use` is the period's lines without any filter."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monster.answers.names import suggest_names
from monster.answers.rows import Row


class Filter(NamedTuple):
    noun: str
    field: str
    names: list[str]

    def names_of(self, row: Row) -> list[str | None]:
        """Gives the names that choose a row."""
        return list(row["path"]) if self.field == "account" else [row[self.field]]

    def spellings(self, name: str) -> set[str]:
        """Gives what a typed name stands for, as in SQL."""
        return {name, name.lower()} if self.field in ("account", "qos") else {name}

    def takes(self, row: Row) -> bool:
        return any(self.spellings(name) & set(self.names_of(row)) for name in self.names)


def left_out(filters: Sequence[Filter], in_use: Sequence[Row]) -> Iterator[Row]:
    """Gives a caveat for the runs that the filters leave out only because something of them is unknown."""
    doubts = set()
    for row in in_use:
        failed = [each for each in filters if not each.takes(row)]
        if row["kind"] != "unused_reservation" and all(row[each.field] is None for each in failed):
            doubts |= {(row["cluster"], each.noun) for each in failed}
    for cluster, noun in sorted(doubts):
        message = f"Some runs have no known {noun}, so the filter leaves them out."
        yield {
            "cluster": cluster,
            "caveat": "filter_unknown",
            "hours": None,
            "runs": None,
            "message": message,
        }


def unmatched(filters: Sequence[Filter], in_use: Sequence[Row]) -> Iterator[str]:
    """Gives a note for each name of a filter that has no hours. It may be misspelt, or just idle."""
    for each in filters:
        known = {name for row in in_use for name in each.names_of(row) if name}
        for name in each.names:
            if not each.spellings(name) & known:
                yield f"The {each.noun} {name!r} has no hours in this period{suggest_names(name, known)}"
