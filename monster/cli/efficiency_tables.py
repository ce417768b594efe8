"""Prints the list of `monster efficiency`, and says what it leaves out."""

from collections.abc import Iterator

from monster.answers.efficiency import HOURS, add_up, name_field
from monster.answers.rows import ResultSet, Row
from monster.cli.cells import format_fraction, led_by_cluster, number, value
from monster.cli.layout import TableColumn
from monster.cli.output import Output
from monster.report.formatting import HOUR_UNITS, counted
from monster.report.formatting import number as format_hours

_TITLES = {"cpu": "CPU", "memory": "Mem", "gpu": "GPU"}


def print_waste(output: Output, waste: ResultSet, by: str, limit: int | None) -> None:
    """Prints the first rows. For people, the rest share a line, and the total follows."""
    fields, rows = waste
    key, shown = name_field(by), list(rows[:limit])
    total = add_up(rows, fields)
    if output.for_people:
        if rest := rows[len(shown) :]:
            shown.append({**add_up(rest, fields), "cluster": "", key: f"({len(rest):,} more)"})
        labels = {"cluster": "Total", key: ""} if "cluster" in fields else {key: "Total"}
        shown.append({**total, **labels})
    columns = [
        TableColumn(by.capitalize(), value(key, unknown=f"(no {by})")),
        number("Jobs", "runs", "{:,}".format, rank=4),
    ]
    for rank, (resource, hours) in enumerate(HOURS.items()):
        if resource == "cpu" or total[f"measured_{hours}"]:
            unit, title = HOUR_UNITS[resource], _TITLES[resource]
            columns += [
                number(f"Unused {unit}", f"unused_{hours}", format_hours, brief=f"Unused\n{unit}"),
                number(
                    f"{title} eff.", f"{resource}_efficiency", format_fraction, rank + 1, f"{title}\neff."
                ),
            ]
    columns.append(number("Failed CPU-hours", "failed_cpu_hours", format_hours, 5, "Failed\nCPU-hours"))
    output.print_rows(ResultSet(fields, shown), led_by_cluster(fields, columns))


def left_out(total: Row) -> Iterator[str]:
    """Says in sentences what the figures of some runs do not cover."""
    parts = []
    for resource, hours in HOURS.items():
        unmeasured = total[f"unmeasured_{hours}"] or 0
        held = unmeasured + (total[f"measured_{hours}"] or 0)
        # Less comes from the rounding of sums.
        if unmeasured > 1e-9 * held:
            share = unmeasured / held
            percent = "under 1%" if share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
            parts.append(f"{format_hours(unmeasured)} {HOUR_UNITS[resource]} ({percent})")
    if parts:
        yield f"Left out, as their use was not measured: {', '.join(parts)}."
    if unknown := total["unknown_size_runs"]:
        yield f"For {counted(unknown, 'job')}, not all that was held is known, so more may be left out."
    if lost := total["lost_runs"]:
        runs = counted(lost, "run")
        if total["lost_cpu_hours"] is not None:
            runs += f" ({format_hours(total['lost_cpu_hours'])} CPU-hours)"
        yield f"Not counted as waste: {runs} that node failures, preemption or requeues ended."
