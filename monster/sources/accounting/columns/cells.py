"""Reads one value as sacct prints it. Each function raises ValueError for anything else."""

import functools
import math
import re
from collections.abc import Callable
from typing import TypeVar

from monster.records import Gpus
from monster.sources.accounting.job_rows import PLAIN_JOB, STATES, ExitAndSignal, JobPosition, TresList
from monster.sources.slurm.gres import count_tasks, gpus_in, parse_tres
from monster.sources.slurm.sentinels import SENTINELS_32

T = TypeVar("T")

# R's data.table saves an empty value as "", and its other writers as NA.
BLANK = frozenset({"", '""', "Unknown", "None", "N/A", "NA", "INVALID"})
_NO_LIMIT = frozenset({"UNLIMITED", "Partition_Limit", "INFINITE"})
# Larger values are Slurm's sentinels, or sums and means of them.
MAX_MEASURE = 2**57
# More than a million CPUs use in three months.
_MAX_CPU_SECONDS = 2**43
_MAX_CELL = 4096
# What old releases print for a size that is a sentinel: 2**64 is 16 of a unit that has no letter.
_SENTINEL_SIZE = "16?"
# Old releases leak the bit of a memory request that means "per CPU".
_PER_CPU_FLAG = 2**31
_POWERS = {unit: power for power, unit in enumerate(("", *"KMGTPE"))}
_SCALED = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)([KMGTPE]?)")
_DURATION = re.compile(r"(?:(?:(\d{1,9})-)?(\d{1,9}):)?([0-5]?\d):([0-5]\d(?:\.\d{1,6})?)", re.ASCII)
_EXIT = re.compile(r"(\d{1,3}):(\d{1,3})", re.ASCII)
_RESOURCE = r"[A-Za-z][^=,| \t\r\n]*+=[0-9][0-9.:-]*+[KMGTPE]?+"
_TRES = re.compile(f"{_RESOURCE}(?:,{_RESOURCE})*+")
_NOT_TRES = "is not a list such as cpu=2,mem=4G"
_ENERGY = re.compile(r",energy=([0-9]+)(?=,|$)")
_JOB = re.compile(r"(\d{1,10})(?:_(\d{1,10})|_\[([\d,:%.-]+)\]|\+(\d{1,10}))?", re.ASCII)
_STEP = re.compile(r"batch|extern|interactive|TBD|\d{1,10}(?:\+\d{1,10})?", re.ASCII)
# Looking up ":MM:SS" and ".mmm" is quicker than parsing them.
SECONDS_INTO_HOUR = {f":{second // 60:02}:{second % 60:02}": second for second in range(3600)}
_THOUSANDTHS = {f".{each:03}": each / 1000 for each in range(1000)}
# For columns whose values seldom repeat but on the next row. Their usual spelling has a short cut.
_briefly_cached = functools.lru_cache(64)


def cached(read: Callable[[str], T]) -> Callable[[str], T]:
    """Strips a cell, refuses a huge one, and remembers what `read` makes of it.

    Most columns repeat a few values, so this is what makes reading fast.
    """

    @functools.lru_cache(2**13)
    def read_cell(text: str) -> T:
        if len(text) > _MAX_CELL:
            raise ValueError("is too long")
        return read(text.strip(" "))

    return read_cell


def _scaled(text: str, base: int = 1024) -> float | None:
    """Reads a number with an optional unit, such as 1.50G."""
    if match := _SCALED.fullmatch(text):
        if text[-4:-3] == "." and not match[2]:
            raise ValueError("may have a thousands separator: save the file without them")
        number = float(match[1]) * base ** _POWERS[match[2]]
        return number if number < MAX_MEASURE else None
    if text in BLANK or text == _SENTINEL_SIZE:
        return None
    raise ValueError("is not a number such as 12 or 1.50G")


def _whole(text: str, base: int = 1024) -> int | None:
    number = _scaled(text, base)
    if number and number % 1 and text[-1].isdigit():
        raise ValueError("is not a whole number")
    return None if number is None or number in SENTINELS_32 else round(number)


