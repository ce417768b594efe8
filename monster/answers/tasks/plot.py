"""Plots hours against memory, with a point for each task."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from monster.answers.tasks.listing import Task
from monster.errors import MonsterError, SettingsError

FORMATS = (".png", ".svg", ".pdf")
# Shapes differ as well as colours, for print and for the colour-blind.
_COLOURS_AND_SHAPES = {
    "COMPLETED": ("#009e73", "o"),
    "FAILED": ("#d55e00", "X"),
    "OUT_OF_MEMORY": ("#cc79a7", "^"),
    "TIMEOUT": ("#e69f00", "s"),
    "RUNNING": ("#0072b2", ">"),
    "CANCELLED": ("#555555", "v"),
}
_OTHER_COLOUR = "#56b4e9"
_OTHER_SHAPES = "DP*hp<d"
_MAX_VECTOR_POINTS = 5000


def check_name(path: Path) -> None:
    """Raises SettingsError unless the file's name says which format to draw in."""
    if path.suffix.lower() not in FORMATS:
        raise SettingsError(f"--plot takes a file name that ends in {', '.join(FORMATS)}")


def draw(tasks: Iterable[Task]) -> Figure:
    points: dict[str, list[tuple[float, float]]] = defaultdict(list)
    unmeasured = 0
    for task in tasks:
        megabytes, seconds = task.attempt.megabytes, task.attempt.seconds
        if megabytes is None or seconds is None:
            unmeasured += 1
        else:
            points[task.attempt.outcome.state].append((megabytes, seconds / 3600))
    if not points:
        raise MonsterError(
            "no task has both a MaxRSS and an Elapsed to plot: Slurm records memory when a step ends, "
            "and sacct -X leaves the steps out"
        )
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot()
    # The rare states go on top.
    for index, (state, pairs) in enumerate(sorted(points.items(), key=lambda item: -len(item[1]))):
        colour, shape = _COLOURS_AND_SHAPES.get(
            state, (_OTHER_COLOUR, _OTHER_SHAPES[index % len(_OTHER_SHAPES)])
        )
        axes.scatter(
            [megabytes for megabytes, _ in pairs],
            [hours for _, hours in pairs],
            s=24,
            color=colour,
            marker=shape,
            alpha=0.7,
            linewidths=0,
            clip_on=False,
            rasterized=len(pairs) > _MAX_VECTOR_POINTS,
            label=f"{state} ({len(pairs):,})",
        )
    axes.set(xlabel="Peak memory (MiB)", ylabel="Elapsed (hours)", xlim=(0, None), ylim=(0, None))
    if unmeasured:
        axes.set_title(f"Not shown, for want of a measurement: {unmeasured:,}", loc="left", fontsize="small")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def save_plot(tasks: Iterable[Task], path: Path) -> None:
    try:
        draw(tasks).savefig(path, dpi=150)
    except OSError as error:
        raise MonsterError(f"cannot write {path}: {error.strerror}") from None
