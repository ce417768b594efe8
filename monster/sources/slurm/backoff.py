"""Pauses that double, counted in polls."""

import contextlib
from collections.abc import Iterator

from monster.errors import SlurmError
from monster.sources.slurm.client import SlurmStrained

# Under MinJobAge's default, after which finished jobs are gone.
_LONGEST_PAUSE_SECONDS = 240


class Backoff:
    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._rest = self._next_rest = 0

    def resting(self) -> bool:
        """Call once a poll."""
        resting, self._rest = self._rest > 0, max(self._rest - 1, 0)
        return resting

    def attempted(self, *, succeeded: bool) -> None:
        """After one failure the next poll tries again. After more, it waits."""
        self._rest = 0 if succeeded else self._next_rest
        self._next_rest = 0 if succeeded else min(2 * self._next_rest or 1, self._longest)


class Patience:
    """Spares a Slurm that is in trouble. A refused connection or token costs it nothing, so is retried."""

    def __init__(self, interval: int) -> None:
        self._backoff = Backoff(min(max(_LONGEST_PAUSE_SECONDS // interval - 1, 1), 8))
        self._trouble = ""

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        if self._backoff.resting():
            raise SlurmError(f"{what} was not asked, to let it recover from this: {self._trouble}")
        try:
            yield
        except SlurmError as error:
            self._trouble = str(error)
            self._backoff.attempted(succeeded=not isinstance(error, SlurmStrained))
            raise
        self.forgive()

    def forgive(self) -> None:
        self._backoff.attempted(succeeded=True)