def _duration(text: str) -> float | None:
    if match := _DURATION.fullmatch(text):
        days, hours, minutes, seconds = match.groups("0")
        return int(days) * 86400 + int(hours) * 3600 + int(minutes) * 60 + float(seconds)
    if text in BLANK or text in _NO_LIMIT:
        return None
    raise ValueError("is not a duration such as 1-02:03:04")


_any_count = cached(_whole)
_any_duration = cached(_duration)


@_briefly_cached
def count(text: str) -> int | None:
    return int(text) if len(text) < 10 and text.isdecimal() else _any_count(text)


@_briefly_cached
def cpu_seconds(text: str) -> float | None:
    """Reads a CPU time, which sacct prints as MM:SS.mmm while it is under an hour."""
    whole, fraction = SECONDS_INTO_HOUR.get(":" + text[:5]), _THOUSANDTHS.get(text[5:])
    if whole is not None and fraction:
        return whole + fraction
    return seconds(text) if text[-6:] in SECONDS_INTO_HOUR else _any_duration(text)


@cached
def joules(text: str) -> int | None:
    return _whole(text, 1000)


@_briefly_cached
def seconds(text: str) -> int | None:
    """Reads a duration such as 1-02:03:04."""
    if (into := SECONDS_INTO_HOUR.get(text[-6:])) is not None:
        return _seconds_in_hours(text[:-6]) + into
    return _any_seconds(text)


@cached
def _seconds_in_hours(text: str) -> int:
    return int(_duration(f"{text}:00:00") or 0)


@cached
def _any_seconds(text: str) -> int | None:
    if text.count(":") == 1:
        raise ValueError("is not a duration such as 02:03:04")
    return None if (length := _duration(text)) is None else int(length)


@cached
def minutes(text: str) -> int | None:
    """Reads a duration, and rounds it up to whole minutes."""
    length = seconds(text)
    return None if length is None else math.ceil(length / 60)


@cached
def raw_minutes(text: str) -> int | None:
    return None if text in _NO_LIMIT else _whole(text)


@_briefly_cached
def mebibytes(text: str) -> float | None:
    if text[-1:] == "K" and len(text) < 14 and (digits := text[:-1]).isdecimal():
        return int(digits) / 1024
    return _any_size(text)


@cached
def _any_size(text: str) -> float | None:
    return None if (size := _scaled(text)) is None else size / 2**20


@cached
def requested_memory(text: str) -> tuple[int, str] | None:
    """Reads ReqMem as MiB and what they are for: "c" a CPU, "n" a node, or "" the job."""
    amount = text[:-1] if text.endswith(("c", "n", "?")) else text
    if not (size := _scaled(amount + "M" if amount[-1:].isdigit() else amount)):
        return None
    mib, per = round(size / 2**20), text[len(amount) :].strip("?")
    if per and _PER_CPU_FLAG < mib < 2 * _PER_CPU_FLAG:
        return mib - _PER_CPU_FLAG, "c"
    return mib, per


@cached
def state(text: str) -> tuple[str, int | None]:
    """Reads a state, and the uid in "CANCELLED by 1000"."""
    word, _, user = text.upper().partition(" BY ")
    if word not in STATES or (user and not re.fullmatch("-?[0-9]{1,10}", user)):
        raise ValueError("is not a job state")
    return word, int(user) if user.isdigit() and int(user) not in SENTINELS_32 else None


@cached
def exit_code(text: str) -> ExitAndSignal:
    if match := _EXIT.fullmatch(text):
        return int(match[1]), int(match[2]) or None
    if text in BLANK:
        return None, None
    raise ValueError("is not an exit code such as 1:0")


