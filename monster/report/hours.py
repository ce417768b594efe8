"""Where the hours went."""

from typing import Any

from msgspec import Struct

from monster.records import CAUSES, CLASSES
from monster.report.scope import Scope


class Split(Struct):
    """Resource-hours, with memory in GiB. `hours` has the classes and "unobserved".

    `overallocated_hours` were held on top of the allocated ones, and are in no class.
    """

    total_hours: float
    observed_hours: float
    hours: dict[str, float]
    unallocatable_hours_by_cause: dict[str, float]
    overallocated_hours: float | None

    def share(self, *classes: str) -> float:
        """Of what was observed."""
        return sum(self.hours[name] for name in classes) / self.observed_hours


class ResourceHours(Struct):
    resource: str
    gpu_model: str | None
    period: Split
    previous: Split | None


def read_hours(scope: Scope) -> list[ResourceHours]:
    # A period that was hardly observed is nothing to compare with.
    earlier = _splits(scope.previous()).items()
    before = {key: split for key, split in earlier if split.observed_hours >= split.total_hours / 2}
    return [ResourceHours(*key, split, before.get(key)) for key, split in _splits(scope).items()]


def _splits(scope: Scope) -> dict[tuple[str, str | None], Split]:
    splits = {(row.resource, row.gpu_model): _split(row) for row in scope.rows("capacity")}
    return {key: split for key, split in splits.items() if split.observed_hours > 0}


def _split(row: Any) -> Split:
    unit = 1024 if row.resource == "memory" else 1

    def hours(*names: str) -> dict[str, float]:
        return {name: getattr(row, f"{name}_hours") / unit for name in names}

    total, observed = hours("total")["total"], sum(hours(*CLASSES).values())
    overallocated = None if row.overallocated_hours is None else row.overallocated_hours / unit
    return Split(total, observed, hours(*CLASSES, "unobserved"), hours(*CAUSES.values()), overallocated)
