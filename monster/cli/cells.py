"""Formats values, and makes the kinds of table column that the commands share."""

from collections.abc import Callable, Sequence
from datetime import datetime, tzinfo
from typing import Any

from monster.answers.rows import Row
from monster.cli.layout import RED, UNKNOWN, YELLOW, Cell, TableColumn
from monster.cli.times import format_duration, format_time

_RED_STATES = {
    "DOWN",
    "ERROR",
    "FAIL",
    "NOT_RESPONDING",
    "INVALID_REG",
    "FAILED",
    "NODE_FAIL",
    "BOOT_FAIL",
    "OUT_OF_MEMORY",
    "TIMEOUT",
    "DEADLINE",
}
_YELLOW_STATES = {"DRAIN", "MAINTENANCE", "SUSPENDED", "REQUEUED", "PREEMPTED", "CANCELLED", "UNKNOWN"}
_SHORT_STATES = {
    "ALLOCATED": "ALLOC",
    "MAINTENANCE": "MAINT",
    "NOT_RESPONDING": "NO_RESP",
    "POWERED_DOWN": "OFF",
    "RESERVED": "RESV",
}


def format_memory(mib: float) -> str:
    if mib >= 2**20:
        return f"{mib / 2**20:.1f}TiB"
    return f"{mib / 1024:.1f}GiB" if mib >= 1024 else f"{mib:.0f}MiB"


def format_fraction(fraction: float) -> str:
    return f"{fraction:.0%}"


def format_percent(percent: float) -> str:
    return f"{percent:.1f}%"


def format_load(load: float) -> str:
    return f"{load:.2f}"


def value(key: str, show: Callable[[Any], str] = str, unknown: str = UNKNOWN) -> Cell:
    """Makes a cell that shows one field of a row, or `unknown` for None."""
    return lambda row: unknown if row[key] is None else show(row[key])


def name(title: str, key: str, rank: int = 0) -> TableColumn:
    """Makes a column of names. They are never cut short, since they are typed into the next command."""
    return TableColumn(title, value(key), rank=rank)


def led_by_cluster(fields: Sequence[str], columns: Sequence[TableColumn]) -> list[TableColumn]:
    """Puts a column of clusters first, if the rows have that field."""
    return [name("Cluster", "cluster"), *columns] if "cluster" in fields else list(columns)


def text(title: str, key: str, rank: int = 0) -> TableColumn:
    """Makes a column of free text, which may be cut short."""
    return TableColumn(title, value(key, unknown=""), rank=rank, elastic=True)


def number(
    title: str, key: str, show: Callable[[Any], str] = str, rank: int = 0, brief: str | None = None
) -> TableColumn:
    return TableColumn(title, value(key, show), right=True, rank=rank, brief_title=brief)


def memory(title: str, key: str, rank: int = 0, brief: str | None = None) -> TableColumn:
    return number(title, key, format_memory, rank, brief)


def duration(title: str, key: str, rank: int = 0) -> TableColumn:
    return number(title, key, format_duration, rank)


def time(title: str, key: str, zone: tzinfo, rank: int = 0) -> TableColumn:
    """Makes a column of times. Its brief form drops the seconds, and the year if that is this one."""
    this_year = datetime.now(zone).year

    def briefly(moment: datetime) -> str:
        local = moment.astimezone(zone)
        return f"{local:%m-%d %H:%M %Z}" if local.year == this_year else f"{local:%Y-%m-%d %H:%M %Z}"

    whole = value(key, lambda moment: format_time(moment, zone))
    return TableColumn(title, whole, rank=rank, brief_cell=value(key, briefly))


def state(title: str = "State", rank: int = 0) -> TableColumn:
    """Makes a coloured column of a job's or a node's state, with its flags."""

    def words(row: Row) -> list[str]:
        return [*(row["state"] or UNKNOWN).split("+"), *row.get("flags", ())]

    def colour(row: Row) -> str | None:
        found = set(words(row))
        if found & _RED_STATES:
            return RED
        return YELLOW if found & _YELLOW_STATES else None

    return TableColumn(
        title,
        lambda row: "+".join(words(row)),
        rank=rank,
        brief_cell=lambda row: "+".join(_SHORT_STATES.get(word, word) for word in words(row)),
        elastic=True,
        colour=colour,
    )


def exit_status(row: Row) -> str:
    """Spells the exit code and the signal as sacct does."""
    return UNKNOWN if row["exit_code"] is None else f"{row['exit_code']}:{row['exit_signal'] or 0}"


def gpus(row: Row) -> str:
    """Spells the count, model, shards and indexes of a row's GPUs, such as `2 a100 [0,1]`."""
    parts = []
    if row["gpus"]:
        parts.append(str(row["gpus"]))
        if row["gpu_model"]:
            parts.append(row["gpu_model"])
    if row.get("shards"):
        parts.append(f"{row['shards']} shards")
    if row.get("gpu_indexes"):
        parts.append(f"[{','.join(map(str, row['gpu_indexes']))}]")
    return " ".join(parts)


def remarks(row: Row) -> str:
    return ", ".join(word for word in ("suspended", "estimated") if row.get(word))
