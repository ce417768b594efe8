"""Merges a run's steps, and adds up what they measured."""

import re

from msgspec.structs import astuple

from monster.records import AccountingRow, Run, Step, Usage
from monster.sources.accounting.runs.canceller import identify_canceller

# Such as 3g.40gb. NVML cannot measure the use of one, and Slurm then writes 0.
_MIG_SLICE = re.compile(r"[1-7]g\.[0-9]+gb")


def merge_steps(old: tuple[Step, ...], new: tuple[Step, ...]) -> tuple[Step, ...]:
    """Merges steps by their ids. A file with fewer columns, or an older one, takes nothing away."""
    steps = {step.step: step for step in old}
    for step in new:
        stored = steps.get(step.step)
        if stored is None or stored == step:
            steps[step.step] = step
        elif stored.end_time and not step.end_time:
            steps[step.step] = _fill_unknowns(stored, step)
        else:
            steps[step.step] = _fill_unknowns(step, stored)
    return tuple(steps.values())


def _fill_unknowns(step: Step, fallback: Step) -> Step:
    pairs = zip(astuple(step), astuple(fallback), strict=True)
    return Step(*(other if value is None else value for value, other in pairs))


def merge_usage(
    old: Usage, row: AccountingRow, suspended_seconds: int, steps: tuple[Step, ...], run: Run
) -> Usage:
    """Gives the usage of a run with these steps, from the row and from what was stored before.

    It counts as seff does: CPU time over all steps, and the memory of the largest step. Only a run that has
    started and ended has such figures.
    """
    cpu_seconds = max_rss = used_memory = energy = gpu_percent = None
    if run.end_time is not None and run.start_time is not None:
        max_rss = _larger(row.max_rss_mib, old.max_rss_mib)
        step_energy = 0
        for step in steps:
            if step.cpu_seconds is not None:
                cpu_seconds = (cpu_seconds or 0) + step.cpu_seconds
            max_rss = _larger(max_rss, step.max_rss_mib)
            used_memory = _larger(used_memory, step.total_rss_mib)
            gpu_percent = _larger(gpu_percent, step.gpu_percent)
            step_energy = max(step_energy, step.energy_joules or 0)
        if not cpu_seconds:
            cpu_seconds = _larger(cpu_seconds, old.cpu_seconds)
        # A file may have lost a step's line, which the job's own total still counts.
        cpu_seconds = _larger(cpu_seconds, row.cpu_seconds)
        used_memory = used_memory or max_rss
        if gpu_percent is not None and any(map(_MIG_SLICE.search, run.gpu_models)):
            gpu_percent = None
        energy = row.energy_joules or old.energy_joules or step_energy
    cancelled_by, cancelled_by_name = _who_cancelled(old, row, run)
    return Usage(
        accounted=True,
        priority=row.priority if old.priority is None else old.priority,
        suspended_seconds=max(suspended_seconds, old.suspended_seconds or 0) or None,
        cancelled_by=cancelled_by,
        cpu_seconds=cpu_seconds,
        max_rss_mib=max_rss,
        used_memory_mib=used_memory,
        energy_joules=energy or None,
        gpu_percent=gpu_percent,
        cancelled_by_name=cancelled_by_name,
    )


def _who_cancelled(old: Usage, row: AccountingRow, run: Run) -> tuple[int | None, str | None]:
    """Gives the uid and the name of whoever cancelled a run, from both sources together."""
    uid = old.cancelled_by if row.cancelled_by is None else row.cancelled_by
    name = row.cancelled_by_name or old.cancelled_by_name
    return identify_canceller(uid, name, run.user_id, run.user_name)


def _larger(one: float | None, other: float | None) -> float | None:
    """Gives the larger of two figures, or the only one that is known."""
    if other is None or (one is not None and one > other):
        return one
    return other
