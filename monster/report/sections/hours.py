"""The section on where the hours went: each resource's hours by class, beside the period before."""

from collections.abc import Iterator

from msgspec import Struct

from monster.records import CAUSES, CLASSES
from monster.report.formatting import HOUR_UNITS, RESOURCE_NAMES, listed, listed_briefly, number, percent
from monster.report.scope import SQL, Scope
from monster.report.section import Part, Report, ReportSection
from monster.report.sections.forecast import partitions_sharing_nodes

# Each class's name and meaning.
_CLASS_LABELS = {
    "allocated": ("Allocated", "held by jobs"),
    "idle": ("Idle", "free for a job"),
    "unallocatable": ("Unusable", "free, but on a node that could take no job"),
    "reserved": ("Reserved", "set aside, and not used"),
    "maintenance": ("Maintenance", "planned downtime"),
    "powered_down": ("Powered down", "switched off to save power"),
    "down": ("Down", "failed or drained"),
    "unobserved": ("Unobserved", "not being watched"),
}
_CAUSE_LABELS = {
    "lacking_cpus": "their nodes had run out of CPUs",
    "lacking_memory": "their nodes had run out of memory",
    "lacking_gpus": "their nodes had run out of GPUs",
    "held_exclusively": "a job had the node to itself",
}


class HoursByClass(Struct):
    """Resource-hours, with memory in GiB. `hours` has the classes and "unobserved".

    `overallocated_hours` were held on top of the allocated ones, and are in no class.
    """

    total_hours: float
    observed_hours: float
    hours: dict[str, float]
    unallocatable_hours_by_cause: dict[str, float]
    overallocated_hours: float | None

    def share(self, capacity_class: str) -> float:
        """Gives a class's share of the observed hours."""
        return self.hours[capacity_class] / self.observed_hours


class ResourceHours(Struct):
    resource: str
    gpu_model: str | None
    period: HoursByClass
    previous: HoursByClass | None


class _CapacityRow(Struct):
    resource: str
    gpu_model: str | None
    total_hours: float
    allocated_hours: float
    idle_hours: float
    unallocatable_hours: float
    reserved_hours: float
    maintenance_hours: float
    powered_down_hours: float
    down_hours: float
    unobserved_hours: float
    lacking_cpus_hours: float
    lacking_memory_hours: float
    lacking_gpus_hours: float
    held_exclusively_hours: float
    overallocated_hours: float | None


def _read_hours(scope: Scope, report: Report) -> list[ResourceHours] | None:
    """Gives None for a period without polls."""
    if not report.header.observed_share:
        return None
    previous = {
        key: hours
        for key, hours in _read_period(scope.previous()).items()
        # A period that was hardly observed is nothing to compare with.
        if hours.observed_hours >= hours.total_hours / 2
    }
    return [ResourceHours(*key, hours, previous.get(key)) for key, hours in _read_period(scope).items()]


def _read_period(scope: Scope) -> dict[tuple[str, str | None], HoursByClass]:
    """Gives the hours of each resource and GPU model that was observed."""
    rows = scope.rows(_CapacityRow, SQL["capacity"])
    by_resource = {(row.resource, row.gpu_model): _hours_by_class(row) for row in rows}
    return {key: hours for key, hours in by_resource.items() if hours.observed_hours > 0}


def _hours_by_class(row: _CapacityRow) -> HoursByClass:
    unit = 1024 if row.resource == "memory" else 1

    def columns(*names: str) -> dict[str, float]:
        return {name: getattr(row, f"{name}_hours") / unit for name in names}

    return HoursByClass(
        total_hours=row.total_hours / unit,
        observed_hours=sum(columns(*CLASSES).values()),
        hours=columns(*CLASSES, "unobserved"),
        unallocatable_hours_by_cause=columns(*CAUSES.values()),
        overallocated_hours=None if row.overallocated_hours is None else row.overallocated_hours / unit,
    )


HOURS = Part("hours", _read_hours)


def hours_of(report: Report, resource: str) -> list[HoursByClass]:
    """Gives a resource's hours in the period: one entry, or for GPUs one for each model."""
    return [each.period for each in report[HOURS] or () if each.resource == resource]


def class_total(entries: list[HoursByClass], capacity_class: str) -> float:
    return sum(each.hours[capacity_class] for each in entries)


def _allocated_percent(entries: list[HoursByClass]) -> str:
    return percent(class_total(entries, "allocated") / sum(each.observed_hours for each in entries))


def _allocation_finding(report: Report) -> Iterator[str]:
    shares, previous_shares = [], []
    for resource, name in RESOURCE_NAMES.items():
        if entries := hours_of(report, resource):
            shares.append(f"{_allocated_percent(entries)} of the {name}")
        own = [each for each in report[HOURS] or () if each.resource == resource]
        if previous := [each.previous for each in own if each.previous]:
            previous_shares.append(_allocated_percent(previous))
    if not shares:
        return
    held = listed(shares)
    if len(previous_shares) == len(shares):
        held += f", against {listed(previous_shares)} the period before"
    if others := partitions_sharing_nodes(report):
        yield f"On its nodes, shared with {listed_briefly(others)}, all jobs held {held}."
    else:
        yield f"Jobs held {held}."


def _unusable_finding(report: Report) -> Iterator[str]:
    previous_why = None
    for resource in ("cpu", "gpu"):
        entries, unit = hours_of(report, resource), HOUR_UNITS[resource]
        unusable = class_total(entries, "unallocatable")
        if not unusable:
            continue
        share = f"{percent(unusable / (unusable + class_total(entries, 'idle')))} ({number(unusable)})"
        why = ""
        for cause, label in _CAUSE_LABELS.items():
            if sum(each.unallocatable_hours_by_cause[cause] for each in entries) > unusable / 2:
                why = f", mostly because {label}"
        if why == previous_why:
            yield f"The same goes for {share} of the {unit}."
        else:
            yield f"Of the {unit} that looked idle, {share} could not have been used{why}."
        previous_why = why


SECTION = ReportSection(
    name="hours",
    heading="Where the hours went",
    parts=[HOURS],
    findings={"Use": _allocation_finding, "Unusable": _unusable_finding},
    template_values=lambda report: {"class_labels": _CLASS_LABELS},
)
