"""Reads one record of /jobs."""

import math
from collections import Counter
from collections.abc import Set
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import AliasPath, BeforeValidator, Field

from monster.records import Gpus, Grant, ReportedJob, Run
from monster.sources.slurm import reasons
from monster.sources.slurm.gres import Tres, billing_units, count_tasks, counted_gpus, gpus_in, parse_tres
from monster.sources.slurm.job_labels import plain_dependency, plain_wckey
from monster.sources.slurm.job_resources import JobResources
from monster.sources.slurm.states import FINAL_JOB_STATES, job_state
from monster.sources.slurm.unreadable import job_with_doubts
from monster.sources.slurm.values import (
    INT8_MAX,
    Count,
    Count16,
    Fraction,
    Id,
    NonzeroCount,
    Number,
    Payload,
    Text,
    Time,
    Words,
    with_any_key,
)

# Slurm forecasts a year for a job without a time limit.
_UNLIMITED_MINUTES = 365 * 24 * 60
# The values of `shared` that keep other jobs off the nodes.
_EXCLUSIVE = frozenset({"none", "user", "mcs", "topo"})
ENDING_STATES = frozenset({"COMPLETING", "STAGE_OUT", "REVOKED"})


class ExitStatus(Payload):
    """How a job exited. `wait_status` is the raw form of v0.0.39 and older."""

    return_code: Count = None
    signal: Count16 = Field(None, validation_alias=AliasPath("signal", "id"))
    wait_status: Count = None

    def code_and_signal(self) -> tuple[int | None, int | None]:
        if self.wait_status is None:
            return (0 if self.signal else self.return_code), self.signal or None
        signal = self.wait_status & 0x7F
        code = self.wait_status >> 8 & 0xFF
        return (0, signal) if signal else (code, None)


def _exit_status(value: Any) -> Any:
    return value if isinstance(value, dict) and "number" not in value else {"wait_status": value}


AnyExitStatus = Annotated[
    ExitStatus | None, BeforeValidator(_exit_status), with_any_key("return_code", "number")
]


def _signed_nice(value: Any) -> Any:
    """Up to v0.0.39, a negative value is written as if it had no sign."""
    return value - 2**32 if type(value) is int and 2**31 <= value < 2**32 else value


# Unlike other numbers, it may really be -1 or -2.
Nice = Annotated[int | None, BeforeValidator(_signed_nice)]


class StepId(Payload):
    sluid: Text = None


class JobPriority(Payload):
    """The priority, which is read apart because it changes for many jobs in every poll."""

    priority: Number = None


