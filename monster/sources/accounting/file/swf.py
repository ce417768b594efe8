"""Reads the Standard Workload Format of the Parallel Workloads Archive, which has 18 numbers for each job."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from monster.errors import SettingsError
from monster.records import VANISHED, AccountingRow, Run
from monster.sources.accounting.bad_lines import MESSAGE_PREFIX, BadLine, Notify, report_message
from monster.sources.accounting.runs.time_checks import check_past

_JOB = re.compile(rb"\s*(?:-?\d{1,12}(?:\.\d*)?\s+){17}-?\d{1,12}(?:\.\d*)?\s*")
_COMMENT = re.compile(rb"\s*;\s*(?:(\w+):\s*(\S{1,20}))?")
_STATES = {0: "FAILED", 1: "COMPLETED", 5: "CANCELLED"}
# Lines for the parts of a job that was swapped out.
_PARTS = (2, 3, 4)
# Keeps a product of two huge numbers within a column of the database.
_MAX_MEMORY_MIB = 2**62


class _SwfLine(NamedTuple):
    """The first 16 numbers of a line, with None for the format's -1. Times are in seconds."""

    job_id: float | None
    # Counted from the file's UnixStartTime.
    submit: float | None
    wait: float | None
    run_time: float | None
    cpus: float | None
    cpu_seconds_per_cpu: float | None
    used_kib_per_cpu: float | None
    requested_cpus: float | None
    time_limit: float | None
    requested_kib_per_cpu: float | None
    status: float | None
    user: float | None
    group: float | None
    executable: float | None
    queue: float | None
    partition: float | None


def is_swf(opening: bytes) -> bool:
    """Tells from the first bytes of a file whether it is in this format."""
    lines = [line for line in opening.splitlines() if line.strip() and not line.startswith(MESSAGE_PREFIX)]
    first = next((line for line in lines if not _COMMENT.match(line)), None)
    return b"UnixStartTime:" in opening if first is None else bool(_JOB.fullmatch(first))


def read_swf(lines: Iterator[bytes], latest: int, notify: Notify) -> Iterator[AccountingRow | BadLine]:
    notes: dict[bytes, bytes] = {}
    for number, line in enumerate(lines, 1):
        if not _JOB.fullmatch(line):
            if comment := _COMMENT.match(line):
                if comment[1] in (b"UnixStartTime", b"Preemption"):
                    notes[comment[1]] = comment[2]
            elif line.startswith(MESSAGE_PREFIX):
                yield from report_message(number, line, notify)
            elif line.strip():
                yield BadLine(number, "it is not the 18 numbers of the Standard Workload Format")
            continue
        if not (origin := notes.get(b"UnixStartTime", b"")).isdigit():
            raise SettingsError(
                "the file is in the Standard Workload Format, but does not say when its times count from: "
                "add a first line such as '; UnixStartTime: 843480031'"
            )
        numbers = map(float, line.split()[: len(_SwfLine._fields)])
        values = _SwfLine(*(None if each < 0 else each for each in numbers))
        if values.status in _PARTS:
            # With "Double", another line sums the parts up.
            if notes.get(b"Preemption") != b"Double":
                yield BadLine(number, "it is one part of a preempted job, and has no submit time of its own")
            continue
        try:
            yield _record(int(origin), values, latest)
        except ValueError as error:
            yield BadLine(number, str(error))


def _record(origin: int, line: _SwfLine, latest: int) -> AccountingRow:
    job_id, offset, wait, length = map(_whole, (line.job_id, line.submit, line.wait, line.run_time))
    if job_id is None or offset is None:
        raise ValueError("it has no job number or no submit time")
    submit = origin + offset
    start = submit + (wait or 0)
    end = start + (length or 0)
    check_past(latest, submit, start, end)
    status = _whole(line.status)
    state = VANISHED if status is None else _STATES.get(status, VANISHED)
    started = length is not None and (length > 0 or state != "CANCELLED")
    held_cpus = _whole(line.cpus) if started else None
    asked_cpus, limit = _whole(line.requested_cpus), _whole(line.time_limit)
    cpus = held_cpus or asked_cpus or None
    memory = cpu_seconds = None
    if cpus and line.requested_kib_per_cpu:
        memory = min(round(line.requested_kib_per_cpu * cpus / 1024), _MAX_MEMORY_MIB)
    if cpus and started and line.cpu_seconds_per_cpu:
        cpu_seconds = line.cpu_seconds_per_cpu * cpus
    run = Run(
        job_id,
        submit,
        state,
        partition=_name(line.partition),
        qos=_name(line.queue),
        user_id=_whole(line.user),
        user_name=_name(line.user),
        group_id=_whole(line.group),
        cpus=cpus,
        memory_mib=memory,
        gpus=None,
        shards=None,
        exclusive=None,
        restarts=None,
        requested_gpus=None,
        requested_cpus=asked_cpus,
        requested_memory_mib=memory,
        time_limit_minutes=math.ceil(limit / 60) if limit else None,
        start_time=start if started else None,
        end_time=end,
        # The end is counted from the start, so it is the earliest that it can have been.
        estimated=wait is None or (length is None and state != "CANCELLED"),
        polled=False,
        start_estimated=wait is None,
        size_estimated=started and not held_cpus and bool(asked_cpus),
    )
    return AccountingRow(
        run,
        elapsed_seconds=length if started else None,
        cpu_seconds=cpu_seconds,
        max_rss_mib=line.used_kib_per_cpu / 1024 if started and line.used_kib_per_cpu else None,
    )


def _whole(number: float | None) -> int | None:
    return None if number is None else round(number)


def _name(number: float | None) -> str | None:
    """Spells the number that stands for a user, a queue or a partition."""
    return None if number is None else str(round(number))
