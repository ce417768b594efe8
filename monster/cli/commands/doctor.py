"""Defines `monster doctor`."""

from monster.cli.options import NO_OPTIONS, Format, Only, Options
from monster.errors import MonsterError


def doctor(*, format: Format = "table", only: Only = None, options: Options = NO_OPTIONS) -> None:
    """Check the settings, Slurm, the BMCs, the database and the spool. Exits with 1 if a check fails."""
    from monster.cli.logs import log_to_stderr
    from monster.cli.tables import print_rows
    from monster.cli.text import escape_controls
    from monster.doctor import examine
    from monster.doctor.findings import Finding

    settings = options.settings()
    log_to_stderr(errors_only=True)
    findings = []
    for finding in examine(settings, only):
        findings.append(finding)
        if format == "table":
            # At once, since the next check may wait for a server that hangs.
            detail = f"{finding.cluster}: {finding.detail}" if finding.cluster else finding.detail
            print(escape_controls(f"{finding.status:<7}  {finding.check:<15}  {detail}"), flush=True)
    if format != "table":
        print_rows(Finding._fields, findings, format)
    if failed := [finding.check for finding in findings if finding.status == "failed"]:
        raise MonsterError(f"checks failed: {', '.join(dict.fromkeys(failed))}")
