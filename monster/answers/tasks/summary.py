"""Tasks grouped by how they and their steps ended."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from monster.answers.tasks.listing import Outcome, Task

COLUMNS = (*Outcome._fields, "count", "tasks")
_RANGES_SHOWN = 5


@dataclass
class _Group:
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
        """As sacct and scancel take them."""
        parts = []
        for (job, in_array), members in groupby(
            self.ranges, lambda each: (each[0].job, each[0].task is not None)
        ):
            if in_array:
                tasks = ",".join(f"{a.task}" if a is b else f"{a.task}-{b.task}" for a, b in members)
                parts.append(f"{job}_{tasks}" if tasks.isdigit() else f"{job}_[{tasks}]")
            else:
                parts += [f"{job}" if a.component is None else f"{job}+{a.component}" for a, _ in members]
        return " ".join(parts + ["..."] * self.cut)


def summarize(tasks: Iterable[Task]) -> list[tuple[object, ...]]:
    """The largest group comes first."""
    groups: dict[Outcome, _Group] = {}
    for task in tasks:
        if not (group := groups.get(task.attempt.outcome)):
            group = groups[task.attempt.outcome] = _Group()
        group.add(task)
    ranked = sorted(groups.items(), key=lambda item: -item[1].count)
    return [(*outcome, group.count, group.spelled()) for outcome, group in ranked]
