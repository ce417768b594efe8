"""When the simulated users submit, hold and withdraw their jobs."""

import math
from functools import partial

from monster.demo.controller import Controller
from monster.demo.job_requests import RequestGenerator
from monster.demo.jobs import Array, Job
from monster.demo.pools import Pool
from monster.demo.rates import DAY, HOUR

# At this many live jobs per node, about two in three of them run.
_USUAL_JOBS_PER_NODE = 4.5
# Users lose interest as a pool's jobs near this multiple of the usual number, which bounds the queue.
_MOST_FULLNESS = 1.4
# How much faster than a pool can finish jobs they would submit to an empty one.
_EXCESS_DEMAND = 1.6


def busyness(time: int, rhythm: float) -> float:
    """Gives a factor of about 1 that peaks on weekday afternoons in UTC, and is lowest on weekend nights."""
    daily = math.cos((time % DAY - 14 * HOUR) / DAY * math.tau)
    weekend = (time // DAY + 3) % 7 >= 5  # the epoch began on a Thursday
    return math.exp(rhythm * (daily - (1.7 if weekend else -0.5)))


class Workload:
    def __init__(self, controller: Controller, jobs: int) -> None:
        self._controller = controller
        self._timeline = controller.timeline
        self._rates = controller.rates
        self._jobs = jobs
        pools = controller.pools.values()
        weights = {pool: len(pool.nodes) * pool.kind.popularity for pool in pools}
        self._usual_jobs = {pool: jobs * weight / sum(weights.values()) for pool, weight in weights.items()}
        nodes = sum(len(pool.nodes) for pool in pools)
        size = self._rates.load * _USUAL_JOBS_PER_NODE * nodes / max(jobs, 1)
        self._requests = RequestGenerator(self._timeline, self._rates, size)
        self._latest: Job | None = None

    def begin(self) -> None:
        """Fills the cluster up to the opening, and keeps submitting from then on."""
        if not self._jobs:
            return
        timeline = self._timeline
        origin, span = timeline.now, timeline.opening - timeline.now
        for step in range(self._jobs):
            timeline.run(origin + span * step // self._jobs)
            pool = min(self._usual_jobs, key=self._fullness)
            if self._fullness(pool) <= step / self._jobs:
                self._submit(pool)
        for pool in self._usual_jobs:
            timeline.repeat(partial(self._attempts_per_second, pool), partial(self._submit_unless_full, pool))

    def _fullness(self, pool: Pool) -> float:
        return pool.live_jobs / self._wanted_jobs(pool)

    def _wanted_jobs(self, pool: Pool) -> float:
        months = max(self._timeline.now - self._timeline.opening, 0) / (30 * DAY)
        growth = self._rates.gpu_growth if pool.kind.gpus else self._rates.growth
        return self._usual_jobs[pool] * (1 + growth * months)

    def _attempts_per_second(self, pool: Pool) -> float:
        pace = self._wanted_jobs(pool) / self._rates.job_seconds
        return _EXCESS_DEMAND * pace * busyness(self._timeline.now, self._rates.rhythm)

    def _submit_unless_full(self, pool: Pool) -> None:
        if self._timeline.chance(1 - self._fullness(pool) / _MOST_FULLNESS):
            self._submit(pool)

    def _submit(self, pool: Pool) -> None:
        timeline, rates, table = self._timeline, self._rates, self._controller.table
        is_array = timeline.chance(rates.array)
        requests = [self._requests.request(pool, one_node=is_array)]
        if not is_array and len(pool.nodes) > len(requests[0].needs) and timeline.chance(rates.heterogeneous):
            requests.append(self._requests.component(requests[0]))
        ids = table.next_ids(len(requests))
        if not ids:
            return
        submitted = table.submitted_at(timeline.now)
        submitted.update(ids)

        parts = tuple(
            Job(job_id, request, timeline.now) for job_id, request in zip(ids, requests, strict=True)
        )
        job = parts[0]
        if is_array:
            throttle = timeline.random.choice((0, 0, 2, 5))
            job.array = Array(job.job_id, self._requests.tasks(), throttle, submitted)
        for part in parts:
            part.components = parts if len(parts) > 1 else ()
            self._controller.admit(part)

        if not job.components and timeline.chance(rates.deferred):
            self._defer(job)
        else:
            self._controller.release(job)
        if timeline.chance(rates.cancel_pending):
            timeline.at(timeline.random_time(rates.job_seconds / 8), self._withdraw, job)
        self._latest = job

    def _defer(self, job: Job) -> None:
        """Makes a job wait for another job, for a start time or for its user's release."""
        awaited = self._latest
        if awaited and not awaited.end_time and not awaited.array and self._timeline.chance(0.5):
            job.reason, job.awaited_id = "Dependency", awaited.job_id
            awaited.dependents += (job,)
            return
        released = self._timeline.random_time(self._rates.job_seconds / 2)
        if self._timeline.chance(0.5):
            job.reason, job.eligible_time, job.forecast_start = "BeginTime", released, released
        else:
            job.reason = "JobHeldUser"
        self._timeline.at(released, self._controller.release, job)

    def _withdraw(self, job: Job) -> None:
        if job.state == "PENDING":
            self._controller.finish(job, "CANCELLED")
