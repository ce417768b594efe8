"""What every poll of every source has."""

from typing import Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace


class Poll(Struct, frozen=True, kw_only=True):
    """One attempt to read a source. Each source adds what it read, in fields that have defaults.

    A poll never changes, so threads may share it. In the spool, a field that is a mapping takes room only
    for the entries that differ from the poll before.
    """

    time: int
    interval_seconds: int
    # Where the source was asked.
    address: str
    cluster: str | None = None
    duration_seconds: float = 0.0
    error: str | None = None
    # Which part of the source it is of, where several collectors split one.
    part: str = ""

    @property
    def closes_gap(self) -> bool:
        """Whether the poll read enough for its time to count as observed."""
        return self.error is None

    @property
    def is_failure(self) -> bool:
        """Whether `collect --once` fails for this poll."""
        return self.error is not None

    def failed(self, error: str) -> Self:
        """Gives a copy that has the error, and nothing of what was read."""
        kept = {name: getattr(self, name) for name in Poll.__struct_fields__}
        return replace(type(self)(**kept), error=error)


def is_gap(seconds: float, interval: int) -> bool:
    """Whether, this long after a poll, the next one is missing and not just slow."""
    return seconds > gap_seconds(interval)


def gap_seconds(interval: int) -> float:
    """Gives the longest time between two polls that is no gap."""
    return 1.5 * interval + 1


# The type of poll of one source.
P = TypeVar("P", bound=Poll)
