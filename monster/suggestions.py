"""Suggests what a user meant by a name that does not exist."""

from collections.abc import Iterable, Sequence

# Comparing takes longer with every character, and no real name has this many.
_LONGEST_NAME = 200


def close_matches(
    name: str, known: Iterable[str], *, most: int = 1, cutoff: float = 0.6, ignore_case: bool = True
) -> list[str]:
    """Returns the known names that are spelt most like `name`, the closest first.

    `cutoff` is the least similarity that counts, from 0 to 1.
    """
    # Every command loads this module, and few need difflib.
    import difflib

    fold = str.lower if ignore_case else str
    spellings = {fold(each): each for each in known}
    matches = difflib.get_close_matches(fold(name)[:_LONGEST_NAME], spellings, most, cutoff)
    return [spellings[each] for each in matches]


def did_you_mean(matches: Sequence[str], *, otherwise: str = "", separator: str = ", ") -> str:
    """Returns the end of a message about an unknown name: the matches, or else the advice in `otherwise`."""
    if matches:
        return f": did you mean {separator.join(matches)}?"
    return f": {otherwise}" if otherwise else ""
