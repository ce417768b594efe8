"""The simulated slurmctld: every change of a job's state, and the scheduling that follows it."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice

from monster.demo.hardware import Kind
from monster.demo.history import History
from monster.demo.jobs import Job, JobTable
from monster.demo.ledger import Ledger
from monster.demo.nodes import Node, Share
from monster.demo.pools import Pool
from monster.demo.rates import Rates
from monster.demo.timeline import Timeline

# First come, first served, but a job may pass this many that do not fit.
_BACKFILL_DEPTH = 10
# Nobody passes a job that has waited this many mean job lengths, or a wide one would starve.
_STARVING = 20
_THROTTLED = "JobArrayTaskLimit"


class Controller:
    def __init__(self, timeline: Timeline, rates: Rates, pools: Mapping[Kind, Pool], history: History):
        self.timeline = timeline
        self.rates = rates
        self.pools = pools
        self.history = history
        self.table = JobTable(rates.max_job_id, rates.min_job_age)
        self.on_start: Callable[[Job], None] = lambda job: None
        self.ledger = Ledger()
        self._owners: dict[Share, Job] = {}

    def jobs_on(self, node: Node) -> list[Job]:
        return [self._owners[share] for share in node.shares]

    def admit(self, job: Job) -> None:
        """Show a new record. It waits outside the queue until it is released."""
        self.table.add(job)
        self._pool(job).live_jobs += 1
        self.history.note_run(job)

    def release(self, job: Job) -> None:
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
        while passed < self._depth(pool):
            job = next(islice(pool.queue, passed, None))
            placements = pool.place(job.group)
            if placements and (starting := self._dequeue(job)):
                self.history.backfills += bool(passed)
                self._start(starting, placements)
                continue
            if not passed:
                job.reason = "Resources"
            job.forecast_start = job.forecast_start or self.timeline.wait(self.rates.job_seconds)
            passed += 1

    def finish(self, job: Job, state: str, reason: str | None = None, wait_status: int = 0) -> None:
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
        job.state, job.reason, job.shares = "PENDING", "BeginTime", []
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
        for share in job.shares:
            share.node.set_suspended(share, suspended, now)
            self.history.note_holding(job, share, now)
        self.history.note_run(job)

    def shrink(self, job: Job, nodes_kept: int) -> None:
        self._vacate(job.shares[nodes_kept:])
        del job.shares[nodes_kept:]
        job.resize_time = self.timeline.now
        self.schedule(self._pool(job))

    def _pool(self, job: Job) -> Pool:
        return self.pools[job.request.kind]

    def _depth(self, pool: Pool) -> int:
        """How many jobs at the head of the queue may start."""
        head = next(iter(pool.queue), None)
        if head and self.timeline.now - head.eligible_time > _STARVING * self.rates.job_seconds:
            return 1
        return min(len(pool.queue), _BACKFILL_DEPTH)

    def _dequeue(self, job: Job) -> Job | None:
        """The record to start: the job itself, or a task split off from it if an id is free."""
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

    def _start(self, job: Job, placements: list[list[Share]]) -> None:
        now = self.timeline.now
        for part, shares in zip(job.group, placements, strict=True):
            part.state, part.reason, part.start_time, part.shares = "RUNNING", "None", now, shares
            for share in shares:
                share.effort = part.request.effort
                share.node.take(share, now)
                self._pool(job).refile(share.node)
                self._owners[share] = job
                self.history.note_holding(part, share, now)
            self.history.note_run(part)
            self.history.starts += 1
        self.on_start(job)

    def _end_run(self, job: Job, state: str) -> None:
        self._vacate(job.shares)
        job.state, job.end_time = state, self.timeline.now
        self.ledger.note_end(job)
        self.history.note_run(job)

    def _vacate(self, shares: Iterable[Share]) -> None:
        for share in shares:
            share.node.give_back(share, self.timeline.now)
            self.pools[share.node.kind].refile(share.node)
            del self._owners[share]
            self.history.end_holding(share, self.timeline.now)
