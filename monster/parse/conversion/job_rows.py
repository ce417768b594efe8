"""Makes a run of a row of slurm.jobs, without the sentinels and forecasts that MonSter stored as facts."""

import functools

from msgspec.structs import replace

from monster.parse.clamp import INT4_MAX
from monster.records import Run
from monster.records.old_jobs import OldJob, SlurmLayout
from monster.sources.slurm.jobs import ENDING_STATES, ExitStatus
from monster.sources.slurm.sentinels import SENTINELS_16
from monster.sources.slurm.states import FINAL_JOB_STATES, job_state

ENDED_STATES = FINAL_JOB_STATES | ENDING_STATES


def run_of(row: OldJob, layout: SlurmLayout, now: int) -> Run | None:
    """Gives the run that a row describes, or None if it has no submit time. It names no nodes yet."""
    submit_time = _positive(row.submit_time)
    if submit_time is None or submit_time > now:
        return None
    state, flags = job_state(tuple(filter(None, row.job_state)) or ("UNKNOWN",))
    # Until a job has started and ended, these are Slurm's forecasts.
    start, end = _positive(row.start_time), _positive(row.end_time)
    if state not in ENDED_STATES:
        end = None
    elif end is None or end > now:
        state, end = "RUNNING", None
    # One that was cancelled while it waited has a start all the same, equal to its end.
    ran = bool(row.nodes) or end is None or (start or end) < end
    if state in ("PENDING", "REVOKED") or not ran or (start or 0) > (end or now):
        start = None
    array_job_id = _positive(row.array_job_id)
    run = Run(
        job_id=row.job_id,
        submit_time=submit_time,
        state=state,
        flags=flags if end is None else (),
        array_job_id=array_job_id,
        array_task_id=_task_id(row) if array_job_id else None,
        name=row.name or None,
        user_id=_number(row.user_id),
        user_name=row.user_name or None,
        group_id=_number(row.group_id),
        partition=row.partition or None,
        command=row.command or None,
        working_directory=row.current_working_directory or None,
        batch=row.batch_flag,
        batch_host=(row.batch_host or None) if start else None,
        exclusive=None,
        node_count=_positive(row.node_count),
        cpus=_positive(row.cpus),
        gpus=None,
        shards=None,
        requested_gpus=None,
        tasks=_positive(row.tasks),
        tasks_per_node=_positive_16(row.tasks_per_node),
        cpus_per_task=_positive_16(row.cpus_per_task),
        memory_per_node_mib=_positive(row.memory_per_node),
        memory_per_cpu_mib=_positive(row.memory_per_cpu),
        time_limit_minutes=_positive(row.time_limit),
        deadline=_positive(row.deadline),
        eligible_time=_eligible_time(row, start or end or now),
        start_time=start,
        end_time=end,
        preempt_time=_positive(row.preempt_time),
        resize_time=_positive(row.resize_time) if start else None,
        restarts=_number(row.restart_cnt),
        polled=False,
        # A requeue sets a new submit time, which MonSter did not store.
        start_estimated=bool(start and row.restart_cnt),
    )
    suspended_at = _positive(row.suspend_time)
    if state == "SUSPENDED" and start and suspended_at and start <= suspended_at <= now:
        return replace(run, suspend_time=suspended_at, seconds_before_suspend=suspended_at - start)
    if end is None:
        return run
    code, signal = _exit_status(row.exit_code, layout)
    derived, _ = _exit_status(row.derived_exit_code, layout)
    return replace(run, exit_code=code, exit_signal=signal, derived_exit_code=derived)


def priority_of(row: OldJob) -> int | None:
    return _number(row.priority)


def _number(value: int | None) -> int | None:
    """Gives None for what MonSter clamped, which is mostly Slurm's "no value" and "infinite"."""
    return value if value is not None and 0 <= value < INT4_MAX else None


def _positive(value: int | None) -> int | None:
    """Gives None for 0 too, which is what MonSter kept of a number that Slurm marked as unset or infinite."""
    return value if value is not None and 0 < value < INT4_MAX else None


def _positive_16(value: int | None) -> int | None:
    return None if value in SENTINELS_16 else _positive(value)


def _task_id(row: OldJob) -> int | None:
    """The row with the array's own id was mostly stored while it stood for many tasks, and had no index."""
    return _positive(row.array_task_id) if row.job_id == row.array_job_id else _number(row.array_task_id)


def _eligible_time(row: OldJob, latest: int) -> int | None:
    """It is as first seen: a begin time may have been changed since, and a requeue sets a new one."""
    time = _positive(row.eligible_time)
    return time if time and time <= latest and not row.restart_cnt else None


@functools.lru_cache(1024)
def _exit_status(value: int | None, layout: SlurmLayout) -> tuple[int | None, int | None]:
    """Gives the exit code and the signal. The value is wait()'s status or, from 2025, only the code."""
    if _number(value) is None:
        return None, None
    return (value, None) if layout == "2025" else ExitStatus(wait_status=value).code_and_signal()
