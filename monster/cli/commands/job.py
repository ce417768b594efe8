"""Defines `monster job`."""

from typing import Literal, get_args

from monster.cli.options import NO_READ_OPTIONS, ReadOptions

JobSection = Literal["runs", "waits", "allocations", "steps", "neighbours", "events", "peaks", "gaps"]
# The details of more array tasks than this are too long to read.
_MOST_JOBS_IN_DETAIL = 20


def job(
    id: str,
    /,
    *,
    section: JobSection | None = None,
    options: ReadOptions = NO_READ_OPTIONS,
) -> None:
    """Show every run of a job: its wait, its share of each node, its neighbours, and its nodes' troubles.

    Parameters
    ----------
    id
        Such as 123, 123_4 for an array task, or 123+1 for a component.
    section
        Only this part. Default: all of them, or for CSV the runs.
    """
    from monster.answers.job_story import find_runs, job_story, parse_job_id
    from monster.cli.job_tables import print_job
    from monster.cli.open_history import open_history
    from monster.cli.output import note
    from monster.cli.period import introduce_period

    output, settings = options.output_and_settings()
    # A wrong id is refused before the database is opened.
    parse_job_id(id)
    with open_history(settings, output.zone) as history:
        runs = find_runs(history, id)
        introduce_period(history, None)
        tasks = len({run["job"] for run in runs.rows})
        too_many = output.for_people and not section and tasks > _MOST_JOBS_IN_DETAIL
        if not section and (too_many or output.format == "csv"):
            section = "runs"
        story = job_story(history, runs, [section] if section else get_args(JobSection))
    if output.for_people:
        print_job(output, story, runs)
    else:
        output.print_story(story, section, "runs")
    if too_many:
        note("For the details, name one task, or give --section.")
    output.finish()
