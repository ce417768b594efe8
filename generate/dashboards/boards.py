"""The panels of each dashboard, from top to bottom."""

import functools

from generate.dashboards.board import Board

# Grafana's names for these units.
SHARE, SECONDS, MIB = "percentunit", "s", "mbytes"
WATTS, KWH, CELSIUS = "watt", "kwatth", "celsius"
_NO_POWER, _NO_READINGS = "No power readings", "No BMC readings"
_ABOUT_SOURCES = "bmc is the whole node, and slurm perhaps only CPUs and memory."
_ABOUT_CLASSES = "By node membership. Unallocatable is free, but on a node that is short of something else."
_ABOUT_STEPS = "Means over the observed part of each step."


def overview() -> Board:
    board = Board("overview", "Cluster overview", "Where the CPUs, memory and GPUs go.")
    shares = dict.fromkeys(("CPUs allocated", "Memory allocated", "GPUs allocated"), SHARE)
    board.stats(
        "latest", "At the last poll: $partition", "The last poll in the range.", shares | {"Age": SECONDS}
    )
    board.chart("cpus", "CPUs: $partition", _ABOUT_CLASSES, stacked=True)
    board.chart("memory", "Memory: $partition", _ABOUT_CLASSES, MIB, stacked=True)
    board.chart("gpus", "GPUs: $partition", _ABOUT_CLASSES, stacked=True)
    board.chart("models", "GPUs allocated, by model: $partition", "As a share of those installed.", SHARE)
    board.table("hours", "Where the hours went: $partition", "In resource-hours, cut exactly at the range.")
    board.table(
        "partitions",
        "Partitions",
        "What its nodes did, beside what its own jobs held. A shared node counts in each partition.",
        {"Allocated, of observed": SHARE},
    )
    return board


def queue() -> Board:
    board = Board("queue", "Queue and waits", "What waits, for how long, and why.")
    board.chart("jobs", "Jobs: $partition", _ABOUT_STEPS)
    board.chart("kinds", "Pending jobs, by what they wait for: $partition", _ABOUT_STEPS, stacked=True)
    board.chart("demand", "CPUs held and waited for: $partition", "Without held and dependent jobs.")
    board.chart("waits", "Waits of the jobs that started", "Exact percentiles.", SECONDS, hourly=True)
    waits = ("Median", "95th percentile", "Median, eligible", "95th percentile, eligible")
    board.table(
        "sizes",
        "Waits by partition and size",
        "Of the jobs that started in the range, from submission and from eligibility.",
        dict.fromkeys(waits, SECONDS),
    )
    board.table("reasons", "Why jobs waited: $partition", "Observed hours, with arrays expanded.")
    board.table("longest", "Waiting longest now", "The first 100, whatever the range.", {"Waited": SECONDS})
    return board


def nodes() -> Board:
    board = Board("nodes", "Nodes", "What is out of service, and what one node did.")
    board.dropdown("node", "Node")
    board.stats(
        "reliability",
        "Reliability",
        "Maintenance, power saving and unobserved time are left out. MTBF is of one node.",
        {"Availability": SHARE, "MTBF": "h", "MTTR": "h"},
    )
    board.timeline(
        "timeline", "Nodes that were not always up", "The 40 that were out longest. Blank is unobserved."
    )
    board.table("out", "Out of service now", "Down, drained, draining or in maintenance, whatever the range.")
    board.table("outages", "Outages", "The latest 500. A node is out when down, or drained and empty.")
    board.row("Node $node")
    board.chart("load", "Load and allocated CPUs", "Slurm's five-minute load.", width=12)
    board.chart("memory", "Memory", "The page cache counts as used.", MIB, width=12)
    board.table("jobs", "Its jobs", "The latest 500 in the range.", {"Memory": MIB})
    board.chart("power", "Power", _ABOUT_SOURCES, WATTS, width=8, if_empty=_NO_POWER)
    board.chart(
        "temperatures", "Temperatures", "The highest in each step.", CELSIUS, width=8, if_empty=_NO_READINGS
    )
    board.chart("fans", "Fans", "Means, in the range's last 31 days.", "none", width=8, if_empty=_NO_READINGS)
    changes = "A row for each change in the range."
    board.table("hardware", "Its hardware", changes, width=12, if_empty="none_from_bmcs")
    board.table("bmc", "Its BMC", changes, width=12, if_empty="none_from_bmcs")
    board.table(
        "events", "Its hardware events", "The latest 500, of any severity.", if_empty="none_from_bmcs"
    )
    return board


