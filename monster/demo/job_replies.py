"""A job as slurmrestd describes it."""

from collections.abc import Iterator
from signal import Signals, strsignal

from monster.demo import notation
from monster.demo.cluster import Cluster
from monster.demo.dialects import Dialect, Record
from monster.demo.job_resources import job_resources
from monster.demo.jobs import Job
from monster.demo.rates import MINUTE

_DEFAULT_FLAGS = ["USING_DEFAULT_ACCOUNT", "USING_DEFAULT_QOS", "USING_DEFAULT_WCKEY"]
_STARTED_FLAGS = ["ACCRUE_COUNT_CLEARED", "JOB_WAS_RUNNING", *_DEFAULT_FLAGS]
_WAITING_FLAGS = [*_DEFAULT_FLAGS, "BACKFILL_ATTEMPTED", "SCHEDULING_ATTEMPTED"]


def job_record(job: Job, cluster: Cluster, dialect: Dialect) -> Record:
    request, user, array, number = job.request, job.request.user, job.array, dialect.number
    priority = job.priority(cluster.now, cluster.rates.priority_churn)
    start, end = _start_and_end(job, cluster.now)
    home = f"/home/{user.name}"
    output = f"{home}/slurm-{job.job_id}.out"
    gres = notation.requested_gres(request.needs[0])
    values = {
        "job_id": job.job_id,
        "name": request.name,
        "cluster": cluster.name,
        "partition": job.partition,
        "account": user.account,
        "association_id": user.uid - 990,
        "user_id": user.uid,
        "user_name": user.name,
        "group_id": user.uid,
        "group_name": user.name,
        "mail_user": user.name,
        "command": f"{home}/{request.name}.sh",
        "current_working_directory": home,
        "standard_output": output,
        "standard_error": output,
        "job_state": job.state if dialect.old else [job.state],
        "state_reason": job.reason,
        "state_description": _description(job),
        "exit_code": job.wait_status if dialect.old else _exit_code(job.wait_status, dialect),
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
        "tres_per_node": gres and f"gres{':' if dialect.old else '/'}{gres}",
        "tres_req_str": _requested_tres(job),
        **(_given(job, dialect) if job.shares else _not_given(job, dialect)),
    }
    if not dialect.old:
        values["flags"] = _STARTED_FLAGS if job.shares else _WAITING_FLAGS
    if request.exclusive:
        values |= {
            "shared": "none" if dialect.old else ["none"],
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
    record = dialect.record("job", values)
    if dialect.old and not job.shares:
        del record["job_resources"]
    return record


def state_records(job: Job, dialect: Dialect) -> Iterator[Record]:
    """The job's entries in /jobs/state: one, or one for each task that it stands for."""
    # v0.0.40 names a task by its array's id, later versions by its own.
    job_id = job.array.job_id if job.array and dialect.version == 40 else job.job_id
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
    """Slurm puts its forecasts in the same fields as the facts."""
    if job.end_time:
        return job.start_time or job.end_time, job.end_time
    limit = job.request.limit_minutes * MINUTE
    if job.state == "RUNNING" and job.suspend_time:
        return job.start_time, job.suspend_time + limit - job.pre_sus_time
    start = job.start_time or (job.forecast_start and max(job.forecast_start, now))
    return start, start and start + limit


def _exit_code(wait_status: int, dialect: Dialect) -> Record:
    code, signal = divmod(wait_status, 256)
    return {
        "status": ["SIGNALED" if signal else "ERROR" if code else "SUCCESS"],
        "return_code": dialect.number(None if signal else code),
        "signal": {
            "id": dialect.number(signal or None),
            "name": Signals(signal).name.removeprefix("SIG") if signal else "",
        },
    }


def _requested_tres(job: Job) -> str:
    request, need, nodes = job.request, job.request.needs[0], len(job.request.needs)
    cpus = sum(request.cpus)
    memory_mib = cpus * request.memory_per_cpu if request.memory_per_cpu else nodes * need.memory_mib
    gpus = [need.model] * need.gpus * nodes
    return notation.tres(cpus, memory_mib, nodes=nodes, gpus=gpus, shards=need.shards * nodes)


def _not_given(job: Job, dialect: Dialect) -> Record:
    return {
        "cpus": dialect.number(sum(job.request.cpus)),
        "node_count": dialect.number(len(job.request.needs)),
        "job_resources": {} if dialect.version == 40 else None,
    }


def _given(job: Job, dialect: Dialect) -> Record:
    """What the job holds or held. A finished job keeps all of it but the GRES detail."""
    shares, need = job.shares, job.request.needs[0]
    cpus = sum(share.cpus for share in shares)
    nodes = notation.host_list([share.node for share in shares])
    has_gres = job.holds_nodes and (need.gpus or need.shards)
    return {
        "nodes": nodes,
        "batch_host": shares[0].node.name,
        "cpus": dialect.number(cpus),
        "node_count": dialect.number(len(shares)),
        "billable_tres": dialect.number(float(cpus)),
        "tres_alloc_str": notation.held_tres(shares, cpus, nodes=len(shares)),
        "gres_detail": [notation.gres_detail(share, need) for share in shares] if has_gres else [],
        "job_resources": job_resources(job, nodes, dialect),
    }
