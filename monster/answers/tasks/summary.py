"""Groups tasks by how they and their steps ended."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from monster.answers.tasks.listing import Task, TaskOutcome

COLUMNS = (*TaskOutcome._fields, "count", "tasks")
_RANGES_SHOWN = 5


@dataclass
class _Group:
    """Counts the tasks with one outcome, and keeps the first few ranges of them."""

    count: int = 0
    # The first and the last task of each unbroken range.
    ranges: list[tuple[Task, Task]] = field(default_factory=list)
    cut: bool = False

    def add(self, task: Task) -> None:
        self.count += 1
        last = self.ranges[-1][1] if self.ranges else None
        if last and last.job == task.job and last.task is not None and last.task + 1 == task.task:
            self.ranges[-1] = self.ranges[-1][0], task
        elif len(self.ranges) < _RANGES_SHOWN:
            self.ranges.append((task, task))
        else:
            self.cut = True

    def spelled(self) -> str:
        """Spells the tasks as sacct and scancel take them."""
        parts = []
        for (job, in_array), ranges in groupby(self.ranges, _job_of_range):
            if in_array:
                tasks = ",".join(_spell_range(first, last) for first, last in ranges)
                parts.append(f"{job}_{tasks}" if tasks.isdigit() else f"{job}_[{tasks}]")
            else:
                parts += [
                    f"{job}" if task.component is None else f"{job}+{task.component}" for task, _ in ranges
                ]
        if self.cut:
            parts.append("...")
        return " ".join(parts)


def _job_of_range(tasks: tuple[Task, Task]) -> tuple[int, bool]:
    """Gives the job's id, and whether these are tasks of an array."""
    first, _ = tasks
    return first.job, first.task is not None


def _spell_range(first: Task, last: Task) -> str:
    return f"{first.task}" if first is last else f"{first.task}-{last.task}"


def summarize(tasks: Iterable[Task]) -> list[tuple[object, ...]]:
    """Gives a row of COLUMNS for each outcome. The largest group comes first."""
    groups: dict[TaskOutcome, _Group] = {}
    for task in tasks:
        if not (group := groups.get(task.attempt.outcome)):
            group = groups[task.attempt.outcome] = _Group()
        group.add(task)
    ranked = sorted(groups.items(), key=lambda item: -item[1].count)
    return [(*outcome, group.count, group.spelled()) for outcome, group in ranked]
