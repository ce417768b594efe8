"""Skips polls after failures, for pauses that double."""

import contextlib
from collections.abc import Iterator

from monster.errors import SlurmError
from monster.sources.slurm.client import SlurmStrained

# Under MinJobAge's default, after which finished jobs are gone.
_LONGEST_PAUSE_SECONDS = 240
_MOST_POLLS_SKIPPED = 8


class Backoff:
    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._pause = self._next_pause = 0

    def skips_this_poll(self) -> bool:
        """Says whether a pause lasts, and counts one poll off it. Call it once a poll."""
        if self._pause == 0:
            return False
        self._pause -= 1
        return True

    def attempted(self, *, succeeded: bool) -> None:
        """Notes an outcome. After one failure the next poll tries again, and after more it waits."""
        if succeeded:
            self._pause = self._next_pause = 0
        else:
            self._pause = self._next_pause
            self._next_pause = min(max(2 * self._next_pause, 1), self._longest)


class CircuitBreaker:
    """Spares a Slurm that is in trouble. A refused connection or token costs it nothing, so is retried."""

    def __init__(self, interval: int) -> None:
        self._backoff = Backoff(min(max(_LONGEST_PAUSE_SECONDS // interval - 1, 1), _MOST_POLLS_SKIPPED))
        self._last_error = ""

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """Wraps some requests, and raises SlurmError in their place during a pause."""
        if self._backoff.skips_this_poll():
            raise SlurmError(f"{what} was not asked, to let it recover from this: {self._last_error}")
        try:
            yield
        except SlurmError as error:
            self._last_error = str(error)
            self._backoff.attempted(succeeded=not isinstance(error, SlurmStrained))
            raise
        self.reset()

    def reset(self) -> None:
        self._backoff.attempted(succeeded=True)
