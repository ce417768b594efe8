"""How `monster node`, `job` and `jobs` look."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import Any

from monster.answers.job_story import AFTERMATH
from monster.answers.rows import Rows
from monster.cli import cells
from monster.cli.cells import duration, memory, name, number, show_load, show_memory, show_share, text, value
from monster.cli.layout import UNKNOWN, Column, Row, print_card, print_title, terminal_width
from monster.cli.output import Output
from monster.cli.times import show_duration

_BARS = "▁▂▃▄▅▆▇█"
# More runs than this are a table, not a card each.
_MOST_CARDS = 6
_GPUS = Column("GPUs", cells.gpus, rank=1, elastic=True)
_REMARKS = Column("Note", cells.remarks, rank=4)
_EFFICIENCY = (
    number("CPU eff.", "cpu_efficiency", show_share, 5, "CPU\neff."),
    number("Memory eff.", "memory_efficiency", show_share, 6, "Mem\neff."),
    number("GPU eff.", "gpu_efficiency", show_share, 8, "GPU\neff."),
    number("Limit used", "time_limit_use", show_share, 14, "Limit\nused"),
)


def _period(zone: tzinfo, end_rank: int = 2) -> tuple[Column, Column]:
    return cells.time("From", "start_time", zone, 1), cells.time("To", "end_time", zone, end_rank)


def _share(zone: tzinfo) -> tuple[Column, ...]:
    ids = Column("CPU ids", value("cpu_ids"), rank=9, elastic=True)
    return number("CPUs", "cpus"), ids, memory("Memory", "memory_mib", 2), _GPUS, *_period(zone, 3), _REMARKS


def _holders(zone: tzinfo, *where: Column) -> tuple[Column, ...]:
    who = name("Job", "job"), name("User", "user_name"), name("Account", "account", 8)
    return *where, *who, *_share(zone), cells.state("Last state", 5), text("Name", "name", 7)


def _states(zone: tzinfo) -> tuple[Column, ...]:
    return *_period(zone), cells.state(), name("Set by", "reason_user", 3), text("Reason", "reason")


def _gaps(output: Output, gaps: Rows) -> None:
    columns = (*_period(output.zone), duration("For", "seconds"), text("Error", "error"))
    output.section("Gaps: no poll saw these times", gaps, columns)


def job_list(zone: tzinfo) -> tuple[Column, ...]:
    return (
        name("Job", "job"),
        name("User", "user_name"),
        name("Account", "account", 12),
        Column("Partition", value("partition"), rank=9, elastic=True),
        cells.state(),
        Column("Exit", cells.exit_status, right=True, rank=13),
        cells.time("Submitted", "submit_time", zone, 16),
        cells.time("Started", "start_time", zone, 1),
        duration("Waited", "wait_seconds", 11),
        duration("Elapsed", "elapsed_seconds", 2),
        number("CPUs", "cpus", rank=3),
        memory("Memory", "memory_mib", 10),
        number("GPUs", "gpus", rank=7),
        memory("MaxRSS", "max_rss_mib", 17),
        *_EFFICIENCY,
        text("Nodes", "node_list", 15),
        text("Name", "name", 4),
    )


def print_node(output: Output, story: Mapping[str, Rows], only: str | None) -> None:
    zone, (node,) = output.zone, story["node"].rows
    card = (
        *(name("Node", "node"), text("Hostname", "hostname"), text("BMC", "bmc")),
        *(text("BMC address", "bmc_address"), text("Service tag", "service_tag")),
        Column("Partitions", value("partitions", ", ".join, "")),
        *(number("CPUs", "cpus"), memory("Memory", "memory_mib"), _GPUS),
        Column("Features", value("features", ", ".join, "")),
        cells.time("Booted", "boot_time", zone),
    )
    printers: dict[str, Callable[[Rows], None]] = {
        "node": lambda _: print_card(card, node),
        "jobs": lambda rows: output.section("Jobs", rows, _holders(zone), "None is recorded."),
        "states": lambda rows: output.section("States", rows, _states(zone), "None is recorded."),
        "boots": lambda rows: output.section("Boots", rows, [cells.time("Booted", "start_time", zone)]),
        "samples": lambda rows: _sparklines(output, node, list(rows.rows)),
        "gaps": lambda rows: _gaps(output, rows),
    }
    for section in [only] if only else printers:
        printers[section](story[section])


def _sparklines(output: Output, node: Row, bins: Sequence[Row]) -> None:
    seconds = (bins[0]["end_time"] - bins[0]["start_time"]).total_seconds()
    # Several bins make one mark on a narrow terminal.
    step = -(-len(bins) // max((terminal_width() or 80) - 20, 10))
    print_title(f"Peaks of each {show_duration(step * seconds)} from {output.show(bins[0]['start_time'])}")
    lines: tuple[tuple[str, str, float | None, Callable[[Any], str]], ...] = (
        ("Load", "peak_cpu_load", node["cpus"], show_load),
        ("Memory", "peak_memory_used_mib", node["memory_mib"], show_memory),
    )
    for label, key, full, show in lines:
        groups = ([each[key] for each in bins[at : at + step]] for at in range(0, len(bins), step))
        peaks = [max((each for each in group if each is not None), default=None) for group in groups]
        top = max((peak for peak in peaks if peak is not None), default=None)
        scale = max(full or 0, top or 0) or 1
        bars = "".join(
            " " if p is None else _BARS[round(max(p, 0) / scale * (len(_BARS) - 1))] for p in peaks
        )
        print(f"{label:<7}|{bars}| {UNKNOWN if top is None else show(top)}")


def print_job(output: Output, story: Mapping[str, Rows], found: Rows) -> None:
    zone, runs = output.zone, list(found.rows)
    which = [name("Job", "job")] if len({run["job"] for run in runs}) > 1 else []
    which += [number("Run", "run")] if any(run["run"] > 1 for run in runs) else []
    ran = any(run["node_list"] for run in runs)
    node = name("Node", "node")
    steps = (
        *(name("Step", "step"), text("Name", "name", 4), cells.state()),
        *(Column("Exit", cells.exit_status, right=True), cells.time("Started", "start_time", zone, 6)),
        *(duration("Elapsed", "elapsed_seconds", 1), number("Tasks", "tasks", rank=3)),
        *(duration("CPU time", "cpu_seconds", 2), memory("MaxRSS", "max_rss_mib")),
        memory("All tasks' RSS", "total_rss_mib", 5),
    )
    peaks = (number("Load", "peak_cpu_load", show_load), memory("Memory used", "peak_memory_used_mib"))
    waits = (*_period(zone), duration("For", "seconds"), text("Reason", "reason"))
    events = f"On its nodes, until {AFTERMATH.seconds // 60} minutes after its end"
    tables: dict[str, tuple[str, Sequence[Column], str | None]] = {
        "waits": ("Pending reasons", (*which, *waits), None),
        "allocations": ("Its share of each node", (*which, node, name("BMC", "bmc", 6), *_share(zone)), None),
        "steps": ("Steps", (*which, *steps), None),
        "neighbours": ("Neighbours", _holders(zone, node), "None is recorded." if ran else None),
        "events": (events, (node, *_states(zone)), "Nothing unusual is recorded." if ran else None),
        "peaks": ("Peaks of the whole nodes meanwhile", (*which, node, *peaks), None),
    }
    if "runs" in story:
        _print_runs(output, found)
    for section, (title, columns, if_empty) in tables.items():
        if section in story:
            output.section(title, story[section], columns, if_empty)
    if "gaps" in story:
        _gaps(output, story["gaps"])


def _print_runs(output: Output, found: Rows) -> None:
    zone, runs = output.zone, list(found.rows)
    details_read = cells.time("Details read", "details_time", zone, 5)
    if len(runs) > _MOST_CARDS:
        output.rows(found, (*job_list(zone), *_explanations(runs, details_read)))
        return
    card = (
        Column("Job", _job_and_run),
        *(text("Name", "name"), name("User", "user_name"), text("Account", "account")),
        *(text("Partition", "partition"), text("QOS", "qos"), cells.state(), text("Reason", "reason")),
        *(text("Description", "state_description"), Column("Cancelled by", _canceller)),
        Column("Exit", lambda run: cells.exit_status(run) if run["end_time"] else ""),
        *(cells.time(title, key, zone) for title, key in _RUN_TIMES.items()),
        *(duration("Waited", "wait_seconds"), duration("Elapsed", "elapsed_seconds")),
        Column("Time limit", value("time_limit_minutes", lambda minutes: show_duration(60 * minutes), "")),
        *(text("Nodes", "node_list"), number("CPUs", "cpus"), memory("Memory", "memory_mib"), _GPUS),
        memory("MaxRSS", "max_rss_mib"),
        Column("Efficiency", _efficiency),
        Column("Details read", lambda run: "" if run["end_time"] else details_read.cell(run)),
        _REMARKS,
    )
    for position, run in enumerate(runs):
        if position:
            print()
        print_card(card, run)


_RUN_TIMES = {
    "Submitted": "submit_time",
    "Eligible": "eligible_time",
    "Started": "start_time",
    "Ended": "end_time",
}


def _explanations(runs: Sequence[Row], details_read: Column) -> Iterator[Column]:
    """The columns about a run's state that have something to say of these runs."""
    if any(run["end_time"] is None for run in runs):
        yield details_read
    if any(map(_canceller, runs)):
        yield Column("Cancelled by", _canceller, rank=13)
    if any(run["state_description"] for run in runs):
        yield text("Description", "state_description", 13)


def _canceller(run: Row) -> str:
    if run["cancelled_by_name"]:
        return str(run["cancelled_by_name"])
    return "" if run["cancelled_by"] is None else f"uid {run['cancelled_by']}"


def _job_and_run(run: Row) -> str:
    raw = f" (id {run['job_id']})" if run["job"] != str(run["job_id"]) else ""
    return f"{run['job']}{raw}, run {run['run']}"


def _efficiency(run: Row) -> str:
    labels = ("CPU", "memory", "GPU" if run["gpus"] else None, "time limit")
    return ", ".join(f"{label} {c.cell(run)}" for label, c in zip(labels, _EFFICIENCY, strict=True) if label)
