"""Repeats each collector's poll, aligned to the clock and never overlapping."""

import logging
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime

import structlog
from apscheduler.events import EVENT_JOB_MAX_INSTANCES, JobEvent
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from monster.collect.collector import Collector
from monster.errors import MonsterError, SettingsError

_GRACE_SECONDS = 2
_GLANCE_SECONDS = 0.25

log = structlog.get_logger()


class Aligned(BaseTrigger):  # type: ignore[misc]
    """Fires at multiples of the interval. IntervalTrigger would count from the first, unaligned poll."""

    def __init__(self, seconds: int, offset: float = 0) -> None:
        self._seconds, self._offset = seconds, offset

    def __str__(self) -> str:
        return f"every {self._seconds} s"

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        periods = (now.timestamp() - self._offset) // self._seconds + 1
        return datetime.fromtimestamp(periods * self._seconds + self._offset, UTC)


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

    # A thread for each task, so that none waits for another.
    scheduler = BackgroundScheduler(
        timezone=UTC,
        executors={"default": ThreadPoolExecutor(2 * len(collectors))},
        job_defaults={"max_instances": 1, "coalesce": True, "misfire_grace_time": None},
    )
    polls = set()
    for collector in collectors:
        interval = collector.settings.interval
        polls.add(scheduler.add_job(tick, Aligned(interval), [collector], next_run_time=datetime.now(UTC)).id)
        scheduler.add_job(collector.follow_accounting, Aligned(interval, interval / 2))

    def skipped(event: JobEvent) -> None:
        if event.job_id in polls:
            log.info("skipped a poll, as the last one still runs")

    # Its own warning would be a line of another form, and would name a Python function.
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
    scheduler.add_listener(skipped, EVENT_JOB_MAX_INSTANCES)
    scheduler.start()
    try:
        # Event.wait takes a lock, on which a signal handler that sets the event could deadlock.
        while not stop.is_set():
            time.sleep(_GLANCE_SECONDS)
            # After the clock steps back, the scheduler would sleep until it had caught up.
            for job in scheduler.get_jobs():
                due = job.trigger.get_next_fire_time(None, datetime.now(UTC))
                if job.next_run_time > job.trigger.get_next_fire_time(None, due):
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
