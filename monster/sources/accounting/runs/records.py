"""Makes the record of a run or a step from its row of accounting."""

from msgspec.structs import replace

from monster.records import AccountingRow, Run, Step
from monster.sources.accounting.columns.cells import total_cpu
from monster.sources.accounting.job_rows import (
    ENDED_STATES,
    EXITED_STATES,
    LAST_TIME,
    NO_EXIT,
    NO_NODES,
    PLAIN_JOB,
    JobRow,
    StepRow,
)
from monster.sources.accounting.runs.canceller import identify_canceller
from monster.sources.accounting.runs.sizes import RunSize, run_sizes
from monster.sources.accounting.runs.times import RunTimes, has_started, run_times
from monster.sources.slurm.job_labels import plain_wckey


def step_record(step: str, row: StepRow) -> Step:
    """Makes the record of a step. Slurm writes 0 for what it did not measure, so that becomes unknown."""
    state, peak_mib = row.state[0], row.max_rss_mib
    code, signal = row.exit if state in EXITED_STATES else NO_EXIT
    total_mib, gpu_percent, totals_text = row.totals
    end, cpu_seconds = row.end, row.cpu_seconds
    if not end and row.start and row.elapsed is not None:
        end = min(row.start + row.elapsed, LAST_TIME)
    if not cpu_seconds and totals_text:
        # Some releases give a step's CPU time only among its totals.
        cpu_seconds = total_cpu(totals_text)
    if not total_mib and peak_mib and row.tasks:
        total_mib = peak_mib * row.tasks
    return Step(
        step,
        name=row.name or None,
        state=state,
        start_time=row.start or None,
        end_time=end if end and state in ENDED_STATES else None,
        exit_code=code,
        exit_signal=signal,
        tasks=row.tasks,
        cpu_seconds=cpu_seconds or None,
        max_rss_mib=peak_mib or None,
        total_rss_mib=total_mib or None,
        energy_joules=row.energy_joules or None,
        gpu_percent=gpu_percent,
    )


def job_record(row: JobRow, steps: tuple[Step, ...], latest: int) -> AccountingRow:
    """Makes the record of a run. Raises ValueError for times that conflict, or that are after `latest`."""
    started = has_started(row, has_steps=bool(steps))
    times = run_times(row, latest, started=started)
    request, held = run_sizes(row, times.elapsed, started=started)

    run = _described_run(row)
    if row.position is not PLAIN_JOB:
        # The fields of a position have the names of the run's.
        run = replace(run, **row.position._asdict())
    run = _with_request(run, row, request)
    run = _with_allocation(run, row, held, started=started)
    run = _with_outcome(run, row, times, started=started)

    state, cancelled_by = row.state
    cancelled_by_name = None
    if state == "CANCELLED":
        cancelled_by, cancelled_by_name = identify_canceller(
            cancelled_by, row.cancelled_by_name or None, run.user_id, run.user_name
        )
    return AccountingRow(
        run,
        steps,
        cluster=row.cluster or None,
        priority=row.priority,
        elapsed_seconds=times.elapsed if started else None,
        suspended_seconds=row.suspended if started else None,
        cancelled_by=cancelled_by,
        cancelled_by_name=cancelled_by_name,
        # `sacct -X` prints a TotalCPU of 0, and so does a job that still runs.
        cpu_seconds=row.cpu_seconds or None,
        max_rss_mib=row.max_rss_mib or None,
        energy_joules=row.energy_joules or row.allocated.energy_joules or None,
    )


def _described_run(row: JobRow) -> Run:
    """Makes a run that says which job it is, and whose. The other steps add the rest.

    Each step passes few keywords, since Python makes a call with more than about 14 much more slowly.
    """
    return Run(
        row.job_id,
        row.submit,
        row.state[0],
        name=row.name or None,
        user_id=row.user_id,
        user_name=row.user or None,
        group_id=row.group_id,
        account=row.account or None,
        partition=row.partition or None,
        qos=row.qos or None,
        reservation=row.reservation or None,
        features=row.features or None,
        licenses=row.licenses or None,
        command=row.command or None,
        working_directory=row.directory or None,
    )


def _with_request(run: Run, row: JobRow, request: RunSize) -> Run:
    memory_mib, per = row.requested_memory or (0, "")
    return replace(
        run,
        requested_cpus=request.cpus,
        requested_memory_mib=request.memory_mib,
        requested_gpus=sum(request.gpus.counts) if request.gpus else None,
        requested_tres=row.requested.text,
        memory_per_node_mib=memory_mib if memory_mib and per == "n" else None,
        memory_per_cpu_mib=memory_mib if memory_mib and per == "c" else None,
        time_limit_minutes=row.limit_minutes,
        wckey=plain_wckey(row.wckey),
        comment=row.comment or None,
        exclusive=None,
    )


def _with_allocation(run: Run, row: JobRow, held: RunSize, *, started: bool) -> Run:
    gpus = held.gpus
    has_nodes = started and row.node_list and row.node_list not in NO_NODES
    return replace(
        run,
        node_list=row.node_list if has_nodes else None,
        node_count=held.nodes,
        cpus=held.cpus,
        memory_mib=held.memory_mib,
        gpus=sum(gpus.counts) if gpus else None,
        gpu_models=gpus.models if gpus else (),
        gpu_counts=gpus.counts if gpus else (),
        shards=gpus.shards if gpus else None,
        billing=(row.allocated if started else row.requested).tres.billing,
        allocated_tres=row.allocated.text if started else None,
        size_estimated=held.estimated,
    )


def _with_outcome(run: Run, row: JobRow, times: RunTimes, *, started: bool) -> Run:
    exited = run.state in EXITED_STATES
    code, signal = row.exit if exited else NO_EXIT
    tasks_are_cut = run.array_tasks is not None and run.array_tasks.endswith("...")
    return replace(
        run,
        # Once a job starts, this is only why it last waited.
        reason=None if started or row.reason in ("", "None") else row.reason,
        eligible_time=row.eligible or None,
        start_time=times.start or None,
        end_time=times.end or None,
        restarts=row.restarts,
        exit_code=code,
        exit_signal=signal,
        derived_exit_code=row.derived_exit[0] if exited else None,
        estimated=times.estimated or tasks_are_cut,
        start_estimated=started and row.start_estimated,
        sluid=row.sluid or None,
        polled=False,
    )
