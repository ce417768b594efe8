"""The simulated slurmctld: every change of a job's state, and the scheduling that follows it."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice

from monster.demo.accounting import Accounting
from monster.demo.hardware import NodeKind
from monster.demo.history import History
from monster.demo.jobs import Job, JobTable
from monster.demo.nodes import Allocation, Node
from monster.demo.pools import Pool
from monster.demo.power import usage_factors
from monster.demo.rates import Rates
from monster.demo.timeline import Timeline

# First come, first served, but a job may pass this many that do not fit.
_BACKFILL_DEPTH = 10
# Nobody passes a job that has waited this many mean job lengths, or a wide one would starve.
_STARVING_JOB_LENGTHS = 20
_THROTTLED = "JobArrayTaskLimit"


class Controller:
    def __init__(self, timeline: Timeline, rates: Rates, pools: Mapping[NodeKind, Pool], history: History):
        self.timeline = timeline
        self.rates = rates
        self.pools = pools
        self.history = history
        self.table = JobTable(rates.max_job_id, rates.min_job_age)
        self.on_start: Callable[[Job], None] = lambda job: None
        self.accounting = Accounting()
        self._owners: dict[Allocation, Job] = {}

    def jobs_on(self, node: Node) -> list[Job]:
        return [self._owners[allocation] for allocation in node.allocations]

    def admit(self, job: Job) -> None:
        """Adds a new record to the table. It waits outside the queue until it is released."""
        self.table.add(job)
        self._pool(job).live_jobs += 1
        self.history.note_run(job)

    def release(self, job: Job) -> None:
        """Makes a pending job eligible, and puts it in its pool's queue."""
        if job.state != "PENDING":
            return
        for part in job.group:
            part.reason, part.awaited_id = "Priority", 0
            part.eligible_time = self.timeline.now
        pool = self._pool(job)
        pool.queue[job] = None
        if len(pool.queue) <= _BACKFILL_DEPTH:
            self.schedule(pool, passed=len(pool.queue) - 1)

    def schedule(self, pool: Pool, passed: int = 0) -> None:
        """Starts the jobs near the head of the queue that fit, after skipping the first `passed`."""
        while passed < self._depth(pool):
            job = next(islice(pool.queue, passed, None))
            placements = pool.place(job.group)
            if placements and (starting := self._dequeue(job)):
                if passed:
                    self.history.backfills += 1
                self._start(starting, placements)
                continue
            if not passed:
                job.reason = "Resources"
            job.forecast_start = job.forecast_start or self.timeline.random_time(self.rates.job_seconds)
            passed += 1

    def finish(self, job: Job, state: str, reason: str | None = None, wait_status: int = 0) -> None:
        """Ends a job for good, and starts whatever waited for it or for its nodes."""
        pool = self._pool(job)
        pool.queue.pop(job, None)
        for part in job.group:
            part.reason, part.wait_status = reason or part.reason, wait_status
            self._end_run(part, state)
            pool.live_jobs -= 1
            self.timeline.at(self.timeline.later(self.table.min_job_age), self.table.purge, part)
        if job.array and job.array_task_id is not None:
            job.array.active -= 1
            self._unthrottle(self.table.records[job.array.job_id])
        self.schedule(pool)
        for dependent in job.dependents:
            self.release(dependent)
        job.dependents = ()

    def requeue(self, job: Job, delay_seconds: int, reason: str = "None") -> None:
        now, job.reason = self.timeline.now, reason
        self._end_run(job, "REQUEUED")
        job.state, job.reason, job.allocations = "PENDING", "BeginTime", []
        job.start_time = job.end_time = job.resize_time = job.suspend_time = job.pre_sus_time = 0
        job.submit_time = now
        job.eligible_time = job.forecast_start = now + delay_seconds
        job.restart_cnt += 1
        self.table.submitted_at(now).add(job.job_id)
        self.history.note_run(job)
        self.timeline.at(job.eligible_time, self.release, job)
        self.schedule(self._pool(job))

    def set_suspended(self, job: Job, suspended: bool) -> None:
        now = self.timeline.now
        if suspended:
            job.pre_sus_time += now - (job.suspend_time or job.start_time)
        # Slurm stamps resuming with the same field.
        job.suspend_time = now
        job.state = "SUSPENDED" if suspended else "RUNNING"
        for allocation in job.allocations:
            allocation.node.set_suspended(allocation, suspended, now)
            self.history.note_holding(job, allocation, now)
        self.history.note_run(job)

    def shrink(self, job: Job, nodes_kept: int) -> None:
        self._vacate(job.allocations[nodes_kept:])
        del job.allocations[nodes_kept:]
        job.resize_time = self.timeline.now
        self.schedule(self._pool(job))

    def _pool(self, job: Job) -> Pool:
        return self.pools[job.request.kind]

    def _depth(self, pool: Pool) -> int:
        """Says how many jobs at the head of the queue may start."""
        head = next(iter(pool.queue), None)
        if head and self.timeline.now - head.eligible_time > _STARVING_JOB_LENGTHS * self.rates.job_seconds:
            return 1
        return min(len(pool.queue), _BACKFILL_DEPTH)

    def _dequeue(self, job: Job) -> Job | None:
        """Gives the record to start: the job itself, or a task split off from it if an id is free."""
        queue, array = self._pool(job).queue, job.array
        if array is None or not job.waiting_tasks:
            del queue[job]
            return job
        task = job
        if len(array.waiting) > 1:
            ids = self.table.next_ids(spent=array.spent_ids)
            if not ids:
                return None
            array.spent_ids.update(ids)
            task = Job(ids[0], job.request, job.submit_time, job.eligible_time, array=array)
            self.admit(task)
        task.array_task_id, array.waiting = array.waiting[0], array.waiting[1:]
        array.active += 1
        if task is job:
            del queue[job]
        elif array.active == array.throttle:
            del queue[job]
            job.reason, job.eligible_time, job.forecast_start = _THROTTLED, 0, 0
        return task

    def _unthrottle(self, placeholder: Job) -> None:
        if placeholder.waiting_tasks and placeholder.reason == _THROTTLED:
            placeholder.reason, placeholder.eligible_time = "Priority", self.timeline.now
            queue = self._pool(placeholder).queue
            queue[placeholder] = None
            queue.move_to_end(placeholder, last=False)

    def _start(self, job: Job, placements: list[list[Allocation]]) -> None:
        now = self.timeline.now
        for part, allocations in zip(job.group, placements, strict=True):
            part.state, part.reason, part.start_time, part.allocations = "RUNNING", "None", now, allocations
            for allocation in allocations:
                allocation.effort = part.request.effort
                if allocation.gpus or allocation.shards:
                    allocation.gpu_effort = allocation.effort * usage_factors(part.job_id)[1]
                allocation.node.take(allocation, now)
                self._pool(job).update_availability(allocation.node)
                self._owners[allocation] = job
                self.history.note_holding(part, allocation, now)
            self.history.note_run(part)
            self.history.starts += 1
        self.on_start(job)

    def _end_run(self, job: Job, state: str) -> None:
        self._vacate(job.allocations)
        job.state, job.end_time = state, self.timeline.now
        self.accounting.note_end(job)
        self.history.note_run(job)

    def _vacate(self, allocations: Iterable[Allocation]) -> None:
        for allocation in allocations:
            allocation.node.give_back(allocation, self.timeline.now)
            self.pools[allocation.node.kind].update_availability(allocation.node)
            del self._owners[allocation]
            self.history.end_holding(allocation, self.timeline.now)
