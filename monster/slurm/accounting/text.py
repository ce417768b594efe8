"""Reads sacct's text: finds its layout, and gives each job its steps."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from monster.errors import SettingsError
from monster.records import Accounted, Step
from monster.slurm.accounting.clock import Clock
from monster.slurm.accounting.columns import GOOD_COMMAND
from monster.slurm.accounting.headers import Headers, Layout
from monster.slurm.accounting.lines import Found, attempt, read_rows
from monster.slurm.accounting.rows import BadLine, JobRow, StepRow
from monster.slurm.accounting.rules import job_record, step_record

# How far down a header is looked for.
_OPENING_LINES = 50
# sacct prints steps right below their job. In a file sorted since, they are found this many rows away.
_WINDOW = 2000


def read_text(
    lines: Iterator[bytes], headers: Headers, columns: Sequence[str] | None
) -> Iterator[Accounted | BadLine]:
    opening = list(islice(lines, _OPENING_LINES))
    layout, skipped = _find_layout(opening, headers, columns)
    for number, line in enumerate(opening[: max(skipped - 1, 0)], 1):
        if attempt(layout, line):
            yield BadLine(number, "it is above the header")
    numbered = enumerate(chain(opening[skipped:], lines), skipped + 1)
    yield from _with_steps(read_rows(numbered, layout, headers), headers.clock)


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


def _with_steps(rows: Iterator[Found | BadLine], clock: Clock) -> Iterator[Accounted | BadLine]:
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
