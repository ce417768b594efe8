"""Repeats a collector's poll, aligned to the clock and never overlapping."""

import logging
import threading
from datetime import UTC, datetime

import structlog
from apscheduler.events import EVENT_JOB_MAX_INSTANCES
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from monster.collect.collector import Collector
from monster.errors import MonsterError, SettingsError

log = structlog.get_logger()


class Aligned(BaseTrigger):  # type: ignore[misc]
    """Fires at multiples of the interval. IntervalTrigger would count from the first, unaligned poll."""

    def __init__(self, seconds: int) -> None:
        self._seconds = seconds

    def __str__(self) -> str:
        return f"every {self._seconds} s"

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return datetime.fromtimestamp((now.timestamp() // self._seconds + 1) * self._seconds, UTC)


def run_until(stop: threading.Event, collector: Collector) -> None:
    """Polls at once, then at each multiple of the interval. Only wrong settings end it early."""
    fatal: list[SettingsError] = []

    def poll() -> None:
        try:
            collector.collect()
            collector.poller.refresh()
        except SettingsError as error:
            fatal.append(error)
            stop.set()
        except MonsterError as error:
            log.error("the poll failed", error=str(error))

    scheduler = BackgroundScheduler(timezone=UTC)
    scheduler.add_job(
        poll,
        Aligned(collector.poller.interval),
        next_run_time=datetime.now(UTC),
        max_instances=1,
        coalesce=True,
        misfire_grace_time=None,
    )
    # Its own warning would be a line of another form, and would name a Python function.
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
    scheduler.add_listener(
        lambda _: log.info("skipped a poll, as the last one still runs"), EVENT_JOB_MAX_INSTANCES
    )
    scheduler.start()
    try:
        stop.wait()
    finally:
        collector.poller.close()
        scheduler.shutdown()
    if fatal:
        raise fatal[0]
