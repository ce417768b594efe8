"""Repeats each collector's poll, aligned to the clock and never overlapping."""

import logging
import threading
from collections.abc import Sequence
from datetime import UTC, datetime

import structlog
from apscheduler.events import EVENT_JOB_MAX_INSTANCES
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from monster.collect.collector import Collector
from monster.errors import MonsterError, SettingsError

_GRACE_SECONDS = 2

log = structlog.get_logger()


class Aligned(BaseTrigger):  # type: ignore[misc]
    """Fires at multiples of the interval. IntervalTrigger would count from the first, unaligned poll."""

    def __init__(self, seconds: int) -> None:
        self._seconds = seconds

    def __str__(self) -> str:
        return f"every {self._seconds} s"

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return datetime.fromtimestamp((now.timestamp() // self._seconds + 1) * self._seconds, UTC)


def run_until(stop: threading.Event, collectors: Sequence[Collector]) -> None:
    """Polls at once, then at each multiple of the interval. Only wrong settings end it early."""
    fatal: list[SettingsError] = []

    def tick(collector: Collector) -> None:
        with structlog.contextvars.bound_contextvars(
            cluster=collector.poller.cluster or collector.poller.source
        ):
            try:
                collector.tick()
            except SettingsError as error:
                fatal.append(error)
                stop.set()
            except MonsterError as error:
                log.error("the poll failed", error=str(error))

    # A thread for each cluster, so that none waits for another.
    scheduler = BackgroundScheduler(timezone=UTC, executors={"default": ThreadPoolExecutor(len(collectors))})
    jobs = [
        scheduler.add_job(
            tick,
            Aligned(collector.settings.interval),
            [collector],
            next_run_time=datetime.now(UTC),
            max_instances=1,
            coalesce=True,
            misfire_grace_time=None,
        )
        for collector in collectors
    ]
    # Its own warning would be a line of another form, and would name a Python function.
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
    scheduler.add_listener(
        lambda _: log.info("skipped a poll, as the last one still runs"), EVENT_JOB_MAX_INSTANCES
    )
    scheduler.start()
    try:
        while not stop.wait(1):
            # After the clock steps back, the scheduler would sleep until it had caught up.
            for job in jobs:
                due = job.trigger.get_next_fire_time(None, datetime.now(UTC))
                if scheduler.get_job(job.id).next_run_time > job.trigger.get_next_fire_time(None, due):
                    job.modify(next_run_time=due)
    finally:
        _shut_down(scheduler, collectors)
    if fatal:
        raise fatal[0]


def _shut_down(scheduler: BackgroundScheduler, collectors: Sequence[Collector]) -> None:
    for collector in collectors:
        collector.stop()
    timers = [threading.Timer(_GRACE_SECONDS, collector.abort) for collector in collectors]
    for timer in timers:
        timer.start()
    scheduler.shutdown()
    for timer in timers:
        timer.cancel()
