"""A job as slurmrestd describes it."""

from collections.abc import Iterator
from signal import Signals, strsignal

from monster.demo import notation, policy
from monster.demo.api_versions import ApiVersion, Record
from monster.demo.cluster import Cluster
from monster.demo.job_resources import job_resources
from monster.demo.jobs import Job
from monster.demo.rates import MINUTE

_DEFAULT_FLAGS = ["USING_DEFAULT_ACCOUNT", "USING_DEFAULT_QOS", "USING_DEFAULT_WCKEY"]
_STARTED_FLAGS = ["ACCRUE_COUNT_CLEARED", "JOB_WAS_RUNNING", *_DEFAULT_FLAGS]
_WAITING_FLAGS = [*_DEFAULT_FLAGS, "BACKFILL_ATTEMPTED", "SCHEDULING_ATTEMPTED"]


def job_record(job: Job, cluster: Cluster, api: ApiVersion) -> Record:
    request, user, array, number = job.request, job.request.user, job.array, api.number
    priority = job.priority(cluster.now, cluster.rates.priority_churn)
    start, end = _start_and_end(job, cluster.now)
    home = f"/home/{user.name}"
    output = f"{home}/slurm-{job.job_id}.out"
    gres = notation.requested_gres(request.needs[0])
    gres_prefix = "gres:" if api.is_v38 else "gres/"
    values = {
        "job_id": job.job_id,
        "name": request.name,
        "cluster": cluster.name,
        "partition": job.partition,
        "account": user.account,
        "qos": policy.qos_of(request),
        "wckey": policy.wckey_of(request) or "",
        "comment": policy.comment_of(request) or "",
        "association_id": user.uid - 990,  # any number that differs between users
        "user_id": user.uid,
        "user_name": user.name,
        "group_id": user.uid,
        "group_name": user.name,
        "mail_user": user.name,
        "command": f"{home}/{request.name}.sh",
        "current_working_directory": home,
        "standard_output": output,
        "standard_error": output,
        "job_state": job.state if api.is_v38 else [job.state],
        "state_reason": job.reason,
        "state_description": _description(job),
        "exit_code": job.wait_status if api.is_v38 else _exit_code(job.wait_status, api),
        "restart_cnt": job.restart_cnt,
        "dependency": f"afterany:{job.awaited_id}(unfulfilled)" if job.awaited_id else "",
        "hold": not priority,
        "priority": number(priority),
        "submit_time": number(job.submit_time),
        "eligible_time": number(job.eligible_time),
        "accrue_time": number(job.eligible_time if job.eligible_time <= cluster.now else 0),
        "last_sched_evaluation": number(job.start_time or job.end_time or cluster.now),
        "start_time": number(start),
        "end_time": number(end),
        "resize_time": number(job.resize_time),
        "suspend_time": number(job.suspend_time),
        "pre_sus_time": number(job.pre_sus_time),
        "time_limit": number(request.limit_minutes),
        "array_task_id": number(job.array_task_id),
        "tasks": number(sum(request.cpus)),
        "memory_per_cpu": number(request.memory_per_cpu),
        "memory_per_node": number(request.memory_per_node),
        "tres_per_node": gres_prefix + gres if gres else "",
        "tres_req_str": _requested_tres(job),
        **(_allocated_fields(job, api) if job.allocations else _unallocated_fields(job, api)),
    }
    if not api.is_v38:
        values["flags"] = _STARTED_FLAGS if job.allocations else _WAITING_FLAGS
    if request.exclusive:
        values |= {
            "shared": "none" if api.is_v38 else ["none"],
            "exclusive": ["true"],
            "oversubscribe": False,
        }
    if len(request.partitions) > 1:
        values["priority_by_partition"] = [{"partition": p, "priority": priority} for p in request.partitions]
    if array:
        values["array_job_id"] = number(array.job_id)
        values["array_max_tasks"] = number(array.throttle)
        values["array_task_string"] = notation.task_string(job.waiting_tasks, array.throttle)
    if job.components:
        values["het_job_id"] = number(job.components[0].job_id)
        values["het_job_id_set"] = notation.index_list(part.job_id for part in job.components)
        values["het_job_offset"] = number(job.components.index(job))
    record = api.record("job", values)
    if api.is_v38 and not job.allocations:
        del record["job_resources"]
    return record