def jobs() -> Board:
    board = Board("jobs", "Jobs and users", "Who used what, and one job across its nodes.")
    board.text_box("user", "User")
    board.text_box("job", "Job id")
    whole = "In whole hours. Jobs that came and went unobserved are missing without accounting."
    board.chart("accounts", "CPU-hours by account", whole, width=12, stacked=True, hourly=True)
    board.chart("ended", "Runs ended", whole, width=12, stacked=True, hourly=True)
    board.table("users", "Usage", "The 100 largest, cut exactly at the range.", width=12)
    board.table(
        "waste",
        "Waste",
        "The 100 largest, of the runs that ended in the range, without those that were requeued, preempted "
        "or on a node that failed. CPU and memory need accounting.",
        {"CPU efficiency": SHARE},
        width=12,
    )
    run_units = {"Memory": MIB, "CPU efficiency": SHARE, "Memory efficiency": SHARE}
    board.table("latest", "Latest runs", "The last 200 that ended in the range.", run_units)
    board.row("Charges")
    board.table(
        "charges",
        "Usage and cost by account",
        "As `monster usage --tree` gives them, at the rates that the collector or `monster db rates` stored.",
    )
    board.table("caveats", "Is the range fully accounted for?", "Read this before you send an invoice.")
    board.row("Job $job")
    board.table("runs", "Its runs", "Type a job's raw id above, or click on one.", run_units, width=12)
    board.table("shares", "What it held on each node", "Whatever the range.", {"Memory": MIB}, width=12)
    shared = "Its first 32 nodes, while it ran within the range. Other jobs on a node count too."
    board.chart("load", "Load of its nodes", shared, width=12)
    board.chart("memory", "Memory used on its nodes", shared, MIB, width=12)
    board.table(
        "energy",
        "Its energy",
        "Each run's share of its nodes' energy, whatever the range.",
        {"Energy": KWH, "Mean": WATTS, "Peak": WATTS, "Coverage": SHARE, "By Slurm's accounting": KWH},
        width=12,
    )
    board.chart(
        "power", "Its power", f"Of its last run. {_ABOUT_SOURCES}", WATTS, width=12, if_empty=_NO_POWER
    )
    board.table(
        "events",
        "Hardware events on its nodes",
        "Warnings and critical events, until 15 minutes after each run, whatever the range.",
        if_empty="none_from_bmcs",
    )
    return board


def power() -> Board:
    board = Board("power", "Power and hardware", "Where the energy goes, and which machines are in trouble.")
    units = dict.fromkeys(("Mean", "Peak"), WATTS) | {"Energy": KWH}
    by_slurm = {"Measured by Slurm": SHARE}
    board.stats(
        "summary",
        "The whole cluster",
        "The peak is the highest mean of five minutes. Coverage is the nodes' time with readings.",
        units | by_slurm | {"At the end": WATTS, "Coverage": SHARE},
    )
    whole = "Of the whole cluster. A node without readings adds nothing."
    kinds = f"{whole} Unknown is where the nodes' jobs are not known."
    board.chart(
        "kinds", "Power", kinds, WATTS, width=12, stacked=True, shortest_step="5m", if_empty=_NO_POWER
    )
    board.chart("racks", "Power by rack", whole, WATTS, width=12, shortest_step="5m", if_empty=_NO_POWER)
    board.table(
        "accounts",
        "Energy by account",
        "The 100 largest. Idle and unknown energy belongs to no partition.",
        {"Energy": KWH} | by_slurm,
        width=12,
        if_empty="no_power",
    )
    board.table(
        "sources",
        "Where the figures come from",
        "Time without readings has no energy.",
        {"Energy": KWH},
        width=12,
        if_empty="no_power",
    )
    board.table("nodes", "Nodes by power", "The 100 that drew most.", units, width=12, if_empty="no_power")
    table = functools.partial(board.table, if_empty="none_from_bmcs")
    warmth = dict.fromkeys(("Highest", "Mean"), CELSIUS)
    table(
        "inlets",
        "Nodes by inlet temperature",
        "The 100 warmest, in the range's last 24 hours.",
        warmth,
        width=12,
    )
    board.row("Trouble")
    table("unhealthy", "Unhealthy nodes", "As each BMC last said, whatever the range.", width=12)
    table("failing", "BMCs that fail or need attention", "At the last poll, whatever the range.", width=12)
    table("events", "Hardware events", "The latest 500 warnings and critical events, with the node's jobs.")
    table(
        "peers",
        "Nodes that differ from their peers",
        "The excess over nodes of the same model under like load, in the range's last 24 hours. "
        "A node needs Slurm's load, and 6 hours with 3 peers.",
        {"Power": WATTS} | dict.fromkeys(("CPUs", "GPUs", "Inlet"), CELSIUS),
    )
    return board


def health() -> Board:
    board = Board("health", "Collector health", "Whether the history can be trusted.")
    board.stats(
        "summary",
        "Polls",
        "Polls that failed before they knew their cluster count for every cluster.",
        {"Observed": SHARE, "Since the last good poll": SECONDS, "Slowest": SECONDS},
    )
    board.chart("duration", "Duration of a poll", "From the first request to the write.", SECONDS, width=12)
    board.chart("trouble", "Trouble", "Failed polls in each step, and the most in one poll.", width=12)
    board.table("gaps", "Not observed", "The latest 500 gaps.", {"Length": "h"}, width=12)
    board.table("errors", "Errors", "The 100 latest, each once.", width=12)
    board.table("rejected", "Records that could not be read", "The latest 100.", width=12)
    board.table("unmapped", "Nodes without a BMC", "Those that the hosts file does not name now.", width=12)
    board.chart("scheduler", "slurmctld's scheduling cycles", "The longest in each step, from sdiag.", "µs")
    return board
