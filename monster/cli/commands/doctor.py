"""`monster doctor`."""

from monster.cli.options import NO_OPTIONS, Format, Options
from monster.errors import MonsterError


def doctor(*, format: Format = "table", options: Options = NO_OPTIONS) -> None:
    """Check the settings, Slurm, the database and the spool. Exits with 1 if a check fails."""
    from monster.cli.logs import log_to_stderr
    from monster.cli.tables import print_rows
    from monster.cli.text import visible
    from monster.doctor import Finding, examine

    settings = options.settings()
    log_to_stderr(errors_only=True)
    findings = list(examine(settings))
    if format == "table":
        for check, status, detail, cluster in findings:
            print(visible(f"{status:<7}  {check:<11}  {f'{cluster}: ' if cluster else ''}{detail}"))
    else:
        print_rows(Finding._fields, findings, format)
    if failed := [finding.check for finding in findings if finding.status == "failed"]:
        raise MonsterError(f"checks failed: {', '.join(dict.fromkeys(failed))}")