def state_records(job: Job, api: ApiVersion) -> Iterator[Record]:
    """Gives the job's entries in /jobs/state: one, or one for each task that it stands for."""
    # v0.0.40 names a task by its array's id, later versions by its own.
    job_id = job.array.job_id if job.array and api.version == 40 else job.job_id
    if job.waiting_tasks:
        suffixes = [f"_{task}" for task in job.waiting_tasks]
    elif job.array:
        # A placeholder that was cancelled has no task id.
        suffixes = ["_*" if job.array_task_id is None else f"_{job.array_task_id}"]
    else:
        suffixes = [f"+{job.components.index(job)}" if job.components else ""]
    return ({"job_id": f"{job_id}{suffix}", "state": [job.state]} for suffix in suffixes)


def _description(job: Job) -> str:
    if job.reason == "RaisedSignal":
        return f"RaisedSignal:{job.wait_status}({strsignal(job.wait_status)})"
    return ""


def _start_and_end(job: Job, now: int) -> tuple[int, int]:
    """Gives start_time and end_time, in which Slurm puts its forecasts as well as the facts."""
    if job.end_time:
        return job.start_time or job.end_time, job.end_time
    limit = job.request.limit_minutes * MINUTE
    if job.state == "RUNNING" and job.suspend_time:
        return job.start_time, job.suspend_time + limit - job.pre_sus_time
    if job.start_time:
        return job.start_time, job.start_time + limit
    if job.forecast_start:
        start = max(job.forecast_start, now)
        return start, start + limit
    return 0, 0


def _exit_code(wait_status: int, api: ApiVersion) -> Record:
    code, signal = divmod(wait_status, 256)
    status = "SUCCESS"
    if signal:
        status = "SIGNALED"
    elif code:
        status = "ERROR"
    return {
        "status": [status],
        "return_code": api.number(None if signal else code),
        "signal": {
            "id": api.number(signal or None),
            "name": Signals(signal).name.removeprefix("SIG") if signal else "",
        },
    }


def _requested_tres(job: Job) -> str:
    request, need, nodes = job.request, job.request.needs[0], len(job.request.needs)
    cpus = sum(request.cpus)
    memory_mib = cpus * request.memory_per_cpu if request.memory_per_cpu else nodes * need.memory_mib
    gpus = [need.model] * need.gpus * nodes
    return notation.tres(cpus, memory_mib, nodes=nodes, gpus=gpus, shards=need.shards * nodes)


def _unallocated_fields(job: Job, api: ApiVersion) -> Record:
    return {
        "cpus": api.number(sum(job.request.cpus)),
        "node_count": api.number(len(job.request.needs)),
        "job_resources": {} if api.version == 40 else None,
    }


def _allocated_fields(job: Job, api: ApiVersion) -> Record:
    """Describes what the job holds or held. A finished job keeps all of it but the GRES detail."""
    allocations, need = job.allocations, job.request.needs[0]
    cpus = sum(allocation.cpus for allocation in allocations)
    nodes = notation.host_list([allocation.node for allocation in allocations])
    has_gres = job.holds_nodes and (need.gpus or need.shards)
    return {
        "nodes": nodes,
        "batch_host": allocations[0].node.name,
        "cpus": api.number(cpus),
        "node_count": api.number(len(allocations)),
        "billable_tres": api.number(float(cpus)),
        "tres_alloc_str": notation.held_tres(allocations, cpus, nodes=len(allocations)),
        "gres_detail": [notation.gres_detail(allocation, need) for allocation in allocations]
        if has_gres
        else [],
        "job_resources": job_resources(job, nodes, api),
    }
