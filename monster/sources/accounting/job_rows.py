"""Holds the values of a job or a step as any source of accounting gives them, before any rule is applied."""

from typing import NamedTuple

from msgspec import Struct

from monster.records import Gpus
from monster.sources.slurm.gres import Tres, parse_tres
from monster.sources.slurm.states import FINAL_JOB_STATES

LAST_TIME = 253_402_214_400  # The last day of the year 9999, which every zone can show.
EXITED_STATES = FINAL_JOB_STATES | {"REQUEUED"}
ENDED_STATES = EXITED_STATES | {"RESIZING", "REVOKED"}
STATES = ENDED_STATES | {"PENDING", "RUNNING", "SUSPENDED"}
_NO_TRES = parse_tres(None)
NO_EXIT = (None, None)
NO_NODES = frozenset({"None assigned", "None", "(null)"})

# An exit code, and the signal that ended the job or step.
ExitAndSignal = tuple[int | None, int | None]


class JobPosition(NamedTuple):
    """Says where a job stands in an array or a heterogeneous job."""

    array_job_id: int | None = None
    array_task_id: int | None = None
    array_tasks: str | None = None
    array_task_count: int | None = None
    array_max_running: int | None = None
    het_job_id: int | None = None
    het_job_offset: int | None = None


class TresList(NamedTuple):
    """Holds a value of AllocTRES or ReqTRES. Its energy is kept apart from the text."""

    text: str | None = None
    tres: Tres = _NO_TRES
    energy_joules: int | None = None


# A job that is part of neither an array nor a heterogeneous job.
PLAIN_JOB = JobPosition()


class JobRow(Struct, gc=False):
    """Holds the values of one run of a job. A time of 0 and empty text are unknown."""

    # The state, and the uid in "CANCELLED by 1000".
    state: tuple[str, int | None]
    submit: int = 0
    eligible: int = 0
    start: int = 0
    end: int = 0
    elapsed: int | None = None
    suspended: int | None = None
    limit_minutes: int | None = None
    exit: ExitAndSignal = NO_EXIT
    allocated: TresList = TresList()
    requested: TresList = TresList()
    cpus: int | None = None
    nodes: int | None = None
    requested_cpus: int | None = None
    requested_nodes: int | None = None
    # MiB, and what for: "c" a CPU, "n" a node, or "" the job.
    requested_memory: tuple[int, str] | None = None
    cpu_seconds: float | None = None
    max_rss_mib: float | None = None
    priority: int | None = None
    node_list: str = ""
    name: str = ""
    user: str = ""
    account: str = ""
    partition: str = ""
    qos: str = ""
    cluster: str = ""
    # Few files have the next ones. They come last, so that RowParser spends no time on them.
    derived_exit: ExitAndSignal = NO_EXIT
    energy_joules: int | None = None
    restarts: int | None = None
    user_id: int | None = None
    group_id: int | None = None
    reason: str = ""
    reservation: str = ""
    wckey: str = ""
    comment: str = ""
    features: str = ""
    licenses: str = ""
    command: str = ""
    directory: str = ""
    sluid: str = ""
    gres: Gpus | None = None
    gres_per_node: Gpus | None = None
    # sacct's CPUTime, which counts the CPUs that were held, busy or not.
    held_cpu_seconds: float | None = None
    # The rest is in no one column.
    job_id: int = 0
    position: JobPosition = PLAIN_JOB
    estimated: bool = False
    start_estimated: bool = False
    size_estimated: bool = False
    cancelled_by_name: str = ""


class StepRow(Struct, gc=False):
    """Holds the values of one step, in the same way."""

    state: tuple[str, int | None]
    start: int = 0
    end: int = 0
    elapsed: int | None = None
    exit: ExitAndSignal = NO_EXIT
    tasks: int | None = None
    cpu_seconds: float | None = None
    max_rss_mib: float | None = None
    # The tasks' memory in MiB, and their GPUs' percentages, added up. Then TRESUsageInTot as text.
    totals: tuple[float | None, float | None, str] = (None, None, "")
    energy_joules: int | None = None
    name: str = ""
