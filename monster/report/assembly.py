"""Reads every section's figures, and puts them together with the findings and the notes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from msgspec import Struct, structs

from monster.report import notes
from monster.report.scope import SQL, Scope
from monster.report.section import Part, Report, ReportHeader, ReportSection
from monster.report.sections import FIRST_NOTES, FIRST_PARTS, FIRST_TOPICS
from monster.store.database import Database
from monster.store.query import reading

T = TypeVar("T")


class _CoverageRow(Struct):
    share: float


def read_report(database: Database, scope: Scope, sections: Sequence[ReportSection]) -> Report:
    """Reads the sections' parts in order, and the slow ones meanwhile on connections of their own."""
    report, parts = Report(_read_header(scope), sections), _parts(sections)

    def read_slow(part: Part[object]) -> object:
        with reading(database) as connection:
            # It gets no other values, since which of them are ready would depend on timing.
            return part.read(replace(scope, connection=connection), Report(report.header, sections))

    with ThreadPoolExecutor() as threads:
        futures = {part: threads.submit(read_slow, part) for part in parts if part.slow}
        for part in parts:
            if not part.slow:
                report.values[part] = part.read(scope, report)
        for part, future in futures.items():
            report.values[part] = future.result()
    return report


def document(report: Report) -> dict[str, object]:
    """Gives the whole report by key. It is printed as the JSON, and is `report` in the templates."""
    items: list[tuple[str, object]] = list(structs.asdict(report.header).items())
    items += [("findings", _findings(report)), ("left_out", _notes(report))]
    items += [(part.key, report[part]) for part in _ordered(_parts(report.sections), FIRST_PARTS)]
    for key, count in Counter(key for key, _ in items).items():
        if count > 1:
            raise ValueError(f"the report has the key {key!r} twice: give the new part another")
    return dict(items)


def _read_header(scope: Scope) -> ReportHeader:
    (coverage,) = scope.rows(_CoverageRow, SQL["coverage"])
    return ReportHeader(
        cluster=scope.cluster,
        partition=scope.partition,
        timezone=str(scope.zone),
        start_time=scope.local(scope.since),
        end_time=scope.local(scope.until),
        previous_start_time=scope.local(scope.previous().since),
        observed_share=coverage.share,
        detail_from=scope.local(scope.detail_from) if scope.detail_from else None,
        outages_from=scope.local(scope.outages_from) if scope.outages_from else None,
    )


def _parts(sections: Sequence[ReportSection]) -> list[Part[object]]:
    return [notes.RUNS_LOADED_LATE, *(part for section in sections for part in section.parts)]


def _findings(report: Report) -> dict[str, str]:
    sentences: defaultdict[str, list[str]] = defaultdict(list)
    for section in report.sections:
        for topic, write in section.findings.items():
            sentences[topic] += write(report)
    topics = _ordered(sentences, FIRST_TOPICS)
    return {topic: " ".join(sentences[topic]) for topic in topics if sentences[topic]}


def _notes(report: Report) -> list[str]:
    writers = [*notes.GENERAL_NOTES, *(write for section in report.sections for write in section.notes)]
    return [note for write in _ordered(writers, FIRST_NOTES) for note in write(report)]


def _ordered(items: Iterable[T], first: Sequence[T]) -> list[T]:
    """Moves the items that are in `first` to the front, and keeps the order of the others."""
    return sorted(items, key=lambda item: first.index(item) if item in first else len(first))
