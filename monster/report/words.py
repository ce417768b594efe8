"""Figures and names as the report spells them."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

from monster.report.outlook import Outlook
from monster.report.trends import Crossing, Trend

UNKNOWN = "\N{EN DASH}"
RESOURCES = {"cpu": "CPUs", "memory": "memory", "gpu": "GPUs"}
UNITS = {"cpu": "CPUs", "memory": "GiB", "gpu": "GPUs"}
HOURS = {"cpu": "CPU-hours", "memory": "GiB-hours", "gpu": "GPU-hours"}
CLASSES = {
    "allocated": ("Allocated", "held by jobs"),
    "idle": ("Idle", "free for a job"),
    "unallocatable": ("Unusable", "free, but on a node that could take no job"),
    "reserved": ("Reserved", "set aside, and not used"),
    "maintenance": ("Maintenance", "planned downtime"),
    "powered_down": ("Powered down", "switched off to save power"),
    "down": ("Down", "failed or drained"),
    "unobserved": ("Unobserved", "not being watched"),
}
CAUSES = {
    "lacking_cpus": "their nodes had run out of CPUs",
    "lacking_memory": "their nodes had run out of memory",
    "lacking_gpus": "their nodes had run out of GPUs",
    "held_exclusively": "a job had the node to itself",
}
WAIT_KINDS = {
    "hardware": "The hardware was busy, down or reserved",
    "licenses": "No software licence was free",
    "priority": "Other jobs were ahead in the queue",
    "limits": "A limit on the user, account or partition",
    "own": "The user's own hold, dependency or start time",
    "held": "Held by an administrator or by Slurm",
    "other": "Other reasons",
}
STATES = {"TIMEOUT": "timed out", "NODE_FAIL": "lost to a node failure", "UNKNOWN": "with an unknown end"}
WASTE = {
    "unused_cpu": ("CPUs held but not computing", "CPU-hours"),
    "unused_memory": ("Memory held but never filled", "GiB-hours"),
    "unused_gpu": ("GPUs held but not computing", "GPU-hours"),
    "lost_cpu": ("Jobs that failed or had to restart", "CPU-hours"),
}


def number(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if 0 < abs(value) < 0.05:
        return "<0.1"
    return f"{value:,.0f}" if abs(value) >= 9.95 or value == int(value) else f"{value:.1f}"


def money(value: float | None, currency: str) -> str:
    return UNKNOWN if value is None else f"{value:,.2f} {currency}".rstrip()


def percent(share: float | None) -> str:
    """Never 0% for a little, or 100% for nearly all."""
    if share is None:
        return UNKNOWN
    share = round(share, 9)
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    for unit, size, least in (("days", 86_400, 2), ("h", 3600, 1), ("min", 60, 1)):
        if seconds >= least * size:
            return f"{number(seconds / size)}\N{NO-BREAK SPACE}{unit}"
    return f"{seconds:.0f}\N{NO-BREAK SPACE}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def period(start: datetime, end: datetime) -> str:
    if start.time() == end.time() == time():
        last = end - timedelta(days=1)
        if start.day == end.day == 1 and (start.year, start.month) == (last.year, last.month):
            return f"{start:%B %Y}"
        return day(start) if last == start else f"{day(start)} to {day(last)}"
    return f"{day(start)} {start:%H:%M} to {day(end)} {end:%H:%M}"


def size(up_to_cpus: int | None) -> str:
    if up_to_cpus is None:
        return "unknown"
    return "1 CPU" if up_to_cpus == 1 else f"{up_to_cpus // 4 + 1:,} to {up_to_cpus:,} CPUs"


def resource(name: str, gpu_model: str | None) -> str:
    return f"{gpu_model} GPUs" if gpu_model else "Memory" if name == "memory" else RESOURCES[name]


def pool(outlook: Outlook) -> str:
    if outlook.kind == "gpu_model":
        return f"{outlook.gpu_model or 'untyped'} GPUs"
    return f"partition {outlook.partition}" if outlook.partition else "the whole cluster"


def heading(outlook: Outlook) -> str:
    """Slurm's names keep their case."""
    name = pool(outlook).removeprefix("the ") if outlook.kind == "cluster" else pool(outlook)
    return name if outlook.gpu_model else name[0].upper() + name[1:]


def demand_for(outlook: Outlook) -> str:
    """The resource that binds first, and where."""
    if outlook.kind == "gpu_model":
        return pool(outlook)
    return RESOURCES[outlook.trends[0].resource] + (
        f" in partition {outlook.partition}" if outlook.partition else ""
    )


def direction(trend: Trend) -> str:
    if trend.forecast is None:
        return UNKNOWN
    if monthly := trend.forecast.growth_per_week * 365.25 / 12 / 7:
        verb = "growing" if monthly > 0 else "falling"
        return f"{verb} by {number(abs(monthly))} {UNITS[trend.resource]} a month"
    return "level since a step" if trend.forecast.shape == "step" else "no clear trend"


def when(crossing: Crossing | None) -> str:
    """When demand passes the target."""
    if crossing is None:
        return UNKNOWN
    if crossing.verdict == "already":
        return "already above"
    if crossing.expected:
        return f"about {day(crossing.expected)}"
    return "unlikely" if crossing.earliest else "not within six months"


def dates(crossing: Crossing | None) -> str:
    """The range in which it may."""
    if crossing is None or crossing.earliest is None:
        return ""
    if crossing.latest:
        return f"between {day(crossing.earliest)} and {day(crossing.latest)}"
    if crossing.expected:
        return f"from {day(crossing.earliest)} to beyond six months"
    return f"a busy week could, from {day(crossing.earliest)}"
