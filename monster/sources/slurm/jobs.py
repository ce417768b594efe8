"""One record of /jobs."""

import math
from collections import Counter
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import AliasPath, BeforeValidator, Field

from monster.records import Gpus, Grant, ReportedJob, Run
from monster.sources.slurm import reasons
from monster.sources.slurm.gres import Tres, billing_units, count_tasks, counted_gpus, gpus_in, parse_tres
from monster.sources.slurm.job_resources import JobResources
from monster.sources.slurm.states import FINAL_JOB_STATES, job_state
from monster.sources.slurm.values import (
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
)

_GPU_REQUESTS = {"tres_req_str", "tres_per_job", "tres_per_node", "tres_per_socket", "tres_per_task"}
_EXCLUSIVE = frozenset({"none", "user", "mcs", "topo"})
_ENDING = frozenset({"COMPLETING", "STAGE_OUT", "REVOKED"})


class ExitStatus(Payload):
    """`wait_status` is the raw form of v0.0.39 and older."""

    return_code: Count = None
    signal: Count16 = Field(None, validation_alias=AliasPath("signal", "id"))
    wait_status: Count = None

    def code_and_signal(self) -> tuple[int | None, int | None]:
        if self.wait_status is None:
            return (0 if self.signal else self.return_code), self.signal or None
        signal = self.wait_status & 0x7F
        return (0, signal) if signal else (self.wait_status >> 8 & 0xFF, None)


def _exit_status(value: Any) -> Any:
    return value if isinstance(value, dict) and "number" not in value else {"wait_status": value}


Exit = Annotated[ExitStatus | None, BeforeValidator(_exit_status)]


