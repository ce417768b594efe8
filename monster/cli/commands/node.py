"""`monster node`."""

from datetime import timedelta
from typing import Literal

from monster.cli.options import PLAIN_READING, At, Reading, Since, Until


def node(
    name: str,
    /,
    *,
    at: At = None,
    since: Since = None,
    until: Until = None,
    section: Literal["node", "jobs", "states", "boots", "samples", "gaps"] | None = None,
    options: Reading = PLAIN_READING,
) -> None:
    """Show who ran on a node, its states and its load: at a moment, or by default for its last day.

    Parameters
    ----------
    name
        Its Slurm name, hostname, BMC name, BMC address or service tag.
    section
        Only this part. Default: all of them, or for CSV the jobs.
    """
    from monster.cli import sources
    from monster.cli.story_tables import print_node
    from monster.status.history import INSTANT, Period
    from monster.status.node_story import node_story

    output, settings = options.begin()
    with sources.open_history(settings, output) as history:
        period = sources.read_period(history, output, at, since, until)
        if period is None:
            end = history.last_poll or history.now
            period = Period(end - timedelta(days=1), end + INSTANT)
        elif at is None and since is None:
            period = Period(period.until - timedelta(days=1), period.until)
        story = node_story(history, name, period)
        sources.introduce_period(history, output, period)
        if section or output.format == "csv" or period.is_moment:
            sources.note_gaps(history, output, period)
    if output.for_people:
        print_node(output, story, section)
    else:
        output.story(story, section, "jobs")
    output.finish()
