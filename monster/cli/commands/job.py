"""Defines `monster job`."""

from typing import Literal, get_args

from monster.cli.options import NO_READ_OPTIONS, ReadOptions

JobSection = Literal[
    "runs", "waits", "allocations", "steps", "neighbours", "events", "peaks", "gaps", "power", "hardware"
]
# The details of more array tasks than this are too long to read.
_MOST_JOBS_IN_DETAIL = 20


def job(
    id: str,
    /,
    *,
    section: JobSection | None = None,
    options: ReadOptions = NO_READ_OPTIONS,
) -> None:
    """Show every run of a job: its wait, its share of each node, its energy, and its nodes' troubles.

    Parameters
    ----------
    id
        Such as 123, 123_4 for an array task, or 123+1 for a component.
    section
        Only this part. Default: all of them, or for CSV the runs.
    """
    from monster.answers.job_energy import with_energy
    from monster.answers.job_story import find_runs, job_story, parse_job_id
    from monster.cli.energy_text import note_rates, note_slurm_source
    from monster.cli.job_tables import print_job
    from monster.cli.open_history import open_history
    from monster.cli.output import note
    from monster.cli.period import introduce_period

    output, settings = options.output_and_settings()
    # A wrong id is refused before the database is opened.
    parse_job_id(id)
    rates, currency = options.rates(settings)
    with open_history(settings, output.zone) as history:
        runs = find_runs(history, id)
        introduce_period(history, None)
        tasks = len({run["job"] for run in runs.rows})
        too_many = output.for_people and not section and tasks > _MOST_JOBS_IN_DETAIL
        if not section and (too_many or output.format == "csv"):
            section = "runs"
        sections: list[str] = [section] if section else list(get_args(JobSection))
        if {"runs", "power"}.intersection(sections):
            runs = with_energy(history, runs, rates)
        metered = [run for run in runs.rows if run.get("kwh") is not None]
        # Each curve is worked out from the readings, which for a large array takes minutes.
        too_many_curves = not section and tasks > _MOST_JOBS_IN_DETAIL and metered
        if too_many_curves:
            sections.remove("power")
        story = job_story(history, runs, sections)
    if output.for_people:
        print_job(output, story, runs, currency, has_bmcs=history.last_bmc_poll is not None)
    else:
        output.print_story(story, section, "runs")
    note_slurm_source(run["energy_source"] for run in metered)
    if metered and "runs" in story:
        note_rates(rates, currency)
    if too_many_curves:
        note("The power of so many tasks is left out: name one task, or give --section power.")
    if too_many:
        note("For the details, name one task, or give --section.")
    output.finish()
