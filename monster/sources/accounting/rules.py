"""The rules that make a record of a row of accounting, whatever its source."""

from monster.records import Accounted, Run, Step
from monster.sources.accounting.cells import total_cpu
from monster.sources.accounting.plausible import check_elapsed, check_past
from monster.sources.accounting.rows import ENDED, EXITED, LAST_TIME, NO_EXIT, NO_NODES, JobRow, StepRow
from monster.sources.accounting.sizes import sizes


def step_record(step: str, row: StepRow) -> Step:
    state, start, peak = row.state[0], row.start, row.max_rss_mib
    code, signal = row.exit if state in EXITED else NO_EXIT
    total, gpu_percent, totals = row.totals
    end = row.end or (start and row.elapsed is not None and min(start + row.elapsed, LAST_TIME))
    # Slurm writes 0 for what it did not measure.
    return Step(
        step,
        row.name or None,
        state,
        start or None,
        end if end and state in ENDED else None,
        code,
        signal,
        row.tasks,
        # Some releases give a step's CPU time only among its totals.
        row.cpu_seconds or (total_cpu(totals) if totals else None),
        peak or None,
        total or (peak * row.tasks if peak and row.tasks else None),
        row.energy_joules or None,
        gpu_percent,
    )


def job_record(row: JobRow, steps: tuple[Step, ...], latest: int) -> Accounted:
    """Raises ValueError for times that contradict each other, or that are after `latest`."""
    state, cancelled_by = row.state
    started = state not in ("PENDING", "REVOKED") and bool(row.elapsed or steps or _was_placed(row))
    start, end, elapsed, estimated = _times(row, started=started)
    check_past(latest, row.submit, start, end or (start and start + (elapsed or 0)))
    asked, held = sizes(row, elapsed, started=started)
    gpus = held.gpus
    size, per = row.requested_memory or (0, "")
    code, signal = row.exit if state in EXITED else NO_EXIT
    array_job_id, task_id, tasks, task_count, max_running, het_job_id, het_job_offset = row.place
    run = Run(
        row.job_id,
        row.submit,
        state,
        (),
        # Once a job starts, this is only why it last waited.
        None if started or row.reason == "None" else row.reason or None,
        array_job_id,
        task_id,
        tasks,
        task_count,
        max_running,
        het_job_id,
        het_job_offset,
        sluid=row.sluid or None,
        name=row.name or None,
        user_id=row.user_id,
        user_name=row.user or None,
        group_id=row.group_id,
        account=row.account or None,
        partition=row.partition or None,
        qos=row.qos or None,
        reservation=row.reservation or None,
        wckey=row.wckey or None,
        features=row.features or None,
        licenses=row.licenses or None,
        command=row.command or None,
        working_directory=row.directory or None,
        node_list=row.node_list or None if started and row.node_list not in NO_NODES else None,
        node_count=held.nodes,
        cpus=held.cpus,
        memory_mib=held.memory_mib,
        gpus=sum(gpus.counts) if gpus else None,
        gpu_models=gpus.models if gpus else (),
        gpu_counts=gpus.counts if gpus else (),
        shards=gpus.shards if gpus else None,
        exclusive=None,
        billing=(row.allocated if started else row.requested).tres.billing,
        requested_cpus=asked.cpus,
        requested_memory_mib=asked.memory_mib,
        requested_gpus=sum(asked.gpus.counts) if asked.gpus else None,
        requested_tres=row.requested.text,
        allocated_tres=row.allocated.text if started else None,
        memory_per_node_mib=size or None if per == "n" else None,
        memory_per_cpu_mib=size or None if per == "c" else None,
        time_limit_minutes=row.limit_minutes,
        eligible_time=row.eligible or None,
        start_time=start or None,
        end_time=end or None,
        restarts=row.restarts,
        exit_code=code,
        exit_signal=signal,
        derived_exit_code=row.derived_exit[0] if state in EXITED else None,
        estimated=estimated or (tasks is not None and tasks.endswith("...")),
        polled=False,
        start_estimated=started and row.start_estimated,
        size_estimated=held.estimated,
    )
    return Accounted(
        run,
        steps,
        row.cluster or None,
        row.priority,
        elapsed if started else None,
        row.suspended if started else None,
        cancelled_by,
        # `sacct -X` prints a TotalCPU of 0, and so does a job that still runs.
        row.cpu_seconds or None,
        row.max_rss_mib or None,
        row.energy_joules or row.allocated.energy_joules or None,
        _canceller(row) if state == "CANCELLED" else None,
    )


def _canceller(row: JobRow) -> str | None:
    """slurmdb gives a name. Text gives a uid, which names only root and, with a UID column, the owner."""
    uid = row.state[1]
    if row.cancelled_by_name or uid is None:
        return row.cancelled_by_name or None
    if uid == 0:
        return "root"
    return row.user if row.user and uid == row.user_id else None


def _times(row: JobRow, *, started: bool) -> tuple[int, int, int | None, bool]:
    """Start, end, elapsed seconds, and whether any is a guess."""
    state, start, end, elapsed, estimated = row.state[0], row.start, row.end, row.elapsed, row.estimated
    paused = row.suspended or 0
    if started and state in ENDED and elapsed is not None and 0 < start <= end:
        check_elapsed(end - start, elapsed, row.suspended)
    if state not in ENDED:
        # slurmdb gives the present as the end of an unfinished job.
        end = 0
    elif not end and (start or row.submit):
        estimated = estimated or not start or elapsed is None
        end = min((start or row.submit) + (elapsed or 0) + paused, LAST_TIME)
    elif not start and elapsed and end:
        start = max(end - elapsed - paused, 1)
    if 0 < start < row.submit:
        # After a resize, Slurm 22.05 counts the new row from the first row's start.
        start, elapsed = row.submit, elapsed and max(elapsed - (row.submit - start), 0)
    if not started:
        start = 0
    elif end and end < start:
        # The clock was set back while the job ran.
        end, estimated = min(start + (elapsed or 0), LAST_TIME), True
    elif elapsed is None and start and end:
        elapsed = max(end - start - paused, 0)
    return start, end, elapsed, estimated


def _was_placed(row: JobRow) -> bool:
    """For a job with no elapsed time. One cancelled while pending has a start too, equal to its end."""
    if row.node_list:
        return row.node_list not in NO_NODES and bool(row.start)
    if row.allocated.text:
        return bool(row.start)
    if row.state[0] in ("CANCELLED", "DEADLINE"):
        return row.elapsed is None and 0 < row.start < row.end
    return bool(row.start) or row.state[0] in ("RUNNING", "COMPLETED")
