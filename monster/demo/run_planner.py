"""Decides what becomes of a job once it has started: its incidents, and how it end_time."""

from collections.abc import Callable
from signal import SIGKILL, SIGSEGV, SIGTERM
from typing import NamedTuple

from monster.demo.controller import Controller
from monster.demo.jobs import Job
from monster.demo.rates import MINUTE

# Slurm holds a requeued job back this long, unless somebody releases it sooner.
REQUEUE_DELAY_SECONDS = 121
_MAX_RESTARTS = 3


class Ending(NamedTuple):
    state: str
    reason: str
    wait_status: int  # an exit code times 256, or a signal


_COMPLETED = Ending("COMPLETED", "None", 0)
_CANCELLED = Ending("CANCELLED", "None", int(SIGTERM))
_TIMEOUT = Ending("TIMEOUT", "TimeLimit", int(SIGTERM))
_FAILURES = (
    Ending("FAILED", "NonZeroExitCode", 1 << 8),
    Ending("FAILED", "NonZeroExitCode", 2 << 8),
    Ending("FAILED", "NonZeroExitCode", 127 << 8),
    Ending("FAILED", "RaisedSignal", int(SIGSEGV)),
    Ending("OUT_OF_MEMORY", "OutOfMemory", int(SIGKILL)),
)


def can_requeue(job: Job, now: int) -> bool:
    # The submit time must change, since it is what tells the two runs apart.
    return not job.components and job.restart_cnt < _MAX_RESTARTS and job.submit_time < now


class RunPlanner:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._timeline = controller.timeline
        self._rates = controller.rates

    def plan(self, job: Job) -> None:
        timeline, rates = self._timeline, self._rates
        end_time = timeline.later(max(1, job.request.work_seconds * timeline.random.uniform(0.8, 1)))
        ending = _COMPLETED
        if job.request.overruns:
            end_time, ending = job.start_time + job.request.limit_minutes * MINUTE, _TIMEOUT
        elif timeline.chance(rates.failure):
            ending = timeline.random.choice(_FAILURES)
        elif timeline.chance(rates.cancel):
            ending = _CANCELLED
        self._plan_next(job, end_time, ending)

    def _plan_next(self, job: Job, end_time: int, ending: Ending) -> None:
        """Plans the next incident, or else the end."""
        timeline, rates = self._timeline, self._rates
        seconds_left = end_time - timeline.later(0)
        incident: Callable[[Job, int, Ending], None] | None = None
        if seconds_left > 1 and not job.components:
            if len(job.allocations) > 1 and timeline.chance(rates.resize):
                incident = self._shrink
            elif timeline.chance(rates.requeue) and can_requeue(job, timeline.later(1)):
                incident = self._requeue
            elif timeline.chance(rates.suspend):
                incident = self._suspend
        time = end_time - timeline.random.randrange(1, seconds_left) if incident else end_time
        self._if_still_running(time, incident or self._finish, job, end_time, ending)

    def _if_still_running(
        self, time: int, step: Callable[[Job, int, Ending], None], job: Job, end_time: int, ending: Ending
    ) -> None:
        submit_time = job.submit_time

        def unless_over() -> None:
            # A node's failure may have ended the run since this was planned.
            if job.holds_nodes and job.submit_time == submit_time:
                step(job, end_time, ending)

        self._timeline.at(time, unless_over)

    def _finish(self, job: Job, end_time: int, ending: Ending) -> None:
        self._controller.finish(job, *ending)

    def _requeue(self, job: Job, end_time: int, ending: Ending) -> None:
        self._controller.requeue(job, self._timeline.random.choice((5, REQUEUE_DELAY_SECONDS)))

    def _shrink(self, job: Job, end_time: int, ending: Ending) -> None:
        self._controller.shrink(job, self._timeline.random.randrange(1, len(job.allocations)))
        self._plan_next(job, end_time, ending)

    def _suspend(self, job: Job, end_time: int, ending: Ending) -> None:
        self._controller.set_suspended(job, True)
        resume_time = self._timeline.random_time(self._rates.job_seconds / 4)
        self._if_still_running(
            resume_time, self._resume, job, end_time + resume_time - self._timeline.now, ending
        )

    def _resume(self, job: Job, end_time: int, ending: Ending) -> None:
        self._controller.set_suspended(job, False)
        self._plan_next(job, end_time, ending)
