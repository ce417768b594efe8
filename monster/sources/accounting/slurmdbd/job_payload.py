"""Validates one record of /slurmdb/vN/jobs, and turns it into a row of accounting."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AliasChoices, AliasPath, BeforeValidator, Field

from monster.records import AccountingRow, Step
from monster.sources.accounting.columns import cells
from monster.sources.accounting.job_rows import (
    LAST_TIME,
    PLAIN_JOB,
    STATES,
    ExitAndSignal,
    JobPosition,
    JobRow,
    StepRow,
    TresList,
)
from monster.sources.accounting.runs.records import job_record, step_record
from monster.sources.accounting.runs.time_checks import check_past
from monster.sources.slurm.gres import count_tasks, tasks_in_mask
from monster.sources.slurm.states import job_state
from monster.sources.slurm.values import Id, Number, Payload, Text, Time, Words, storable

# These replace the base state, which is then PENDING, in what sacct shows.
_STATE_FLAGS = ("RESIZING", "REQUEUED", "REVOKED")
_STEP_NUMBERS = {-4: "extern", -5: "batch", -6: "interactive"}


def _at(*path: str) -> Any:
    """Declares an optional field that lies in nested objects."""
    return Field(None, validation_alias=AliasPath(*path))


class ExitCodePayload(Payload):
    status: str | list[str] = ""
    return_code: Number = None
    signal: Number = Field(
        None, validation_alias=AliasChoices(AliasPath("signal", "id"), AliasPath("signal", "signal_id"))
    )

    def code_and_signal(self, state: str | None) -> ExitAndSignal:
        if self.signal and 0 < self.signal < 256:
            return 0, self.signal
        # Up to v0.0.39, where the status is a word, every normal exit is SUCCESS.
        if self.status == "SUCCESS":
            return (0 if state == "COMPLETED" else None), None
        return (None if "PENDING" in self.status else self.return_code), None


class TresPayload(Payload):
    type: str
    name: str | None = None
    count: int | None = None


class CpuTimePayload(Payload):
    seconds: Number = None
    microseconds: Number = None

    @property
    def length(self) -> float:
        return max((self.seconds or 0) + (self.microseconds or 0) / 1e6, 0)


class TimesPayload(Payload):
    submission: Time = None
    eligible: Time = None
    start: Time = None
    end: Time = None
    elapsed: Number = None
    suspended: Number = None
    limit: Number = None
    total: CpuTimePayload | None = None
    user: CpuTimePayload | None = None
    system: CpuTimePayload | None = None

    @property
    def cpu_seconds(self) -> float:
        total = self.total.length if self.total else 0
        if not total and self.user and self.system:
            return self.user.length + self.system.length
        return total


def _step_name(value: Any) -> Any:
    """Spells a step's id as sacct does. Versions give it as an object, a number or text."""
    if isinstance(value, dict):
        component = value.get("step_het_component")
        suffix = f"+{component}" if type(component) is int and 0 <= component < 2**16 else ""
        return f"{_step_name(value.get('step_id'))}{suffix}"
    if type(value) is int:
        signed = value - 2**32 if value > 2**31 else value
        return _STEP_NUMBERS.get(signed, str(value))
    return storable(value).rpartition(".")[2] if type(value) is str else value


class StepPayload(Payload):
    step: Annotated[str, BeforeValidator(_step_name)] = Field(validation_alias=AliasPath("step", "id"))
    component: Number = _at("step", "het", "component")
    name: Text = _at("step", "name")
    state: Words
    time: TimesPayload
    exit_code: ExitCodePayload = ExitCodePayload()
    tasks: Number = _at("tasks", "count")
    energy: Number = _at("statistics", "energy", "consumed")
    # "requested" is what the tasks really used.
    peaks: list[TresPayload] | None = _at("tres", "requested", "max")
    totals: list[TresPayload] | None = _at("tres", "requested", "total")

    def record(self, latest: int) -> Step:
        state, totals = _state(self.state), _amounts(self.totals)
        row = StepRow(
            (state, None),
            start=_time(self.time.start),
            end=_time(self.time.end),
            elapsed=_measure(self.time.elapsed),
            exit=self.exit_code.code_and_signal(state),
            tasks=_measure(self.tasks),
            # Among the totals it is in milliseconds, of which sacct's text shows the whole seconds.
            cpu_seconds=self.time.cpu_seconds or totals.get("cpu", 0) // 1000,
            max_rss_mib=_amounts(self.peaks).get("mem", 0) / 2**20,
            totals=(totals.get("mem", 0) / 2**20, totals.get("gres/gpuutil"), ""),
            energy_joules=_measure(self.energy),
            name=self.name or "",
        )
        check_past(latest, 0, row.start, row.end)
        return step_record(self.step if self.component is None else f"{self.step}+{self.component}", row)


