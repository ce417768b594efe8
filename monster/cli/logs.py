"""Writes logs, ours and the libraries', as one line each on stderr."""

import logging
import sys

import structlog
from structlog.typing import EventDict

from monster.cli.text import escape_controls


def log_to_stderr(*, errors_only: bool = False) -> None:
    """Sets up logging. Even with `errors_only`, a command says what it is `waiting_for`."""

    def select(_: object, level: str, event: EventDict) -> EventDict:
        if errors_only and level in ("info", "warning") and "waiting_for" not in event:
            raise structlog.DropEvent
        return event

    structlog.configure(
        processors=[
            select,
            structlog.contextvars.merge_contextvars,
            structlog.processors.TimeStamper(fmt="%Y-%m-%dT%H:%M:%SZ"),
            structlog.processors.format_exc_info,
            _render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")


def _render(_: object, level: str, event: EventDict) -> str:
    traceback = event.pop("exception", None)
    head = f"{event.pop('timestamp')} {level:<7} {event.pop('event')}"
    details = " ".join(f"{key}={value}" for key, value in event.items())
    return escape_controls(f"{head}: {details}" if details else head) + (
        f"\n{traceback}" if traceback else ""
    )
