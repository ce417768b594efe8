"""The simulated slurmdbd: what each account has used, and a row for each run that ends."""

from collections import Counter
from collections.abc import Callable

from monster.demo import notation, policy
from monster.demo.jobs import Job
from monster.demo.power import usage_factors
from monster.demo.rates import DAY
from monster.records import AccountingRow, Run, Step

# Slurm's PriorityDecayHalfLife.
_HALF_LIFE = 7 * DAY


class Accounting:
    """Adds up each account's decayed usage. `on_row`, if it is set, gets the row of each run that ends."""

    def __init__(self) -> None:
        self.cpu_seconds: dict[str, float] = {}
        self.on_row: Callable[[AccountingRow], None] | None = None
        self._decayed_at = 0

    def note_end(self, job: Job) -> None:
        if job.start_time:
            kept = 0.5 ** ((job.end_time - self._decayed_at) / _HALF_LIFE)
            used = {account: seconds * kept for account, seconds in self.cpu_seconds.items()}
            account, cpus = job.request.user.account, sum(allocation.cpus for allocation in job.allocations)
            used[account] = used.get(account, 0) + cpus * _elapsed(job)
            self.cpu_seconds, self._decayed_at = used, job.end_time
        if self.on_row:
            self.on_row(_row(job))


def _elapsed(job: Job) -> int:
    """Gives the seconds that a run lasted, without those for which it was suspended."""
    if not job.start_time:
        return 0
    return job.pre_sus_time + job.end_time - (job.suspend_time or job.start_time)


def _row(job: Job) -> AccountingRow:
    run, elapsed = _run(job), _elapsed(job)
    return AccountingRow(
        run,
        steps=(_step(job, run, elapsed),) if job.start_time else (),
        priority=job.request.priority,
        elapsed_seconds=elapsed,
        suspended_seconds=job.end_time - job.start_time - elapsed if job.start_time else 0,
        cancelled_by=job.request.user.uid if job.state == "CANCELLED" else None,
    )


def _run(job: Job) -> Run:
    request, allocations, needs = job.request, job.allocations, job.request.needs
    models = Counter(allocation.node.kind.gpus[gpu] for allocation in allocations for gpu in allocation.gpus)
    cpus = sum(allocation.cpus for allocation in allocations) or sum(request.cpus)
    memory_mib, gpus = sum(need.memory_mib for need in needs), sum(need.gpus for need in needs)
    code, signal = divmod(job.wait_status, 256)
    return Run(
        job.job_id,
        job.submit_time,
        job.accounted_state,
        array_job_id=job.array.job_id if job.array else None,
        array_task_id=job.array_task_id,
        het_job_id=job.components[0].job_id if job.components else None,
        het_job_offset=job.components.index(job) if job.components else None,
        name=request.name,
        user_id=request.user.uid,
        user_name=request.user.name,
        account=request.user.account,
        partition=job.partition,
        qos=policy.qos_of(request),
        wckey=policy.wckey_of(request),
        comment=policy.comment_of(request),
        node_list=notation.host_list([allocation.node for allocation in allocations]) or None,
        node_count=len(allocations or needs),
        cpus=cpus,
        memory_mib=sum(allocation.memory_mib for allocation in allocations) or memory_mib,
        gpus=models.total() if allocations else gpus,
        gpu_models=tuple(models),
        gpu_counts=tuple(models.values()),
        shards=sum(allocation.shards for allocation in allocations),
        billing=float(cpus) if allocations else None,
        requested_cpus=sum(request.cpus),
        requested_memory_mib=memory_mib,
        requested_gpus=gpus,
        time_limit_minutes=request.limit_minutes,
        eligible_time=job.eligible_time or None,
        start_time=job.start_time or None,
        end_time=job.end_time,
        restarts=job.restart_cnt,
        exit_code=code,
        exit_signal=signal or None,
        polled=False,
    )


def _step(job: Job, run: Run, elapsed: int) -> Step:
    """Makes up the one step of a run, with what it really used."""
    effort, nodes = job.request.effort, len(job.allocations)
    memory_factor, gpu_factor = usage_factors(job.job_id)
    # Each user has a habit of asking for too much memory.
    habit = 0.25 + job.request.user.uid * 7 % 10 / 14
    filled = 1 if job.state == "OUT_OF_MEMORY" else habit * effort * memory_factor
    busy_cpus, peak_mib = (run.cpus or 0) * effort, (run.memory_mib or 0) * filled
    busy_gpus = (run.gpus or 0) * effort * gpu_factor
    watts = sum(allocation.watts for allocation in job.allocations)
    return Step(
        "batch" if nodes == 1 else "0",
        name="batch" if nodes == 1 else run.name,
        state=job.state if job.state in ("COMPLETED", "FAILED", "OUT_OF_MEMORY") else "CANCELLED",
        start_time=run.start_time,
        end_time=run.end_time,
        exit_code=run.exit_code,
        exit_signal=run.exit_signal,
        tasks=nodes,
        cpu_seconds=round(busy_cpus * elapsed, 3),
        max_rss_mib=round(peak_mib / nodes, 1),
        total_rss_mib=round(peak_mib, 1),
        energy_joules=round(watts * elapsed),
        gpu_percent=round(100 * busy_gpus) if run.gpus else None,
    )
