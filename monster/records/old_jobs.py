"""What an old database, of MonSter or Omnia, says of jobs."""

from typing import Literal, NamedTuple

from monster.records.base import Record
from monster.records.jobs import Run

# The layouts of the schema slurm, by the last year in which MonSter made each. Omnia has that of 2023.
SlurmLayout = Literal["2023", "2024", "2025"]
# MonSter polls once a minute.
OLD_INTERVAL = 60


class OldJob(Record, frozen=True):
    """A row of slurm.jobs. Later polls updated only its nodes, state, user name, times and exit codes."""

    job_id: int
    job_state: list[str]
    nodes: list[str]
    array_job_id: int | None = None
    array_task_id: int | None = None
    name: str | None = None
    user_id: int | None = None
    user_name: str | None = None
    group_id: int | None = None
    partition: str | None = None
    command: str | None = None
    current_working_directory: str | None = None
    batch_flag: bool | None = None
    batch_host: str | None = None
    node_count: int | None = None
    cpus: int | None = None
    tasks: int | None = None
    tasks_per_node: int | None = None
    cpus_per_task: int | None = None
    memory_per_node: int | None = None
    memory_per_cpu: int | None = None
    priority: int | None = None
    time_limit: int | None = None
    deadline: int | None = None
    submit_time: int | None = None
    preempt_time: int | None = None
    suspend_time: int | None = None
    eligible_time: int | None = None
    start_time: int | None = None
    end_time: int | None = None
    resize_time: int | None = None
    restart_cnt: int | None = None
    exit_code: int | None = None
    derived_exit_code: int | None = None


class Sighting(NamedTuple):
    """Polls in a row that saw a job id running on a node, by Slurm's name for the node."""

    first: int
    last: int
    node: str
    cpus: int | None
    # False where the old collector's count is an even split, or may be another node's.
    exact: bool

    @property
    def end(self) -> int:
        """The end of an interval that just includes the last poll."""
        return self.last + 1


class SeenJob(Record, frozen=True):
    """All that one slice of an old database says of a job id."""

    job_id: int
    # What its row says, which is of the id's last run. None without a row.
    run: Run | None
    priority: int | None
    nodes: tuple[str, ...]
    # Of that run, and of others that had the id.
    sightings: tuple[Sighting, ...]
    other_sightings: tuple[Sighting, ...]
    # The periods in which polls saw the jobs, but did not see that run running.
    suspensions: tuple[tuple[int, int], ...]
