"""Waits that say what they are for, and end at a deadline."""

import math
import time

import structlog

from monster.errors import DatabaseError

POLL_SECONDS = 0.005
NOTICE_SECONDS = 2

log = structlog.get_logger()


class WaitExpired(DatabaseError):
    """A wait has reached its deadline. What was waited for may still come about."""


class Deadline:
    """Limits one wait, which consists of many brief pauses."""

    def __init__(self, seconds: float, seconds_if_stuck: float = math.inf) -> None:
        self._seconds, self._seconds_if_stuck = seconds, seconds_if_stuck
        self._announced: set[str] = set()
        self.restart()

    def restart(self) -> None:
        self._began = self._last_progress = time.monotonic()

    def pause(self, waiting_for: str, remedy: str, *, stuck: bool = False) -> None:
        """Sleeps briefly, or raises at the deadline. `stuck` means that no end is in sight."""
        now = time.monotonic()
        if not stuck:
            self._last_progress = now
        waited = now - self._began
        if waited >= self._seconds or now - self._last_progress >= self._seconds_if_stuck:
            raise WaitExpired(
                f"the embedded database is not ready: gave up waiting for {waiting_for}. {remedy}"
            )
        if waited >= NOTICE_SECONDS and waiting_for not in self._announced:
            self._announced.add(waiting_for)
            log.warning(
                "the embedded database is not ready", waiting_for=waiting_for, up_to_seconds=self._seconds
            )
        time.sleep(POLL_SECONDS)
