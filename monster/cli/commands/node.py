"""Defines `monster node`."""

from datetime import timedelta
from typing import Literal

from monster.cli.options import NO_READ_OPTIONS, At, PeriodEnd, PeriodStart, ReadOptions


def node(
    name: str,
    /,
    *,
    at: At = None,
    since: PeriodStart = None,
    until: PeriodEnd = None,
    section: Literal["node", "jobs", "states", "boots", "samples", "sensors", "hardware", "gaps"]
    | None = None,
    options: ReadOptions = NO_READ_OPTIONS,
) -> None:
    """Show who ran on a node, and its states, load, sensors and hardware events: at a moment, or for a day.

    Parameters
    ----------
    name
        Its Slurm name, hostname, BMC name, BMC address or service tag.
    section
        Only this part. Default: all of them, or for CSV the jobs. sensors lists every sensor.
    """
    from monster.answers.node_story import node_story
    from monster.answers.period import INSTANT, Period
    from monster.cli.node_tables import print_node
    from monster.cli.open_history import open_history
    from monster.cli.period import introduce_period, note_gaps, read_period

    output, settings = options.output_and_settings()
    with open_history(settings, output.zone) as history:
        period = read_period(history, output.zone, at, since, until)
        if period is None:
            end = history.last_reading or history.now
            period = Period(end - timedelta(days=1), end + INSTANT)
        elif at is None and since is None:
            period = Period(period.until - timedelta(days=1), period.until)
        story = node_story(history, name, period)
        introduce_period(history, period)
        if (section or output.format == "csv" or period.is_moment) and not history.has_only_bmcs:
            note_gaps(history, period)
    if output.for_people:
        print_node(output, story, period, section, has_slurm=not history.has_only_bmcs)
    else:
        output.print_story(story, section, "jobs")
    output.finish()
