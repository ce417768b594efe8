"""Prints one user's worst jobs as plain text for a mail. It is the same on any terminal and in a pipe."""

import textwrap
from collections.abc import Iterator, Sequence

from monster.answers.efficiency import HOURS
from monster.answers.rows import Row
from monster.cli.cells import format_fraction, format_memory
from monster.cli.efficiency_tables import left_out
from monster.cli.text import escape_controls
from monster.cli.times import format_duration
from monster.report.formatting import HOUR_UNITS, RESOURCE_NAMES, counted
from monster.report.formatting import number as format_hours

_WIDTH = 72
_INDENT = "   "
_LABEL_WIDTH = len("Similar:  ")
_HOW_TO_READ = (
    "Similar jobs have the same partition, size and name, apart from digits. The suggestions cover the most "
    "that any of them needed, with a margin, so a larger input may need more. --mem is for each node, and "
    "takes the place of --mem-per-cpu or --mem-per-gpu."
)


def print_letter(user: str, cluster: str, when: str, total: Row, jobs: Sequence[Row]) -> None:
    """Prints a user's totals on a cluster, and then each of the worst jobs with its advice."""
    _paragraph(f"Jobs of {user} on {cluster} that ended {when}: {total['runs'] or 0:,}.")
    print()
    for resource, hours in HOURS.items():
        if measured := total[f"measured_{hours}"]:
            unused = total[f"unused_{hours}"]
            amounts = f"{format_hours(unused)} of {format_hours(measured)} {HOUR_UNITS[resource]}"
            print(
                f"Unused {RESOURCE_NAMES[resource] + ':':<8}{amounts} ({format_fraction(unused / measured)})"
            )
    for sentence in left_out(total):
        _paragraph(sentence)
    for place, job in enumerate(jobs, 1):
        # A name is never wrapped, so that no part of it can pass for a line of ours.
        name = f', named "{job["name"]}"' if job["name"] else ""
        print("\n" + escape_controls(f"{place}. Job {job['job']}{name}"))
        for label, text in _describe(job):
            _paragraph(text, f"{_INDENT}{label:<{_LABEL_WIDTH}}")
    if any(job["suggestion"] for job in jobs):
        print()
        _paragraph(_HOW_TO_READ)


def _describe(job: Row) -> Iterator[tuple[str, str]]:
    yield "Held:", _held(job)
    shares = {name: job[f"{resource}_efficiency"] for resource, name in RESOURCE_NAMES.items()}
    used = [f"{format_fraction(share)} of the {name}" for name, share in shares.items() if share is not None]
    ending = "" if job["state"] == "COMPLETED" else f", and ended as {job['state']}"
    yield "Used:", f"{', '.join(used)}, for {format_duration(job['elapsed_seconds'])}{ending}"
    hours = {HOUR_UNITS[resource]: job[f"unused_{field}"] for resource, field in HOURS.items()}
    unused = ", ".join(f"{format_hours(amount)} {unit}" for unit, amount in hours.items() if amount)
    yield "Unused:", unused + (f", with {counted(job['runs'] - 1, 'similar job')}" if job["runs"] > 1 else "")
    if job["suggestion"]:
        yield "Similar:", _peaks(job)
        yield "Try:", job["suggestion"]
    elif not job["reasons"]:
        yield "Note:", "Similar jobs needed most of this request, so there is nothing to suggest."
    for reason in job["reasons"]:
        yield "Note:", reason


def _held(job: Row) -> str:
    parts = [
        job["cpus"] and counted(job["cpus"], "CPU"),
        job["memory_mib"] and format_memory(job["memory_mib"]),
        job["gpus"] and counted(job["gpus"], "GPU"),
    ]
    held = ", ".join(filter(None, parts))
    if (job["node_count"] or 1) > 1:
        held += f" over {job['node_count']} nodes"
    if job["partition"]:
        held += f" in {job['partition']}"
    if job["time_limit_minutes"]:
        held += f", with a limit of {format_duration(60 * job['time_limit_minutes'])}"
    return held


def _peaks(job: Row) -> str:
    peaks = []
    if job["peak_busy_cpus"] is not None:
        peaks.append(f"{job['peak_busy_cpus']:.1f} busy CPUs")
    if job["peak_node_memory_mib"] is not None:
        peaks.append(f"{format_memory(job['peak_node_memory_mib'])} a node")
    peaks.append(format_duration(job["longest_seconds"]))
    return f"{job['completed_runs']:,} completed. At most {', '.join(peaks)}"


def _paragraph(text: str, label: str = "") -> None:
    """Prints wrapped text, whose later lines start below its first word. No word is ever split."""
    wrapper = textwrap.TextWrapper(
        _WIDTH, label, " " * len(label), break_long_words=False, break_on_hyphens=False
    )
    print(wrapper.fill(escape_controls(text)))
