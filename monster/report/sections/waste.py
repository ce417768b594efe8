"""The section on what jobs held and did not use."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from monster.report.formatting import RESOURCE_NAMES, listed, percent
from monster.report.scope import SQL, Scope
from monster.report.section import Part, Report, ReportSection
from monster.report.sums import grouped, total

_STATE_LABELS = {
    "TIMEOUT": "timed out",
    "NODE_FAIL": "lost to a node failure",
    "UNKNOWN": "with an unknown end",
}
# Each kind of waste's name and unit.
_WASTE_LABELS = {
    "unused_cpu": ("CPUs held but not computing", "CPU-hours"),
    "unused_memory": ("Memory held but never filled", "GiB-hours"),
    "unused_gpu": ("GPUs held but not computing", "GPU-hours"),
    "lost_cpu": ("Jobs that failed or ran out of memory", "CPU-hours"),
}


class UserWaste(Struct):
    """`hours` are part of `of_hours`: all that was measured or, for failed work, all that was not lost."""

    user_name: str | None
    hours: float
    of_hours: float


class Waste(Struct):
    kind: str
    hours: float
    of_hours: float
    users: list[UserWaste]


class EndedRuns(Struct):
    """The runs that ended in the period, each counted whole."""

    runs_by_state: dict[str, int]
    waste: list[Waste]
    # These were requeued, preempted or on a node that failed, and are nobody's waste.
    interrupted_runs: int
    interrupted_cpu_hours: float


class _WasteRow(Struct):
    user_name: str | None
    state: str
    runs: int
    cpu_hours: float | None
    failed_cpu_hours: float | None
    lost_runs: int
    lost_cpu_hours: float | None
    measured_cpu_hours: float | None
    unused_cpu_hours: float | None
    measured_memory_hours: float | None
    unused_memory_hours: float | None
    measured_gpu_hours: float | None
    unused_gpu_hours: float | None

    def waste(self) -> dict[str, tuple[float | None, float | None]]:
        """Gives, for each kind of waste, the hours wasted and the hours that those are part of."""
        return {
            "unused_cpu": (self.unused_cpu_hours, self.measured_cpu_hours),
            "unused_memory": (self.unused_memory_hours, self.measured_memory_hours),
            "unused_gpu": (self.unused_gpu_hours, self.measured_gpu_hours),
            "lost_cpu": (self.failed_cpu_hours, self.cpu_hours),
        }


def _read_outcomes(scope: Scope, report: Report) -> EndedRuns:
    rows = scope.rows(_WasteRow, SQL["waste"])
    counts: Counter[str] = Counter()
    for row in rows:
        counts[row.state] += row.runs + row.lost_runs
    states = dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
    by_user = grouped(rows, lambda row: row.user_name)
    waste = []
    for kind in _WASTE_LABELS:
        users = []
        for user_name, own in by_user.items():
            wasted, out_of = zip(*(row.waste()[kind] for row in own), strict=True)
            users.append(UserWaste(user_name, total(wasted), total(out_of)))
        if of_hours := total(user.of_hours for user in users):
            ranked = sorted((user for user in users if user.hours), key=lambda user: -user.hours)
            waste.append(Waste(kind, total(user.hours for user in users), of_hours, ranked))
    return EndedRuns(
        states, waste, sum(row.lost_runs for row in rows), total(row.lost_cpu_hours for row in rows)
    )


def _count_ended_runs(scope: Scope, report: Report) -> int:
    return sum(report[OUTCOMES].runs_by_state.values())


OUTCOMES = Part("outcomes", _read_outcomes)
RUNS_ENDED = Part("runs_ended", _count_ended_runs)


def _unused_finding(report: Report) -> Iterator[str]:
    by_kind = {waste.kind: waste for waste in report[OUTCOMES].waste}
    unused = []
    for resource, name in RESOURCE_NAMES.items():
        if waste := by_kind.get(f"unused_{resource}"):
            unused.append(f"{percent(waste.hours / waste.of_hours)} of the {name}")
    if unused:
        yield f"Where it was measured, {listed(unused)} that jobs held went unused."


def note_unmeasured_waste(report: Report) -> Iterator[str]:
    if all(waste.kind == "lost_cpu" for waste in report[OUTCOMES].waste):
        yield "No measurements of what jobs really used are stored, so that waste is left out."


SECTION = ReportSection(
    name="waste",
    heading="What was wasted",
    parts=[OUTCOMES, RUNS_ENDED],
    findings={"Users": _unused_finding},
    notes=[note_unmeasured_waste],
    template_values=lambda report: {"state_labels": _STATE_LABELS, "waste_labels": _WASTE_LABELS},
)