class AccountingJobPayload(Payload):
    job_id: Id
    time: TimesPayload
    state: Words = Field(validation_alias=AliasPath("state", "current"))
    reason: Text = Field(
        None, validation_alias=AliasChoices(AliasPath("state", "reason"), AliasPath("state", "previous"))
    )
    array_job_id: Id = _at("array", "job_id")
    array_task_id: Number = _at("array", "task_id")
    array_tasks: Text = _at("array", "task")
    array_max_running: Id = _at("array", "limits", "max", "running", "tasks")
    het_job_id: Id = _at("het", "job_id")
    het_job_offset: Number = _at("het", "job_offset")
    cluster: Text = None
    name: Text = None
    user: Text = None
    association_user: Text = _at("association", "user")
    account: Text = None
    partition: Text = None
    qos: Annotated[Text, BeforeValidator(lambda qos: str(qos) if type(qos) is int else qos)] = None
    # Up to v0.0.38 this holds the reservation's number by mistake.
    reservation: int | Text = _at("reservation", "name")
    wckey: Text = _at("wckey", "wckey")
    comment: Text = _at("comment", "job")
    constraints: Text = None
    container: Text = None
    licenses: Text = None
    sluid: Text = Field(None, validation_alias=AliasChoices("original_sluid", "sluid"))
    nodes: Text = None
    allocation_nodes: Number = None
    required_cpus: Number = _at("required", "CPUs")
    memory_per_cpu: Number = _at("required", "memory_per_cpu")
    memory_per_node: Number = _at("required", "memory_per_node")
    priority: Number = None
    restart_cnt: Number = None
    kill_request_user: Text = None
    exit_code: ExitCodePayload = ExitCodePayload()
    derived_exit_code: ExitCodePayload = ExitCodePayload()
    allocated: list[TresPayload] | None = _at("tres", "allocated")
    requested: list[TresPayload] | None = _at("tres", "requested")
    steps: list[StepPayload] | None = None
    submit_line: Text = None
    working_directory: Text = None

    def record(self, latest: int) -> AccountingRow:
        if not self.job_id or not _time(self.time.submission):
            raise ValueError("it has no job_id or no submission time")
        row = self._row(self.job_id)
        steps = {step.step: step for step in [each.record(latest) for each in self.steps or ()]}
        # Up to v0.0.37, which knows no containers, `start` holds the eligible time by mistake.
        if "container" not in self.model_fields_set and row.start == row.eligible != 0:
            _recover_start(row, steps.values())
        return job_record(row, tuple(steps.values()), latest)

    def _row(self, job_id: int) -> JobRow:
        state = _state(self.state)
        memory = (self.memory_per_cpu, "c") if self.memory_per_cpu else (self.memory_per_node or 0, "n")
        return JobRow(
            (state, None),
            cancelled_by_name=self.kill_request_user or "",
            job_id=job_id,
            position=self._position(),
            submit=_time(self.time.submission),
            eligible=_time(self.time.eligible),
            start=_time(self.time.start),
            end=_time(self.time.end),
            elapsed=_measure(self.time.elapsed),
            suspended=_measure(self.time.suspended),
            limit_minutes=_measure(self.time.limit) or None,
            exit=self.exit_code.code_and_signal(state),
            derived_exit=self.derived_exit_code.code_and_signal(None),
            allocated=_resources(self.allocated),
            requested=_resources(self.requested),
            nodes=_measure(self.allocation_nodes),
            requested_cpus=_measure(self.required_cpus),
            requested_memory=memory if _measure(memory[0]) else None,
            cpu_seconds=self.time.cpu_seconds,
            priority=self.priority,
            restarts=self.restart_cnt,
            node_list=self.nodes or "",
            name=self.name or "",
            user=self.user or self.association_user or "",
            account=self.account or "",
            partition=self.partition or "",
            qos=self.qos or "",
            cluster=self.cluster or "",
            reason=self.reason or "",
            reservation=self.reservation if isinstance(self.reservation, str) else "",
            wckey=self.wckey or "",
            comment=self.comment or "",
            features=self.constraints or "",
            licenses=self.licenses or "",
            command=self.submit_line or "",
            directory=self.working_directory or "",
            sluid=self.sluid or "",
        )

    def _position(self) -> JobPosition:
        if not self.array_job_id:
            if self.het_job_id:
                return JobPosition(het_job_id=self.het_job_id, het_job_offset=self.het_job_offset)
            return PLAIN_JOB
        if self.array_task_id is not None or not (tasks := self.array_tasks):
            return JobPosition(self.array_job_id, self.array_task_id)
        if tasks.startswith("0x"):
            tasks = tasks_in_mask(tasks) + (f"%{self.array_max_running}" if self.array_max_running else "")
        return JobPosition(
            self.array_job_id, None, tasks or None, count_tasks(tasks)[0], self.array_max_running
        )


def _recover_start(row: JobRow, steps: Iterable[Step]) -> None:
    """Replaces a wrong start with what the end and Elapsed say, or else with the first step's."""
    if row.end and row.elapsed is not None:
        row.start = max(row.end - row.elapsed - (row.suspended or 0), row.eligible)
    elif row.state[0] != "PENDING":
        row.start = min((step.start_time for step in steps if step.start_time), default=row.start)
        row.start_estimated = True


def _state(words: tuple[str, ...]) -> str:
    base, flags = job_state(words)
    state = next((flag for flag in _STATE_FLAGS if flag in flags), base)
    if state not in STATES:
        raise ValueError(f"{state[:40]!r} is not a job state")
    return state


def _time(time: int | None) -> int:
    return time if time and time < LAST_TIME else 0


def _measure(number: int | None) -> int | None:
    """Gives None for a sentinel."""
    return number if number is not None and 0 <= number < cells.MAX_MEASURE else None


def _amounts(amounts: list[TresPayload] | None) -> dict[str, int]:
    return {
        f"{each.type}/{each.name}" if each.name else each.type: count
        for each in amounts or ()
        if (count := _measure(each.count)) is not None
    }


def _resources(amounts: list[TresPayload] | None) -> TresList:
    """Spells resources as sacct does, so that a run is the same from either source."""
    entries = (
        f"{name}={_size(count) if name == 'mem' else count}" for name, count in _amounts(amounts).items()
    )
    return cells.resources(storable(",".join(sorted(entries))))


def _size(mib: float) -> str:
    """Spells a size as sacct does: in the largest unit of which it is a whole number of halves."""
    unit = 0
    while mib >= 1024 and mib % 512 == 0 and unit < 3:
        mib, unit = mib / 1024, unit + 1
    return (f"{mib:.2f}" if mib % 1 else f"{mib:.0f}") + "MGTP"[unit]
