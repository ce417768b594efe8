"""What becomes of a job once it has started."""

from collections.abc import Callable
from signal import SIGTERM

from monster.demo.controller import Controller
from monster.demo.jobs import Job
from monster.demo.rates import MINUTE

# Slurm holds a requeued job back this long, unless somebody releases it sooner.
REQUEUE_DELAY_SECONDS = 121
_MAX_RESTARTS = 3

# A state, its reason and a wait status.
Ending = tuple[str, str, int]
_COMPLETED = ("COMPLETED", "None", 0)
_CANCELLED = ("CANCELLED", "None", int(SIGTERM))
_TIMEOUT = ("TIMEOUT", "TimeLimit", int(SIGTERM))
_FAILURES = (
    ("FAILED", "NonZeroExitCode", 1 << 8),
    ("FAILED", "NonZeroExitCode", 2 << 8),
    ("FAILED", "NonZeroExitCode", 127 << 8),
    ("FAILED", "RaisedSignal", 11),
    ("OUT_OF_MEMORY", "OutOfMemory", 9),
)


def can_requeue(job: Job, now: int) -> bool:
    # The submit time must change, since it is what tells the two runs apart.
    return not job.components and job.restart_cnt < _MAX_RESTARTS and job.submit_time < now


class Fates:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._timeline = controller.timeline
        self._rates = controller.rates

    def decide(self, job: Job) -> None:
        timeline, rates = self._timeline, self._rates
        ends = timeline.later(max(1, job.request.work_seconds * timeline.random.uniform(0.8, 1)))
        ending = _COMPLETED
        if job.request.overruns:
            ends, ending = job.start_time + job.request.limit_minutes * MINUTE, _TIMEOUT
        elif timeline.chance(rates.failure):
            ending = timeline.random.choice(_FAILURES)
        elif timeline.chance(rates.cancel):
            ending = _CANCELLED
        self._carry_on(job, ends, ending)

    def _carry_on(self, job: Job, ends: int, ending: Ending) -> None:
        """Plan the next incident, or else the end."""
        timeline, rates = self._timeline, self._rates
        left = ends - timeline.later(0)
        incident: Callable[[Job, int, Ending], None] | None = None
        if left > 1 and not job.components:
            if len(job.shares) > 1 and timeline.chance(rates.resize):
                incident = self._shrink
            elif timeline.chance(rates.requeue) and can_requeue(job, timeline.later(1)):
                incident = self._requeue
            elif timeline.chance(rates.suspend):
                incident = self._suspend
        time = ends - timeline.random.randrange(1, left) if incident else ends
        self._during_run(time, incident or self._finish, job, ends, ending)

    def _during_run(
        self, time: int, step: Callable[[Job, int, Ending], None], job: Job, ends: int, ending: Ending
    ) -> None:
        run = job.submit_time

        def unless_over() -> None:
            # A node's failure may have ended the run since this was planned.
            if job.holds_nodes and job.submit_time == run:
                step(job, ends, ending)

        self._timeline.at(time, unless_over)

    def _finish(self, job: Job, ends: int, ending: Ending) -> None:
        self._controller.finish(job, *ending)

    def _requeue(self, job: Job, ends: int, ending: Ending) -> None:
        self._controller.requeue(job, self._timeline.random.choice((5, REQUEUE_DELAY_SECONDS)))

    def _shrink(self, job: Job, ends: int, ending: Ending) -> None:
        self._controller.shrink(job, self._timeline.random.randrange(1, len(job.shares)))
        self._carry_on(job, ends, ending)

    def _suspend(self, job: Job, ends: int, ending: Ending) -> None:
        self._controller.set_suspended(job, True)
        resumes = self._timeline.wait(self._rates.job_seconds / 4)
        self._during_run(resumes, self._resume, job, ends + resumes - self._timeline.now, ending)

    def _resume(self, job: Job, ends: int, ending: Ending) -> None:
        self._controller.set_suspended(job, False)
        self._carry_on(job, ends, ending)
