"""Reads sacct's text: lines become rows, and steps join their jobs."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from monster.errors import SettingsError
from monster.records import Accounted, Step
from monster.slurm.accounting.clock import Clock
from monster.slurm.accounting.columns import GOOD_COMMAND, Row
from monster.slurm.accounting.headers import Headers, Layout
from monster.slurm.accounting.rows import BadLine, JobRow, StepRow, job_record, step_record

MAX_LINES_OF_A_ROW = 200
# How far down a header is looked for.
_OPENING_LINES = 50
# sacct prints steps right below their job. In a file sorted since, they are found this many rows away.
_WINDOW = 2000
Line = tuple[int, bytes]


def read_text(
    lines: Iterator[bytes], headers: Headers, columns: Sequence[str] | None
) -> Iterator[Accounted | BadLine]:
    opening = list(islice(lines, _OPENING_LINES))
    layout, skipped = _find_layout(opening, headers, columns)
    for number, line in enumerate(opening[: max(skipped - 1, 0)], 1):
        if _attempt(layout, line):
            yield BadLine(number, "it is above the header")
    numbered = enumerate(chain(opening[skipped:], lines), skipped + 1)
    yield from _with_steps(_Rows(numbered, layout, headers).read(), headers.clock)


def _find_layout(lines: list[bytes], headers: Headers, columns: Sequence[str] | None) -> tuple[Layout, int]:
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], b""], strict=False), 1):
        if (number == 1 or not columns) and (layout := headers.layout(line, following)):
            return layout, number
    if columns:
        return headers.named(columns, lines), 0
    if not (first := next(filter(bytes.strip, lines), None)):
        raise SettingsError("the file is empty: check that sacct ran without an error")
    if b"\0" in first:
        raise SettingsError("the file is not UTF-8 text: save it as that, plain or compressed with gzip")
    raise SettingsError(
        f"the file has no header of sacct's columns: it starts with {first[:60].decode(errors='replace')!r}. "
        f"Name its columns with --columns, or make a file with: {GOOD_COMMAND}"
    )


def _attempt(layout: Layout, line: bytes) -> Row | None:
    try:
        return layout.read(line)
    except ValueError:
        return None


class _Rows:
    """Lines that are no row by themselves gather until the next row, and are then joined or reported."""

    def __init__(self, lines: Iterator[Line], layout: Layout, headers: Headers) -> None:
        self._lines, self._layout, self._headers = lines, layout, headers
        self._loose: deque[tuple[int, bytes, str]] = deque()
        # The last row waits, since its last cell may go on in the next line.
        self._held: tuple[int, bytes, Row] | None = None

    def read(self) -> Iterator[tuple[int, bytes, Row] | BadLine]:
        loose = self._loose
        for number, line in self._lines:
            try:
                row = self._layout.read(line)
            except ValueError as error:
                # Files joined with cat have a header each, and not always the same one.
                if layout := self._headers.layout(loose[-1][1], line) if loose else None:
                    loose.pop()
                if layout := layout or self._headers.layout(line, b""):
                    yield from self._resolve(0)
                    self._layout = layout
                    continue
                loose.append((number, line, str(error)))
                if len(loose) > 2 * MAX_LINES_OF_A_ROW:
                    yield from self._resolve(MAX_LINES_OF_A_ROW)
                continue
            if loose:
                yield from self._resolve(0)
            elif self._held:
                yield self._held
            self._held = number, line, row
        yield from self._resolve(0)

    def _resolve(self, leave: int) -> Iterator[tuple[int, bytes, Row] | BadLine]:
        layout, loose = self._layout, self._loose
        blanks = 0
        while len(loose) > leave:
            number, line, reason = loose.popleft()
            if layout.is_blank(line):
                blanks += 1
                continue
            held, gap, blanks = self._held, b"\n" * (blanks + 1), 0
            if held and not line.startswith(b"sacct:") and layout.ends_last_cell(line):
                longer = held[1] + gap + line
                if longer.count(b"\n") < MAX_LINES_OF_A_ROW and (row := _attempt(layout, longer)):
                    self._held = held[0], longer, row
                    continue
            if held:
                yield held
            self._held = self._joined(number, line)
            if not self._held:
                yield BadLine(
                    number, line[:200].decode(errors="replace") if b"sacct:" in line[:6] else reason
                )
        if self._held:
            yield self._held
            self._held = None

    def _joined(self, number: int, text: bytes) -> tuple[int, bytes, Row] | None:
        if not self._layout.may_go_on(text):
            return None
        for taken, (_, line, _) in enumerate(islice(self._loose, MAX_LINES_OF_A_ROW), 1):
            if self._layout.starts_row(line):
                break
            text += b"\n" + line
            if row := _attempt(self._layout, text):
                for _ in range(taken):
                    self._loose.popleft()
                return number, text, row
            if self._layout.is_overfull(text):
                break
        return None


def _with_steps(
    rows: Iterator[tuple[int, bytes, Row] | BadLine], clock: Clock
) -> Iterator[Accounted | BadLine]:
    jobs: deque[tuple[str, JobRow, dict[str, Step]]] = deque()
    latest: dict[str, tuple[str, JobRow, dict[str, Step]]] = {}
    strays: dict[str, list[tuple[int, str, StepRow]]] = {}
    stray_count = last_submit = 0
    above: tuple[str, JobRow, dict[str, Step]] | None = None
    for item in rows:
        if isinstance(item, BadLine):
            # It may have been another run of the same job.
            above = None
            yield item
            continue
        number, _, (key, step, row) = item
        if isinstance(row, StepRow):
            job = latest.get(key)
            if job and (job is above or _within(row, job[1])) and step not in job[2]:
                if (row.start | row.end) < 0:
                    clock.settle_step(row, job[1])
                job[2][step] = step_record(step, row)
                continue
            if job and job[2].get(step) == step_record(step, row):
                continue
            strays.setdefault(key, []).append((number, step, row))
            if (stray_count := stray_count + 1) > _WINDOW:
                yield from _reported(strays)
                stray_count = 0
            continue
        if (row.submit | row.eligible | row.start | row.end) < 0:
            clock.settle_job(row, last_submit)
        last_submit = row.submit
        jobs.append(above := (key, row, {}))
        latest[key] = above
        if strays and key in strays:
            strays[key] = [stray for stray in strays[key] if not _adopt(*stray[1:], *above[1:], clock)]
        if len(jobs) > _WINDOW:
            oldest = jobs.popleft()
            if latest[oldest[0]] is oldest:
                del latest[oldest[0]]
            yield job_record(oldest[1], tuple(oldest[2].values()))
    for _, job_row, steps in jobs:
        yield job_record(job_row, tuple(steps.values()))
    yield from _reported(strays)


def _within(step: StepRow, job: JobRow) -> bool:
    start, slack = abs(step.start), 3600 if step.start < 0 else 0
    return not start or (job.submit - 1 - slack <= start and (not job.end or start <= job.end))


def _adopt(step: str, row: StepRow, job: JobRow, steps: dict[str, Step], clock: Clock) -> bool:
    if step in steps or not _within(row, job):
        return False
    clock.settle_step(row, job)
    steps[step] = step_record(step, row)
    return True


def _reported(strays: dict[str, list[tuple[int, str, StepRow]]]) -> Iterator[BadLine]:
    for key, steps in strays.items():
        for number, step, _ in steps:
            yield BadLine(number, f"step {key[:40]}.{step} has no row of its job near it")
    strays.clear()
