"""What a section of the report declares, and the report that its functions are given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, TypeVar, cast

from msgspec import Struct

from monster.report.scope import Scope

T_co = TypeVar("T_co", covariant=True)
T = TypeVar("T")

# A function that says something about a report, or yields nothing if it has nothing to say.
Sentences = Callable[["Report"], Iterable[str]]


@dataclass(frozen=True)
class Part(Generic[T_co]):
    """One key of the report's JSON, and the function that reads its value.

    `read` may look up, as `report[PART]`, the parts that are listed before it and are not slow.
    A slow part is read beside the others on a connection of its own, and can look up none.
    """

    key: str
    read: Callable[[Scope, "Report"], T_co]
    slow: bool = False


@dataclass(frozen=True, kw_only=True)
class ReportSection:
    """A numbered section of the page. Its template is templates/NAME.html."""

    name: str
    heading: str
    parts: Sequence[Part[object]] = ()
    # The sentences that open the report, by topic. Several sections may add to one topic.
    findings: Mapping[str, Sentences] = field(default_factory=dict)
    # These say what the section had to leave out, and why.
    notes: Sequence[Sentences] = ()
    # Names what the section lacks for the time before `detail_from`, for the one note on retention.
    lost_to_retention: Sentences = lambda report: ()
    # What the template gets besides `report`, which has the keys of the JSON, and `formatting`.
    template_values: Callable[["Report"], Mapping[str, object]] = lambda report: {}


class ReportHeader(Struct, kw_only=True):
    """What a report is about. Times are in its time zone."""

    cluster: str
    partition: str | None
    timezone: str
    start_time: datetime
    end_time: datetime
    previous_start_time: datetime
    observed_share: float
    # Retention has deleted the single runs, and the outages, before these.
    detail_from: datetime | None
    outages_from: datetime | None

    def is_pruned(self, moment: datetime) -> bool:
        """Says whether retention has deleted the detail of that time."""
        return self.detail_from is not None and moment < self.detail_from


@dataclass(frozen=True)
class Report:
    """The figures of a report. `report[PART]` gives one part's value, with its type."""

    header: ReportHeader
    sections: Sequence[ReportSection]
    values: dict[Part[object], object] = field(default_factory=dict)

    def __getitem__(self, part: Part[T]) -> T:
        if part not in self.values:
            raise LookupError(f"{part.key!r} has not been read: list it earlier, and make neither part slow")
        return cast(T, self.values[part])
