"""Suggests a smaller request for a job, from the most that similar jobs have needed.

Advice only ever lowers a request, and never below what any similar job needed.
"""

import math
from typing import NamedTuple

from monster.answers.rows import Row

FEWEST_RUNS = 5
_MEMORY_MARGIN = 1.25
_CPU_MARGIN = 1.25
_TIME_MARGIN = 1.5
# A smaller saving than these is not worth the risk.
_WORTHWHILE = 0.75
_WORTHWHILE_CPUS = 0.5
# A program with one thread is measured at up to this many CPUs.
_ONE_THREAD = 1.05
# A job of whole cores gets up to twice the CPUs that it asks for. With more, it got whole sockets or nodes.
_WHOLE_CORES = 2


class Advice(NamedTuple):
    """A figure is None where the request should stay as it is. `reasons` say why, if that is not plain."""

    cpus: int | None
    node_memory_mib: int | None
    time_limit_minutes: int | None
    reasons: list[str]

    def options(self) -> str | None:
        """Spells the advice as options of sbatch."""
        words = []
        if self.cpus:
            words.append(f"--ntasks=1 --cpus-per-task={self.cpus}")
        if mib := self.node_memory_mib:
            words.append(f"--mem={mib}M" if mib % 1024 else f"--mem={mib // 1024}G")
        if self.time_limit_minutes:
            days, minutes = divmod(self.time_limit_minutes, 24 * 60)
            words.append(f"--time={f'{days}-' if days else ''}{minutes // 60:02}:{minutes % 60:02}:00")
        return " ".join(words) or None


def advise(run: Row, similar: Row) -> Advice:
    """Gives the advice for a run, from its row of the function similar_jobs."""
    if (completed := similar["completed_runs"]) < FEWEST_RUNS:
        reason = f"Advice needs {FEWEST_RUNS} similar jobs that completed after a minute or more"
        return Advice(
            None, None, None, [f"{reason}, and there {'is' if completed == 1 else 'are'} {completed}."]
        )
    reasons: list[str] = []
    cpus = memory = None
    if _holds_whole_nodes(run):
        reasons.append(
            "It was given whole nodes or sockets, so asking for fewer CPUs or less memory frees nothing."
        )
    else:
        cpus, memory = _fewer_cpus(run, similar, reasons), _less_memory(run, similar, reasons)
    if cpus and not memory:
        # Memory that goes by the CPU would otherwise shrink with them.
        if (run["memory_mib"] or 0) >= (similar["peak_node_memory_mib"] or 1):
            memory = run["memory_mib"]
            reasons.append("The memory is as before, and is named so that it does not shrink with the CPUs.")
        else:
            cpus = None
            reasons.append("Fewer CPUs may bring less memory, and similar jobs may need all of it.")
    return Advice(cpus, memory, _less_time(run, similar, cpus, reasons), reasons)


def _holds_whole_nodes(run: Row) -> bool:
    return bool(run["exclusive"] or (run["cpus"] or 0) > _WHOLE_CORES * (run["requested_cpus"] or math.inf))


def _less_memory(run: Row, similar: Row, reasons: list[str]) -> int | None:
    if similar["out_of_memory_runs"]:
        reasons.append("A job of this name ran out of memory, so do not ask for less.")
        return None
    if similar["memory_runs"] < FEWEST_RUNS:
        reasons.append("Too few similar jobs had their memory measured, on all of their nodes.")
        return None
    needed = _MEMORY_MARGIN * similar["peak_node_memory_mib"]
    mib = _round_up(needed, 256 if needed < 4096 else 1024)
    held = (run["memory_mib"] or 0) / (run["node_count"] or 1)
    return mib if mib <= _WORTHWHILE * held else None


def _fewer_cpus(run: Row, similar: Row, reasons: list[str]) -> int | None:
    if similar["cpu_runs"] < FEWEST_RUNS or not run["cpus"]:
        reasons.append("Too few similar jobs had their CPU time measured.")
        return None
    busy, threads = similar["peak_busy_cpus"], similar["threads"] or 1
    # Each busy thread gets a core of its own.
    needed = threads * (1 if busy <= _ONE_THREAD else math.ceil(_CPU_MARGIN * busy))
    most = int(_WORTHWHILE_CPUS * min(run["cpus"], run["requested_cpus"] or run["cpus"]))
    if needed > most:
        return None
    if run["node_count"] != 1 or (similar["most_tasks"] or 1) > 1:
        reasons.append(
            "It asks for several tasks or nodes, so only you can tell whether fewer CPUs would do."
        )
        return None
    if not similar["most_tasks"] and busy > _ONE_THREAD:
        # mpirun starts no step on one node, and refuses to start more ranks than the job has tasks.
        reasons.append(f"About {needed} CPUs would do, as tasks if it uses MPI and else as --cpus-per-task.")
        return None
    if similar["timed_out_runs"] or not run["time_limit_minutes"]:
        return None
    limit_seconds = 60 * run["time_limit_minutes"]
    in_time = (
        cpus
        for cpus in range(needed, most + 1, threads)
        if _longest_with(cpus, run, similar) <= limit_seconds
    )
    cpus = next(in_time, None)
    if cpus != needed:
        reasons.append("With fewer CPUs, it might not end within its time limit.")
    return cpus


def _less_time(run: Row, similar: Row, cpus: int | None, reasons: list[str]) -> int | None:
    if similar["timed_out_runs"]:
        reasons.append("A job of this name ran out of time, so do not ask for less time or fewer CPUs.")
        return None
    if not run["time_limit_minutes"]:
        # More than the partition allows would keep the job from starting.
        reasons.append(
            "Its time limit is unknown, or it has none, so the time and the CPUs stay as they are."
        )
        return None
    needed = _TIME_MARGIN * _longest_with(cpus, run, similar) / 60
    minutes = _round_up(needed, 15 if needed < 4 * 60 else 60)
    return minutes if minutes <= _WORTHWHILE * run["time_limit_minutes"] else None


def _longest_with(cpus: int | None, run: Row, similar: Row) -> float:
    """Gives the most seconds that the job can take on fewer CPUs: if it did all its work on all it had."""
    slowing = similar["most_cpu_seconds"] * (1 / cpus - 1 / run["cpus"]) if cpus else 0
    return float(similar["longest_seconds"] + slowing)


def _round_up(amount: float, step: int) -> int:
    return step * max(math.ceil(amount / step), 1)
