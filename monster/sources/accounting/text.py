"""Reads sacct's text: finds its layout, and gives each job its steps."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain

from monster.errors import SettingsError
from monster.records import Accounted, Step
from monster.sources.accounting import messages
from monster.sources.accounting.clock import Clock
from monster.sources.accounting.columns import GOOD_COMMAND, UNIDENTIFIED
from monster.sources.accounting.headers import Headers, Layout, attempt
from monster.sources.accounting.lines import Found, read_rows
from monster.sources.accounting.plausible import future
from monster.sources.accounting.rows import BadLine, JobRow, StepRow
from monster.sources.accounting.rules import job_record, step_record

# How far down a header is looked for.
_OPENING_LINES = 50
# sacct prints steps right below their job. In a file sorted since, they are found this many rows away.
_WINDOW = 2000
# A job as the file spells it, its row, its steps, and the number of its line.
_Job = tuple[str, JobRow, dict[str, Step], int]


def read_text(
    lines: Iterator[bytes], headers: Headers, columns: Sequence[str] | None, latest: int
) -> Iterator[Accounted | BadLine]:
    numbered = enumerate(lines, 1)
    opening: list[tuple[int, bytes]] = []
    failed = False
    for number, line in numbered:
        if line.startswith(messages.PREFIX) and not any(text.strip() for _, text in opening):
            for error in messages.report(number, line, headers.notify):
                failed = True
                yield error
            continue
        opening.append((number, line))
        if len(opening) == _OPENING_LINES:
            break
    if failed and not any(line.strip() for _, line in opening):
        return
    layout, skipped = _find_layout([line for _, line in opening], headers, columns)
    for number, line in opening[: max(skipped - 1, 0)]:
        if line.startswith(messages.PREFIX):
            yield from messages.report(number, line, headers.notify)
        elif attempt(layout, line):
            yield BadLine(number, "it is above the header")
    yield from _with_steps(
        read_rows(chain(opening[skipped:], numbered), layout, headers), headers.clock, latest
    )


def _find_layout(lines: list[bytes], headers: Headers, columns: Sequence[str] | None) -> tuple[Layout, int]:
    for number, (line, following) in enumerate(zip(lines, [*lines[1:], b""], strict=False), 1):
        if (number == 1 or not columns) and (layout := headers.layout(line, following)):
            return layout, number
    if columns:
        return headers.named(columns, [line for line in lines if not line.startswith(messages.PREFIX)]), 0
    if not (first := next(filter(bytes.strip, lines), None)):
        raise SettingsError("the file is empty: check that sacct ran without an error")
    if b"\0" in first:
        raise SettingsError("the file is not UTF-8 text: save it as that, plain or compressed with gzip")
    # A message below a pasted command says more than the command does.
    first = next((line for line in lines if line.startswith(messages.PREFIX)), first)
    advice = f"{headers.delimiter_advice(lines)} Name its columns with --columns".lstrip()
    raise SettingsError(
        f"the file has no header of sacct's columns: it holds {first[:80].decode(errors='replace')!r}. "
        f"{advice}, or make a file with: {GOOD_COMMAND}"
    )


def _with_steps(rows: Iterator[Found | BadLine], clock: Clock, latest: int) -> Iterator[Accounted | BadLine]:
    jobs: deque[_Job] = deque()
    newest: dict[str, _Job] = {}
    strays: dict[str, list[tuple[int, str, StepRow]]] = {}
    stray_count = last_submit = 0
    above: _Job | None = None
    for item in rows:
        if isinstance(item, BadLine):
            # It may have been another run of the same job.
            above = None
            yield item
            continue
        number, _, (key, step, row) = item
        if isinstance(row, StepRow):
            if row.start > latest or row.end > latest:
                yield BadLine(number, future(latest, 0, row.start, row.end))
                continue
            job = newest.get(key)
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
        jobs.append(above := (key, row, {}, number))
        newest[key] = above
        if strays and key in strays:
            strays[key] = [stray for stray in strays[key] if not _adopt(*stray[1:], row, above[2], clock)]
        if len(jobs) > _WINDOW:
            oldest = jobs.popleft()
            if newest[oldest[0]] is oldest:
                del newest[oldest[0]]
            yield _record(oldest, latest)
    for job in jobs:
        yield _record(job, latest)
    yield from _reported(strays)


def _record(job: _Job, latest: int) -> Accounted | BadLine:
    """A job is judged only once it has its steps, so that they are left out with it and not one by one."""
    key, row, steps, number = job
    if row.job_id == UNIDENTIFIED:
        return BadLine(
            number,
            f"job {key[:40]} is part of an array or a heterogeneous job, and only the column JobIDRaw "
            "identifies such a run: add that to sacct --format",
        )
    try:
        return job_record(row, tuple(steps.values()), latest)
    except ValueError as error:
        return BadLine(number, str(error))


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