class JobPayload(Payload):
    job_id: Id
    submit_time: Time
    job_state: Words
    state_reason: Text = None
    state_description: Text = None
    cluster: Text = None
    array_job_id: Id = None
    array_task_id: Number = None
    array_task_string: Text = None
    array_max_tasks: NonzeroCount = None
    het_job_id: Id = None
    het_job_offset: Count = None
    step_id: StepId | None = None
    name: Text = None
    user_id: Number = None
    user_name: Text = None
    group_id: Number = None
    account: Text = None
    partition: Text = None
    qos: Text = None
    resv_name: Text = None
    wckey: Text = None
    comment: Text = None
    dependency: Text = None
    nice: Nice = None
    features: Text = None
    licenses: Text = None
    command: Text = None
    current_working_directory: Text = None
    batch_flag: bool | None = None
    batch_host: Text = None
    shared: Words = ()
    nodes: Text = None
    required_nodes: Text = None
    node_count: Count = None
    cpus: Count = None
    tasks: Count = None
    tasks_per_node: Count16 = None
    cpus_per_task: Count16 = None
    memory_per_node: Count = None
    memory_per_cpu: Count = None
    billable_tres: Fraction = None
    tres_req_str: Text = None
    tres_alloc_str: Text = None
    tres_per_job: Text = None
    tres_per_node: Text = None
    tres_per_socket: Text = None
    tres_per_task: Text = None
    sockets_per_node: Count16 = None
    gres_detail: list[Text] | None = None
    job_resources: Annotated[JobResources | None, with_any_key("nodes", "allocated_nodes")] = None
    time_limit: Count = None
    deadline: Time = None
    eligible_time: Time = None
    start_time: Time = None
    end_time: Time = None
    preempt_time: Time = None
    resize_time: Time = None
    suspend_time: Time = None
    pre_sus_time: Number = None
    restart_cnt: Count = None
    exit_code: AnyExitStatus = None
    derived_exit_code: AnyExitStatus = None

    def record(self, unreadable: Set[str] = frozenset()) -> ReportedJob:
        """Makes monster's record of the job. The `unreadable` fields of the payload were made null."""
        state, flags = job_state(self.job_state)
        requeuing = self._may_be_requeuing(state, flags, unreadable)
        if requeuing and state != "COMPLETING":
            state = "REQUEUED"
        run = self._as_requested(state, flags)
        grants = () if requeuing or state in ("PENDING", "REVOKED") else self._grants()
        # A pending job's times are forecasts, and one cancelled while pending has start = end.
        started = state in ("RUNNING", "SUSPENDED") or bool(grants)
        if self.start_time is None and "start_time" not in unreadable:
            started, grants = False, ()
        if started:
            run = self._with_allocation(run, grants)
        if requeuing:
            run = replace(run, estimated=True)
        elif state in FINAL_JOB_STATES or state in ENDING_STATES:
            run = self._with_ending(run)
        elif started:
            # Slurm leaves the last pending reason on a running job.
            run = replace(run, reason=None, state_description=None)
        job = ReportedJob(run, grants, sum(gpus_in(self.tres_per_node).counts) or None)
        if not unreadable:
            return job
        pending_array = not started and self.array_job_id is not None and self.array_task_id is None
        return job_with_doubts(job, unreadable, pending_array=pending_array)

    def _as_requested(self, state: str, flags: tuple[str, ...]) -> Run:
        """Gives the run as it is until it starts: whose it is, and what it asks for."""
        if self.job_id is None or self.submit_time is None:
            raise ValueError("it has no job_id or no submit_time")
        requested = parse_tres(self.tres_req_str)
        requested_cpus = requested.cpus or self.cpus
        gpus = self._gpus(requested, requested.nodes or self.node_count)
        task_count, cut_short = None, False
        if self.array_task_string:
            task_count, cut_short = count_tasks(self.array_task_string)
        whole_nodes = self.job_resources is not None and self.job_resources.whole
        return Run(
            job_id=self.job_id,
            submit_time=self.submit_time,
            state=state,
            flags=flags,
            reason=reasons.reason(self.state_reason, self.state_description, flags),
            state_description=reasons.steady_description(self.state_description, self.required_nodes),
            array_job_id=self.array_job_id,
            array_task_id=self.array_task_id if self.array_job_id else None,
            array_tasks=self.array_task_string,
            array_task_count=task_count,
            array_max_running=self.array_max_tasks or self._throttle(),
            het_job_id=self.het_job_id,
            het_job_offset=self.het_job_offset if self.het_job_id else None,
            sluid=self.step_id.sluid if self.step_id else None,
            name=self.name,
            user_id=self.user_id,
            user_name=self.user_name,
            group_id=self.group_id,
            account=self.account,
            partition=self.partition,
            qos=self.qos,
            reservation=self.resv_name,
            wckey=plain_wckey(self.wckey),
            comment=self.comment,
            dependency=plain_dependency(self.dependency),
            required_nodes=self.required_nodes,
            nice=self._nice(),
            features=self.features,
            licenses=self.licenses,
            command=self.command,
            working_directory=self.current_working_directory,
            batch=self.batch_flag,
            exclusive=whole_nodes or not _EXCLUSIVE.isdisjoint(self.shared),
            node_count=self.node_count,
            cpus=self.cpus or requested_cpus,
            memory_mib=requested.memory_mib,
            gpus=sum(gpus.counts),
            gpu_models=gpus.models,
            gpu_counts=gpus.counts,
            shards=gpus.shards,
            requested_cpus=requested_cpus,
            requested_memory_mib=requested.memory_mib,
            requested_gpus=sum(gpus.counts),
            requested_tres=self.tres_req_str,
            tasks=self.tasks,
            tasks_per_node=self.tasks_per_node or None,
            cpus_per_task=self.cpus_per_task,
            memory_per_node_mib=self.memory_per_node,
            memory_per_cpu_mib=self.memory_per_cpu,
            time_limit_minutes=self.time_limit,
            deadline=self.deadline,
            eligible_time=self.eligible_time,
            preempt_time=self.preempt_time,
            restarts=self.restart_cnt or 0,
            estimated=cut_short,
        )

    def _with_allocation(self, run: Run, grants: tuple[Grant, ...]) -> Run:
        """Adds when the run started, and puts what it was given in the place of what it asked for."""
        allocated = parse_tres(self.tres_alloc_str)
        node_count = len(grants) or allocated.nodes or self.node_count
        gpus = _detailed_gpus(grants) or self._gpus(allocated, node_count, parse_tres(self.tres_req_str))
        # `nodes` shrinks while a job completes, and this list does not.
        whole_list = self.job_resources.node_list if self.job_resources else None
        return replace(
            run,
            batch_host=self.batch_host,
            node_list=whole_list or self.nodes,
            node_count=node_count,
            cpus=allocated.cpus or _total([grant.cpus for grant in grants]) or self.cpus,
            memory_mib=_total([grant.memory_mib for grant in grants]) or allocated.memory_mib,
            gpus=sum(gpus.counts),
            gpu_models=gpus.models,
            gpu_counts=gpus.counts,
            shards=gpus.shards,
            billing=billing_units(allocated, self.billable_tres),
            allocated_tres=self.tres_alloc_str,
            start_time=self.start_time,
            resize_time=self.resize_time,
            suspend_time=self.suspend_time,
            seconds_before_suspend=self.pre_sus_time or 0,
        )

    def _with_ending(self, run: Run) -> Run:
        """Adds when the run ended, and its exit status."""
        end_time, guessed = self._end(run.state)
        run = replace(run, end_time=end_time, estimated=run.estimated or guessed)
        if run.state == "REVOKED":
            return run
        code, signal = self.exit_code.code_and_signal() if self.exit_code else (None, None)
        derived, _ = self.derived_exit_code.code_and_signal() if self.derived_exit_code else (None, None)
        return replace(run, exit_code=code, exit_signal=signal, derived_exit_code=derived)

    def _end(self, state: str) -> tuple[int | None, bool]:
        """When a finished job ended, and whether that is a guess."""
        if state == "REVOKED" and (self.end_time is None or self.end_time != self.start_time):
            # Both become the time at which another cluster starts it. Until then they are old forecasts.
            return self.submit_time, True
        return self.end_time or self.start_time or self.submit_time, self.end_time is None

    def _may_be_requeuing(self, state: str, flags: tuple[str, ...], unreadable: Set[str]) -> bool:
        """Whether the job may be in the epilog of a requeue, with its old submit time and forecasts."""
        if state == "PENDING":
            return "COMPLETING" in flags
        if state != "COMPLETING" or not (self.restart_cnt or "restart_cnt" in unreadable):
            return False
        # Up to v0.0.39 only this tells: the forecast is as long as the time limit.
        length = (self.end_time or math.inf) - (self.start_time or 0)
        return "time_limit" in unreadable or length >= 60 * (self.time_limit or _UNLIMITED_MINUTES)

    def _grants(self) -> tuple[Grant, ...]:
        allocated = parse_tres(self.tres_alloc_str)
        details = [gpus_in(detail) for detail in self.gres_detail or ()]
        resources = self.job_resources or JobResources()
        return resources.grants(self.nodes, allocated.nodes or self.node_count, details)

    def _gpus(self, tres: Tres, node_count: int | None, fallback: Tres | None = None) -> Gpus:
        """Gives the job's GPUs. A site that does not account for them has them only in the request."""
        if tres.gpus.counts or tres.gpus.shards:
            return tres.gpus
        nodes = node_count or 1
        for request, times in (
            (self.tres_per_job, 1),
            (self.tres_per_node, nodes),
            (self.tres_per_task, self.tasks or nodes),
            (self.tres_per_socket, nodes * (self.sockets_per_node or 1)),
        ):
            if (each := gpus_in(request)).counts or each.shards:
                return Gpus(
                    each.models, tuple(count * times for count in each.counts), (), each.shards * times
                )
        return (fallback or tres).gpus

    def _nice(self) -> int | None:
        """Up to v0.0.38, null stands for 0."""
        return (self.nice or 0) if "nice" in self.model_fields_set else None

    def _throttle(self) -> int | None:
        """Gives how many of an array's tasks may run at once, which follows a % in its task list."""
        limit = (self.array_task_string or "").partition("%")[2]
        return int(limit) if limit.isdecimal() else None


def _total(parts: list[int | None]) -> int | None:
    """Adds the parts up, unless one is unknown."""
    return None if None in parts else min(sum(filter(None, parts)), INT8_MAX)


def _detailed_gpus(grants: tuple[Grant, ...]) -> Gpus | None:
    details = [grant.gpus for grant in grants if grant.gpus is not None]
    if not details:
        return None
    by_model: Counter[str] = Counter()
    for detail in details:
        by_model.update(dict(zip(detail.models, detail.counts, strict=True)))
    return counted_gpus(by_model, sum(detail.shards for detail in details))
