"""Repeats the polls of every source, aligned to the clock and never overlapping."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent import futures
from datetime import UTC, datetime

import structlog
from apscheduler.events import EVENT_JOB_MAX_INSTANCES, JobEvent
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.job import Job
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from monster.collect.collector import ENERGY_SECONDS, Collector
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

    def tick(collector: Collector, source: str) -> None:
        first = collector.first.source
        context = {"cluster": first.cluster or first.address}
        if source != first.name:
            context["source"] = source
        with structlog.contextvars.bound_contextvars(**context):
            try:
                collector.tick(source)
            except SettingsError as error:
                fatal.append(error)
                stop.set()
            except MonsterError as error:
                log.error("the poll failed", error=str(error))

    scheduler = _new_scheduler(sum(len(collector.workers) + 1 for collector in collectors))
    jobs = [
        scheduler.add_job(tick, _trigger(collector, source), [collector, source], name=source)
        for collector in collectors
        for source in collector.workers
    ]
    for collector in collectors:
        # Clear of the polls, which begin on the minute and halfway through it.
        scheduler.add_job(
            collector.roll_up_energy, Aligned(ENERGY_SECONDS, ENERGY_SECONDS * 2 / 3), name="energy"
        )
    scheduler.start()
    ready: set[str] = set()
    try:
        # Event.wait takes a lock, on which a signal handler that sets the event could deadlock.
        while not stop.is_set():
            ready = _start_those_newly_ready(jobs, ready)
            time.sleep(_GLANCE_SECONDS)
            _follow_clock_back(scheduler)
    finally:
        _shut_down(scheduler, collectors)
    if fatal:
        raise fatal[0]


def _new_scheduler(threads: int) -> BackgroundScheduler:
    """Has a thread for each source and each cluster's energy, so that none waits for another."""
    scheduler = BackgroundScheduler(
        timezone=UTC,
        executors={"default": ThreadPoolExecutor(threads)},
        job_defaults={"max_instances": 1, "coalesce": True, "misfire_grace_time": None},
    )

    def skipped(event: JobEvent) -> None:
        log.info("skipped a poll, as the last one still runs", source=scheduler.get_job(event.job_id).name)

    # Its own warning would be a line of another form, and would name a Python function.
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
    scheduler.add_listener(skipped, EVENT_JOB_MAX_INSTANCES)
    return scheduler


def _trigger(collector: Collector, source: str) -> Aligned:
    """Other requests to slurmrestd fall halfway between two polls of slurmctld, which they would slow."""
    worker = collector.workers[source]
    return Aligned(worker.interval, collector.settings.interval / 2 if worker.source.follows_slurm else 0)


def _start_those_newly_ready(jobs: Sequence[Job], ready_before: set[str]) -> set[str]:
    """Polls each source as soon as it can be polled, and gives the ids of the jobs that now can."""
    ready = set()
    for job in jobs:
        collector, source = job.args
        if collector.is_ready(source):
            ready.add(job.id)
            if job.id not in ready_before:
                job.modify(next_run_time=datetime.now(UTC))
    return ready


def _follow_clock_back(scheduler: BackgroundScheduler) -> None:
    """After the clock steps back, the scheduler would sleep until it had caught up."""
    for job in scheduler.get_jobs():
        due = job.trigger.get_next_fire_time(None, datetime.now(UTC))
        if job.next_run_time > job.trigger.get_next_fire_time(None, due):
            job.modify(next_run_time=due)


def _shut_down(scheduler: BackgroundScheduler, collectors: Sequence[Collector]) -> None:
    # At once, since each may wait for BMCs to log out.
    with futures.ThreadPoolExecutor() as threads:
        list(threads.map(lambda collector: collector.stop(), collectors))
    timers = [threading.Timer(_GRACE_SECONDS, collector.abort) for collector in collectors]
    for timer in timers:
        timer.start()
    scheduler.shutdown()
    for timer in timers:
        timer.cancel()
