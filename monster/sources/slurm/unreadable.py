"""Says which fields of monster's records are in doubt when a field of Slurm's cannot be read.

A field that is not listed here puts in doubt only the field of the same name.
"""

from collections.abc import Collection, Iterable, Mapping, Set
from typing import Any

from msgspec.structs import replace

from monster.records import SIZE_FIELDS, ReportedJob

Dependents = Mapping[str, tuple[str, ...]]

_JOB: Dependents = {
    "array_job_id": ("array_job_id", "array_task_id"),
    "array_max_tasks": ("array_max_running",),
    "batch_flag": ("batch",),
    "cpus": ("requested_cpus",),
    "current_working_directory": ("working_directory",),
    "exit_code": ("exit_code", "exit_signal"),
    "het_job_id": ("het_job_id", "het_job_offset"),
    "memory_per_cpu": ("memory_per_cpu_mib",),
    "memory_per_node": ("memory_per_node_mib",),
    "pre_sus_time": ("seconds_before_suspend",),
    "required_nodes": ("required_nodes", "state_description"),
    "restart_cnt": ("restarts",),
    "resv_name": ("reservation",),
    "state_reason": ("reason",),
    "step_id": ("sluid",),
    "time_limit": ("time_limit_minutes",),
    "tres_req_str": ("requested_tres", "requested_cpus", "requested_memory_mib"),
}
_GPU_REQUESTS = {"tres_req_str", "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task"}
_REQUEST_INPUTS = _GPU_REQUESTS | {"cpus", "node_count", "sockets_per_node", "tasks"}
_NODE_LISTS = {"job_resources", "nodes"}
_ALLOCATION_INPUTS = (
    _REQUEST_INPUTS
    | _NODE_LISTS
    | {"billable_tres", "gres_detail", "memory_per_cpu", "memory_per_node", "tres_alloc_str"}
)
_SET_BY_STARTING = {"start_time", "batch_host", "resize_time", "suspend_time", "seconds_before_suspend"}

NODE: Dependents = {
    "cpus": ("cpus", "system_cpus"),
    "effective_cpus": ("system_cpus",),
    "gres": ("gres", "gpus", "gpu_models", "gpu_counts", "shards"),
    "gres_used": ("shard_gpus",),
    "mcs_label": ("exclusive",),
    "owner": ("exclusive",),
    "real_memory": ("memory_mib",),
    "reason": ("reason", "reason_time"),
    "reason_changed_at": ("reason_time",),
    "reason_set_by_user": ("reason_user",),
    "slurmd_version": ("slurm_version",),
    "specialized_memory": ("system_memory_mib",),
    "version": ("slurm_version",),
}
_DEFAULT_MEMORY = ("default_memory_per_cpu_mib", "default_memory_per_node_mib")
_SHARING = ("exclusive", "max_jobs_per_cpu")
_MAX_MEMORY = ("max_memory_per_cpu_mib", "max_memory_per_node_mib")
PARTITION: Dependents = {
    "accounts.allowed": ("allowed_accounts",),
    "accounts.deny": ("denied_accounts",),
    "default_memory_per_cpu": _DEFAULT_MEMORY,
    "default_memory_per_node": _DEFAULT_MEMORY,
    "default_time_limit": ("default_time_minutes",),
    "defaults.memory_per_cpu": _DEFAULT_MEMORY,
    "defaults.partition_memory_per_cpu": _DEFAULT_MEMORY,
    "defaults.partition_memory_per_node": _DEFAULT_MEMORY,
    "defaults.time": ("default_time_minutes",),
    "grace_time": ("grace_seconds",),
    "max_time_limit": ("max_time_minutes",),
    "maximums.cpus_per_node": ("max_cpus_per_node",),
    "maximums.memory_per_cpu": _MAX_MEMORY,
    "maximums.nodes": ("max_nodes",),
    "maximums.partition_memory_per_cpu": _MAX_MEMORY,
    "maximums.partition_memory_per_node": _MAX_MEMORY,
    "maximums.shares": _SHARING,
    "maximums.time": ("max_time_minutes",),
    "minimums.nodes": ("min_nodes",),
    "partition.exclusive": _SHARING,
    "partition.oversubscribe": _SHARING,
    "partition.state": ("state",),
    "priority.job_factor": ("priority_job_factor",),
    "priority.tier": ("priority_tier",),
    "qos.allowed": ("allowed_qos",),
    "qos.deny": ("denied_qos",),
    "tres.billing_weights": ("billing_weights",),
}
RESERVATION: Dependents = {
    "core_count": ("node_cores",),
    "core_spec_cnt": ("node_cores",),
    "core_specializations": ("node_cores",),
    "end_time": ("reserved_until",),
    "node_list": ("nodes", "node_cores"),
    "start_time": ("reserved_from",),
}


def fields_in_doubt(dependents: Dependents, unreadable: Iterable[str]) -> frozenset[str]:
    """Gives the fields of a record that are made from the unreadable ones, which may be dotted paths."""
    doubts: set[str] = set()
    for path in unreadable:
        doubts.update(dependents.get(path) or path.split(".")[:1])
        for inner, fields in dependents.items():
            if inner.startswith(f"{path}."):
                doubts.update(fields)
    return frozenset(doubts)


def job_with_doubts(job: ReportedJob, unreadable: Set[str], *, pending_array: bool) -> ReportedJob:
    """Notes the run's fields that are in doubt, and makes unknown those that would pass for 0 or false."""
    run = job.run
    unknown = _false_defaults(job, unreadable)
    doubts = {*fields_in_doubt(_JOB, unreadable), *unknown} - {"start_time"}
    started = bool(job.grants) or run.state in ("RUNNING", "SUSPENDED")
    if unreadable & _REQUEST_INPUTS:
        doubts.add("requested_gpus")
    if unreadable & (_ALLOCATION_INPUTS if started else _REQUEST_INPUTS):
        doubts |= SIZE_FIELDS
    if started and "start_time" in unreadable:
        doubts.add("start_time")
    if run.end_time is not None and not started and unreadable & _NODE_LISTS:
        # Only its nodes tell a job that has run from one that was cancelled while pending.
        doubts |= _SET_BY_STARTING | SIZE_FIELDS
    if run.state == "REVOKED" and "start_time" in unreadable:
        doubts.add("end_time")
    if pending_array and "array_task_string" in unreadable:
        doubts |= {"array_tasks", "array_task_count", "array_max_running"}
        unknown["estimated"] = True
    return replace(job, run=replace(run, **unknown), in_doubt=frozenset(doubts))


def _false_defaults(job: ReportedJob, unreadable: Collection[str]) -> dict[str, Any]:
    """Gives None for each thing that the job seems to lack only because a field is unreadable."""
    run = job.run
    names = []
    if "restart_cnt" in unreadable:
        names.append("restarts")
    if "nice" in unreadable:
        names.append("nice")
    if not run.exclusive and ("shared" in unreadable or "job_resources" in unreadable):
        names.append("exclusive")
    if not run.requested_gpus and not _GPU_REQUESTS.isdisjoint(unreadable):
        names.append("requested_gpus")
        if run.start_time is None and not run.shards:
            names += ["gpus", "shards"]
    return dict.fromkeys(names)
