"""Times one poll, and turns its failure into a poll that says what failed."""

import time
from collections.abc import Callable

import structlog
from msgspec.structs import replace

from monster.errors import MonsterError
from monster.records.polls import P

Clock = Callable[[], float]

log = structlog.get_logger()


class NothingToRead(Exception):
    """There is no poll to make, and that is no failure: the site does not offer this source, for one."""


def take_poll(blank: P, read: Callable[[P], P]) -> P:
    """Gives what `read` makes of the blank poll, with its duration. A failure is in the poll, not raised."""
    began = time.monotonic()
    try:
        poll = read(blank)
    except NothingToRead:
        raise
    except MonsterError as error:
        poll = blank.failed(str(error))
    except Exception as error:
        # A fault of monster's own must leave a recorded gap too.
        poll = blank.failed(report_fault(error))
    return replace(poll, duration_seconds=time.monotonic() - began)


def report_fault(error: Exception) -> str:
    """Logs a fault of monster's own with its traceback, and gives the error to store."""
    log.error("this is a fault in monster: please report it", exc_info=error)
    return f"a fault in monster ({type(error).__name__}): see the collector's log"