@cached
def resources(text: str) -> TresList:
    if text in BLANK:
        return TresList()
    if not _TRES.fullmatch(text):
        raise ValueError(_NOT_TRES)
    # Energy differs from job to job, and the rest seldom does.
    if energy := _ENERGY.search(text):
        rest = resources(text[: energy.start()] + text[energy.end() :])
        return TresList(rest.text, rest.tres, _whole(energy[1]))
    tres = parse_tres(text)
    names = [entry.partition("=")[0] for entry in text.split(",")]
    if len(set(names)) < len(names):
        raise ValueError("names a resource twice")
    if max(tres.cpus or 0, tres.nodes or 0, tres.gpus.shards, *tres.gpus.counts) >= MAX_MEASURE:
        raise ValueError("holds an impossible count")
    return TresList(text, tres)


def totals(text: str) -> tuple[float | None, float | None, str]:
    """Reads memory and GPU use from TRESUsageInTot, and keeps its text for the few that need `total_cpu`."""
    text = text.strip(" ")
    if text in BLANK:
        return None, None, ""
    if not _TRES.fullmatch(text):
        raise ValueError(_NOT_TRES)
    memory = f",{text}".partition(",mem=")[2].partition(",")[0]
    memory_mib = mebibytes(memory) if memory else None
    if "gres/gpuutil=" not in text:
        return memory_mib, None, text
    return memory_mib, _scaled(text.partition("gres/gpuutil=")[2].partition(",")[0]), text


def total_cpu(text: str) -> int | None:
    """Gives the CPU seconds in TRESUsageInTot, or None for a sentinel, which reads as millions of days."""
    try:
        length = seconds(f",{text}".partition(",cpu=")[2].partition(",")[0])
    except ValueError:
        return None
    return length if length and length < _MAX_CPU_SECONDS else None


@cached
def gres(text: str) -> Gpus | None:
    """Reads the GPUs in AllocGRES or ReqGRES, and gives None for a list that names only other things.

    Those may be GPUs all the same: old releases print a number for a name that they do not know.
    """
    gpus = gpus_in(text.removeprefix("PER_NODE:"))
    return gpus if not text or 0 < sum(gpus.counts) < 2**31 else None


@functools.lru_cache(2**12)
def node_list(text: str) -> str:
    if "=" in text or text.endswith(",") or text.count("[") != text.count("]"):
        raise ValueError("is not a list of nodes")
    return text.strip()


def alternatives(text: str) -> str:
    """Checks a list of licenses or features. A `|` between two of them means either."""
    if text and "" in text.split("|"):
        raise ValueError("has a | with nothing on one side")
    return text


def job_id(text: str) -> tuple[int, JobPosition]:
    """Gives the leading number of `12`, `12_3`, `12_[1-9%2]` or `12+1`, and what the rest says."""
    if len(text) < 11 and text.isdecimal() and (number := int(text)):
        return number, PLAIN_JOB
    if not (match := _JOB.fullmatch(text)) or not (number := int(match[1])):
        raise ValueError("is not a job id")
    _, task, tasks, offset = match.groups()
    if task:
        return number, JobPosition(number, int(task))
    if offset:
        return number, JobPosition(het_job_id=number, het_job_offset=int(offset))
    if not tasks:
        return number, PLAIN_JOB
    limit = tasks.partition("%")[2]
    try:
        size = count_tasks(tasks)[0]
    except ValueError:
        raise ValueError("is not a job id") from None
    return number, JobPosition(number, None, tasks, size, int(limit[:10]) if limit.isdigit() else None)


def split_step(text: str) -> tuple[str, str]:
    """Splits `12_3.batch` into the job and the step, which is empty on the job's own row."""
    if text.isdecimal():
        return text, ""
    job, dot, step = text.strip(" ").partition(".")
    if "[" in job:
        return job + dot + step, ""
    return job, _step(step) if dot else ""


@cached
def _step(text: str) -> str:
    if not _STEP.fullmatch(text):
        raise ValueError("is not a job id")
    return text


def any_id(text: str) -> None:
    """Checks the id of a job or of a step."""
    job_id(split_step(text)[0])
