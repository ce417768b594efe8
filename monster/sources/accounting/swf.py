"""The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job, with -1 for unknown."""

import re
from collections.abc import Iterator

from monster.errors import SettingsError
from monster.records import VANISHED, Accounted, Run
from monster.sources.accounting import messages
from monster.sources.accounting.plausible import check_past
from monster.sources.accounting.rows import BadLine

_JOB = re.compile(rb"\s*(?:-?\d{1,12}(?:\.\d*)?\s+){17}-?\d{1,12}(?:\.\d*)?\s*")
_COMMENT = re.compile(rb"\s*;\s*(?:(\w+):\s*(\S{1,20}))?")
_STATES = {0: "FAILED", 1: "COMPLETED", 5: "CANCELLED"}
# Lines for the parts of a job that was swapped out.
_PARTS = (2, 3, 4)


def is_swf(opening: bytes) -> bool:
    lines = [line for line in opening.splitlines() if line.strip() and not line.startswith(messages.PREFIX)]
    first = next((line for line in lines if not _COMMENT.match(line)), None)
    return b"UnixStartTime:" in opening if first is None else bool(_JOB.fullmatch(first))


def read_swf(lines: Iterator[bytes], latest: int, notify: messages.Notify) -> Iterator[Accounted | BadLine]:
    notes: dict[bytes, bytes] = {}
    for number, line in enumerate(lines, 1):
        if not _JOB.fullmatch(line):
            if comment := _COMMENT.match(line):
                if comment[1] in (b"UnixStartTime", b"Preemption"):
                    notes[comment[1]] = comment[2]
            elif line.startswith(messages.PREFIX):
                yield from messages.report(number, line, notify)
            elif line.strip():
                yield BadLine(number, "it is not the 18 numbers of the Standard Workload Format")
            continue
        if not (origin := notes.get(b"UnixStartTime", b"")).isdigit():
            raise SettingsError(
                "the file is in the Standard Workload Format, but does not say when its times count from: "
                "add a first line such as '; UnixStartTime: 843480031'"
            )
        values = [None if value < 0 else value for value in map(float, line.split())]
        if values[10] in _PARTS:
            # With "Double", another line sums the parts up.
            if notes.get(b"Preemption") != b"Double":
                yield BadLine(number, "it is one part of a preempted job, and has no submit time of its own")
            continue
        try:
            yield _job(int(origin), values, latest)
        except ValueError as error:
            yield BadLine(number, str(error))


def _job(origin: int, values: list[float | None], latest: int) -> Accounted:
    whole = [None if value is None else round(value) for value in values]
    job_id, offset, wait, length, cpus, _, _, asked_cpus, limit, _, status, user, group = whole[:13]
    cpu_seconds_each, used_kib_each, asked_kib_each = values[5], values[6], values[9]
    queue, partition = (None if each is None else str(each) for each in whole[14:16])
    if job_id is None or offset is None:
        raise ValueError("it has no job number or no submit time")
    submit = origin + offset
    start = submit + (wait or 0)
    end = start + (length or 0)
    check_past(latest, submit, start, end)
    state = VANISHED if status is None else _STATES.get(status, VANISHED)
    started = length is not None and (length > 0 or state != "CANCELLED")
    size_estimated = started and not cpus and bool(asked_cpus)
    cpus = (cpus if started else None) or asked_cpus or None
    memory = min(round(asked_kib_each * cpus / 1024), 2**62) if asked_kib_each and cpus else None
    run = Run(
        job_id,
        submit,
        state,
        partition=partition,
        qos=queue,
        user_id=user,
        user_name=None if user is None else str(user),
        group_id=group,
        cpus=cpus,
        memory_mib=memory,
        gpus=None,
        shards=None,
        exclusive=None,
        restarts=None,
        requested_gpus=None,
        requested_cpus=asked_cpus,
        requested_memory_mib=memory,
        time_limit_minutes=-(-limit // 60) if limit else None,
        start_time=start if started else None,
        end_time=end,
        # The end is counted from the start, so it is the earliest that it can have been.
        estimated=wait is None or (length is None and state != "CANCELLED"),
        polled=False,
        start_estimated=wait is None,
        size_estimated=size_estimated,
    )
    return Accounted(
        run,
        elapsed_seconds=length if started else None,
        cpu_seconds=cpu_seconds_each * cpus if started and cpu_seconds_each and cpus else None,
        max_rss_mib=used_kib_each / 1024 if started and used_kib_each else None,
    )