class JobPriority(Payload):
    """Apart from the rest, because it changes for many jobs in every poll."""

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
    sluid: Text = Field(None, validation_alias=AliasPath("step_id", "sluid"))
    name: Text = None
    user_id: Number = None
    user_name: Text = None
    group_id: Number = None
    account: Text = None
    partition: Text = None
    qos: Text = None
    resv_name: Text = None
    wckey: Text = None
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
    job_resources: JobResources | None = None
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
    exit_code: Exit = None
    derived_exit_code: Exit = None

    def record(self) -> ReportedJob:
        if self.job_id is None or self.submit_time is None:
            raise ValueError("it has no job_id or no submit_time")
        state, flags = job_state(self.job_state)
        if requeuing := self._may_be_requeuing(state, flags):
            state = state if state == "COMPLETING" else "REQUEUED"
        ended = not requeuing and (state in FINAL_JOB_STATES or state in _ENDING)
        requested, allocated = parse_tres(self.tres_req_str), parse_tres(self.tres_alloc_str)
        placed = not requeuing and state not in ("PENDING", "REVOKED")
        grants = self._grants(allocated) if placed else ()
        # A pending job's times are forecasts, and one cancelled while pending has start = end.
        started = state in ("RUNNING", "SUSPENDED") or bool(grants)
        if started and self.start_time is None:
            started, grants = False, ()
        requested_cpus = requested.cpus or self.cpus
        requested_gpus = self._gpus(requested, requested.nodes or self.node_count)
        if started:
            node_count = len(grants) or allocated.nodes or self.node_count
            cpus = allocated.cpus or _total([grant.cpus for grant in grants]) or self.cpus
            memory = _total([grant.memory_mib for grant in grants]) or allocated.memory_mib
            gpus = _detailed_gpus(grants) or self._gpus(allocated, node_count, fallback=requested)
        else:
            node_count, cpus = self.node_count, self.cpus or requested_cpus
            memory, gpus = requested.memory_mib, requested_gpus
        task_count, cut_short = (
            count_tasks(self.array_task_string) if self.array_task_string else (None, False)
        )
        exited = ended and state != "REVOKED"
        code, signal = self.exit_code.code_and_signal() if exited and self.exit_code else (None, None)
        derived = self.derived_exit_code.code_and_signal()[0] if exited and self.derived_exit_code else None
        end_time, end_estimated = self._end(state) if ended else (None, False)
        # Slurm leaves the last pending reason on a running job.
        reason, description = (None, None) if started and not ended else self._reason(flags)
        run = Run(
            job_id=self.job_id,
            submit_time=self.submit_time,
            state=state,
            flags=flags,
            reason=reason,
            array_job_id=self.array_job_id,
            array_task_id=self.array_task_id if self.array_job_id else None,
            array_tasks=self.array_task_string,
            array_task_count=task_count,
            array_max_running=self.array_max_tasks or self._throttle(),
            het_job_id=self.het_job_id,
            het_job_offset=self.het_job_offset if self.het_job_id else None,
            sluid=self.sluid,
            name=self.name,
            user_id=self.user_id,
            user_name=self.user_name,
            group_id=self.group_id,
            account=self.account,
            partition=self.partition,
            qos=self.qos,
            reservation=self.resv_name,
            wckey=self.wckey,
            features=self.features,
            licenses=self.licenses,
            command=self.command,
            working_directory=self.current_working_directory,
            batch=self.batch_flag,
            batch_host=self.batch_host if started else None,
            exclusive=not _EXCLUSIVE.isdisjoint(self.shared)
            or bool(self.job_resources and self.job_resources.whole),
            # `nodes` shrinks while a job completes.
            node_list=((self.job_resources and self.job_resources.node_list) or self.nodes)
            if started
            else None,
            node_count=node_count,
            cpus=cpus,
            memory_mib=memory,
            gpus=sum(gpus.counts),
            gpu_models=gpus.models,
            gpu_counts=gpus.counts,
            shards=gpus.shards,
            billing=billing_units(allocated, self.billable_tres) if started else None,
            requested_cpus=requested_cpus,
            requested_memory_mib=requested.memory_mib,
            requested_gpus=sum(requested_gpus.counts),
            requested_tres=self.tres_req_str,
            allocated_tres=self.tres_alloc_str if started else None,
            tasks=self.tasks,
            tasks_per_node=self.tasks_per_node or None,
            cpus_per_task=self.cpus_per_task,
            memory_per_node_mib=self.memory_per_node,
            memory_per_cpu_mib=self.memory_per_cpu,
            time_limit_minutes=self.time_limit,
            deadline=self.deadline,
            eligible_time=self.eligible_time,
            start_time=self.start_time if started else None,
            end_time=end_time,
            preempt_time=self.preempt_time,
            resize_time=self.resize_time if started else None,
            suspend_time=self.suspend_time if started else None,
            seconds_before_suspend=(self.pre_sus_time or 0) if started else 0,
            restarts=self.restart_cnt or 0,
            exit_code=code,
            exit_signal=signal,
            derived_exit_code=derived,
            estimated=cut_short or requeuing or end_estimated,
            state_description=description,
        )
        return ReportedJob(run, grants, sum(gpus_in(self.tres_per_node).counts) or None)

    def _end(self, state: str) -> tuple[int | None, bool]:
        """When a finished job ended, and whether that is a guess."""
        if state == "REVOKED" and (self.end_time is None or self.end_time != self.start_time):
            # Both become the time at which another cluster starts it. Until then they are old forecasts.
            return self.submit_time, True
        return self.end_time or self.start_time or self.submit_time, self.end_time is None

    def _reason(self, flags: tuple[str, ...]) -> tuple[str | None, str | None]:
        return (
            reasons.reason(self.state_reason, self.state_description, flags),
            reasons.steady_description(self.state_description, self.required_nodes),
        )

    def _may_be_requeuing(self, state: str, flags: tuple[str, ...]) -> bool:
        """Until its epilog is over, a requeued job has its old submit time, and forecasts for the rest."""
        if state == "PENDING":
            return "COMPLETING" in flags
        # Up to v0.0.39 only this tells: the forecast is as long as the time limit.
        length = (self.end_time or math.inf) - (self.start_time or 0)
        return (
            state == "COMPLETING" and bool(self.restart_cnt) and length >= 60 * (self.time_limit or 525_600)
        )

    def _grants(self, allocated: Tres) -> tuple[Grant, ...]:
        details = [gpus_in(detail) for detail in self.gres_detail or ()]
        resources = self.job_resources or JobResources()
        return resources.grants(self.nodes, allocated.nodes or self.node_count, details)

    def _gpus(self, tres: Tres, node_count: int | None, fallback: Tres | None = None) -> Gpus:
        """A site that does not account for GPUs has them in no TRES string, only in the request."""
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

    def _throttle(self) -> int | None:
        limit = (self.array_task_string or "").partition("%")[2]
        return int(limit) if limit.isdecimal() else None


def with_unknown_fields(job: ReportedJob, unreadable: set[str]) -> ReportedJob:
    """Takes back what a job was thought to lack only because these fields of its record are unreadable."""
    run = job.run
    unknown: dict[str, Any] = {}
    if "restart_cnt" in unreadable:
        unknown["restarts"] = None
    if not run.exclusive and unreadable & {"shared", "job_resources"}:
        unknown["exclusive"] = None
    if not run.requested_gpus and unreadable & _GPU_REQUESTS:
        unknown["requested_gpus"] = None
        if run.start_time is None and not run.shards:
            unknown["gpus"] = unknown["shards"] = None
    if "array_task_string" in unreadable:
        unknown["estimated"] = True
    return replace(job, run=replace(run, **unknown))


def _total(parts: list[int | None]) -> int | None:
    return None if None in parts else min(sum(filter(None, parts)), 2**63 - 1)


def _detailed_gpus(grants: tuple[Grant, ...]) -> Gpus | None:
    details = [grant.gpus for grant in grants if grant.gpus is not None]
    if not details:
        return None
    by_model: Counter[str] = Counter()
    for detail in details:
        by_model.update(dict(zip(detail.models, detail.counts, strict=True)))
    return counted_gpus(by_model, sum(detail.shards for detail in details))
