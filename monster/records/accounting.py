"""Defines the records of what slurmdbd and sacct say of a run."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from monster.records.base import Int4, Record
from monster.records.jobs import Allocation, Run
from monster.records.polls import Poll


class Step(Record, frozen=True):
    """One step of a run, as accounting measured it. `step` is `batch`, `extern`, `0`, `0+1`..."""

    step: str
    name: str | None = None
    state: str | None = None
    start_time: int | None = None
    end_time: int | None = None
    exit_code: Int4 | None = None
    exit_signal: Int4 | None = None
    tasks: Int4 | None = None
    cpu_seconds: float | None = None
    # The largest task's peak, and the tasks' peaks added up.
    max_rss_mib: float | None = None
    total_rss_mib: float | None = None
    energy_joules: int | None = None
    # Summed over its GPUs, so 400 is four busy ones.
    gpu_percent: float | None = None


class AccountingRow(Record, frozen=True):
    """One row of accounting. A resize makes several of one run, all but the last in state RESIZING."""

    run: Run
    steps: tuple[Step, ...] = ()
    cluster: str | None = None
    priority: int | None = None
    elapsed_seconds: int | None = None
    suspended_seconds: int | None = None
    cancelled_by: int | None = None
    # The row's own totals, which count where there are no steps to add up.
    cpu_seconds: float | None = None
    max_rss_mib: float | None = None
    energy_joules: int | None = None
    # slurmdb gives this name, where sacct's text gives the uid in `cancelled_by`.
    cancelled_by_name: str | None = None


class UnreadablePeriod(NamedTuple):
    """A period for which slurmdbd gave records that could not be read."""

    since: int
    until: int
    # The jobs to ask for again. Empty stands for all that ended in the period.
    job_ids: tuple[int, ...]


class AccountingPoll(Poll, frozen=True, kw_only=True):
    """One poll of slurmdbd, with the rows that it gave."""

    rows: tuple[AccountingRow, ...] = ()
    # The start and end of the period of which slurmdbd has now certainly given every run, if there is one.
    complete: tuple[int, int] | None = None
    # The periods that this poll asked for again, and those that a later one must.
    retried: tuple[UnreadablePeriod, ...] = ()
    unreadable: tuple[UnreadablePeriod, ...] = ()


class Segment(Record, frozen=True):
    """An accounting row, with what it held by node from `since` to `until`."""

    row: AccountingRow
    # By node name. A run that never started has none, and its times here are 0.
    shares: Mapping[str, Allocation]
    since: int
    until: int
    suspended_seconds: int

    def with_run(self, run: Run) -> "Segment":
        return replace(self, row=replace(self.row, run=run))


class Usage(Record, frozen=True):
    """What accounting adds to a run's row."""

    accounted: bool = False
    priority: int | None = None
    suspended_seconds: int | None = None
    cancelled_by: int | None = None
    cpu_seconds: float | None = None
    max_rss_mib: float | None = None
    used_memory_mib: float | None = None
    energy_joules: int | None = None
    gpu_percent: float | None = None
    cancelled_by_name: str | None = None
