"""The kinds of column that the commands share."""

from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import Any

from monster.cli.layout import RED, UNKNOWN, YELLOW, Cell, Column, Row
from monster.cli.times import show_duration, show_time

_BAD = {"DOWN", "ERROR", "FAIL", "NOT_RESPONDING", "INVALID_REG", "FAILED", "NODE_FAIL", "BOOT_FAIL"}
_BAD |= {"OUT_OF_MEMORY", "TIMEOUT", "DEADLINE"}
_DOUBTFUL = {"DRAIN", "MAINTENANCE", "SUSPENDED", "REQUEUED", "PREEMPTED", "CANCELLED", "UNKNOWN"}
_SHORT_STATES = {
    "ALLOCATED": "ALLOC",
    "MAINTENANCE": "MAINT",
    "NOT_RESPONDING": "NO_RESP",
    "POWERED_DOWN": "OFF",
    "RESERVED": "RESV",
}


def show_memory(mib: float) -> str:
    if mib >= 2**20:
        return f"{mib / 2**20:.1f}TiB"
    return f"{mib / 1024:.1f}GiB" if mib >= 1024 else f"{mib:.0f}MiB"


def show_share(fraction: float) -> str:
    return f"{fraction:.0%}"


def show_percent(percent: float) -> str:
    return f"{percent:.1f}%"


def show_load(load: float) -> str:
    return f"{load:.2f}"


def value(key: str, show: Callable[[Any], str] = str, unknown: str = UNKNOWN) -> Cell:
    return lambda row: unknown if row[key] is None else show(row[key])


def name(title: str, key: str, rank: int = 0) -> Column:
    """Never cut short, since it is typed into the next command."""
    return Column(title, value(key), rank=rank)


def text(title: str, key: str, rank: int = 0) -> Column:
    return Column(title, value(key, unknown=""), rank=rank, elastic=True)


def number(
    title: str, key: str, show: Callable[[Any], str] = str, rank: int = 0, brief: str | None = None
) -> Column:
    return Column(title, value(key, show), right=True, rank=rank, brief_title=brief)


def memory(title: str, key: str, rank: int = 0, brief: str | None = None) -> Column:
    return number(title, key, show_memory, rank, brief)


def duration(title: str, key: str, rank: int = 0) -> Column:
    return number(title, key, show_duration, rank)


def time(title: str, key: str, zone: tzinfo, rank: int = 0) -> Column:
    this_year = datetime.now(zone).year

    def briefly(moment: datetime) -> str:
        local = moment.astimezone(zone)
        return f"{local:%m-%d %H:%M %Z}" if local.year == this_year else f"{local:%Y-%m-%d %H:%M %Z}"

    whole = value(key, lambda moment: show_time(moment, zone))
    return Column(title, whole, rank=rank, brief_cell=value(key, briefly))


def state(title: str = "State", rank: int = 0) -> Column:
    def words(row: Row) -> list[str]:
        return [*(row["state"] or UNKNOWN).split("+"), *row.get("flags", ())]

    def colour(row: Row) -> str | None:
        found = set(words(row))
        return RED if found & _BAD else YELLOW if found & _DOUBTFUL else None

    return Column(
        title,
        lambda row: "+".join(words(row)),
        rank=rank,
        brief_cell=lambda row: "+".join(_SHORT_STATES.get(word, word) for word in words(row)),
        elastic=True,
        colour=colour,
    )


def exit_status(row: Row) -> str:
    """As sacct spells it."""
    return UNKNOWN if row["exit_code"] is None else f"{row['exit_code']}:{row['exit_signal'] or 0}"


def gpus(row: Row) -> str:
    """Such as `2 a100 [0,1]`."""
    indexes = ",".join(map(str, row.get("gpu_indexes", ())))
    parts = (
        row["gpus"] and str(row["gpus"]),
        row["gpus"] and row["gpu_model"],
        row.get("shards") and f"{row['shards']} shards",
        indexes and f"[{indexes}]",
    )
    return " ".join(filter(None, parts))


def remarks(row: Row) -> str:
    return ", ".join(word for word in ("suspended", "estimated") if row.get(word))
